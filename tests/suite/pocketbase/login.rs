//! `project login`, and the renewal of its token.

use rebase_mcp_tests::{
    Launch, PocketBase, Sandbox, Session, assert_contains, assert_lacks, column, json,
};

use super::{INES, text};

fn sign_in_as_ines(launch: &Launch, pocketbase: &PocketBase) {
    let command = [
        "project",
        "login",
        "app",
        "--url",
        &pocketbase.url(),
        "--collection",
        "users",
    ];
    let run = launch
        .stdin(format!("{INES}\r\n{}\r\n", PocketBase::PASSWORD))
        .run(&command)
        .ok();
    assert_contains!(run.stdout, "Signed in as ines@example.test, an app user");
}

fn session(launch: &Launch) -> Session {
    launch.env("REBASE_MCP_PROJECT", "app").session()
}

#[track_caller]
fn assert_is_ines(session: &mut Session) {
    let users = session
        .call("pb_list_records", json!({"collection": "users"}))
        .json();
    assert_eq!(column(&users["items"], "email"), json!([INES]));
}

fn files_under(directory: &std::path::Path) -> String {
    let read = |entry: std::fs::DirEntry| match entry.path() {
        path if path.is_dir() => files_under(&path),
        path => String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into(),
    };
    std::fs::read_dir(directory)
        .unwrap()
        .flatten()
        .map(read)
        .collect()
}

#[test]
fn a_superuser_signs_in_to_the_workspaces_server_and_no_secret_reaches_the_disk() {
    let (pocketbase, sandbox) = (PocketBase::start(), Sandbox::new());
    let launch = sandbox.launch().dir(sandbox.pocketbase_workspace("app"));
    let command = [
        "project",
        "login",
        "app",
        "--identity",
        PocketBase::SUPERUSER,
    ];
    assert_contains!(launch.run(&command).exits(1).stderr, "--url");

    let launch = launch.env("POCKETBASE_URL", pocketbase.url());
    assert_contains!(
        launch.stdin("wrong\n").run(&command).exits(1).stderr,
        "do not match",
        "--collection users"
    );
    assert_contains!(launch.run(&command).exits(1).stderr, "nothing was given");
    let unknown = launch
        .run(&["project", "login", "app", "--collection", "staff"])
        .exits(1);
    assert_contains!(unknown.stderr, "no auth collection staff");
    assert_eq!(
        sandbox.run(&["project", "list", "--json"]).json(),
        json!([])
    );

    let run = launch.stdin(PocketBase::PASSWORD).run(&command).ok();
    assert_contains!(run.stdout, "a superuser", "memory only");
    session(&sandbox.launch())
        .call("pb_get_settings", json!({}))
        .ok();
    assert_lacks!(
        files_under(sandbox.root()) + &run.output(),
        PocketBase::PASSWORD,
        "eyJhbG"
    );
}

#[test]
fn a_dead_login_names_the_command_that_mends_it() {
    let (pocketbase, sandbox) = (PocketBase::start(), Sandbox::new());
    let ines = pocketbase.create_user(INES);
    sign_in_as_ines(&sandbox.launch(), &pocketbase);
    let mut session = session(&sandbox.launch());
    assert!(!session.tool_names().contains(&"pb_run_sql".into()));
    let path = format!("/api/collections/users/records/{}", text(&ines["id"]));
    pocketbase.admin("PATCH", &path, json!({"tokenKey": "k".repeat(50)}));
    let refusal = session
        .call("pb_list_records", json!({"collection": "users"}))
        .failed();
    assert_contains!(refusal, "`rebase-mcpd project login app`");

    let answers = format!("{INES}\n{}\n", PocketBase::PASSWORD);
    sandbox
        .launch()
        .stdin(answers)
        .run(&["project", "login", "app"])
        .ok();
    assert_is_ines(&mut session);
}

#[cfg(unix)]
#[test]
fn a_code_signs_in_alone_or_as_the_second_factor_at_a_terminal() {
    use rebase_mcp_tests::{Pty, SmtpSink};

    let (pocketbase, sandbox) = (PocketBase::start(), Sandbox::new());
    let (sink, url) = (SmtpSink::of(&pocketbase), pocketbase.url());
    pocketbase.create_user(INES);
    pocketbase.admin(
        "PATCH",
        "/api/collections/users",
        json!({"otp": {"enabled": true}}),
    );
    let command = [
        "project",
        "login",
        "app",
        "--url",
        &url,
        "--collection",
        "users",
        "--otp",
    ];
    let mut terminal = Pty::start(&sandbox.launch(), &command);
    terminal.wait_for("Email:");
    terminal.type_line(INES);
    terminal.wait_for("Code from the email");
    terminal.type_line("00000000");
    terminal.wait_for("wrong or has expired");
    terminal.type_line(&sink.code(INES));
    terminal.finish().ok();
    assert_is_ines(&mut session(&sandbox.launch()));

    let both = json!({"otp": {"enabled": true}, "mfa": {"enabled": true}});
    pocketbase.admin("PATCH", "/api/collections/_superusers", both);
    let command = [
        "project",
        "login",
        "app",
        "--collection",
        "_superusers",
        "--identity",
        PocketBase::SUPERUSER,
    ];
    let mut terminal = Pty::start(&sandbox.launch(), &command);
    terminal.wait_for("Password:");
    terminal.type_secret(PocketBase::PASSWORD);
    terminal.wait_for("Code from the email");
    terminal.type_line(&sink.code(PocketBase::SUPERUSER));
    assert_lacks!(terminal.finish().ok().stdout, PocketBase::PASSWORD);
    session(&sandbox.launch())
        .call("pb_get_settings", json!({}))
        .ok();
}

#[cfg(target_os = "linux")]
#[test]
fn a_login_outlives_its_first_token_and_its_daemon_and_ends_with_the_account() {
    use rebase_mcp_tests::{Value, wait_until};

    let (pocketbase, sandbox) = (PocketBase::start(), Sandbox::new());
    let keyring = rebase_mcp_tests::Keyring::start(&sandbox);
    let ines = pocketbase.create_user(INES);
    // The shortest life that PocketBase allows.
    pocketbase.admin(
        "PATCH",
        "/api/collections/users",
        json!({"authToken": {"duration": 10}}),
    );
    let mut command = keyring.launch.daemon_command();
    let mut daemon = command
        .args(["run", "--idle-exit", "3s"])
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the daemon", || sandbox.run(&["status"]).code == 0);
    sign_in_as_ines(&keyring.launch, &pocketbase);

    let as_old = pocketbase.sign_in("users", INES, PocketBase::PASSWORD);
    let users = || {
        pocketbase.request(
            Some(&as_old),
            "GET",
            "/api/collections/users/records",
            Value::Null,
        )
    };
    wait_until("a token of that age to expire", || {
        users().value()["totalItems"] == 0
    });
    assert!(
        daemon.try_wait().unwrap().is_none(),
        "a login must hold the daemon"
    );
    sandbox.run(&["stop"]).ok();
    daemon.wait().unwrap();

    let mut daemon = command.spawn().unwrap();
    wait_until("the next daemon", || sandbox.run(&["status"]).code == 0);
    assert_is_ines(&mut session(&keyring.launch));
    assert_eq!(keyring.secrets(), 1);
    pocketbase.admin(
        "DELETE",
        &format!("/api/collections/users/records/{}", text(&ines["id"])),
        Value::Null,
    );
    wait_until("the daemon to have nothing to hold", || {
        daemon.try_wait().unwrap().is_some()
    });
}

#[test]
fn a_guest_is_told_to_sign_in_and_the_login_finds_the_server_that_runs_in_the_workspace() {
    let (pocketbase, sandbox) = (PocketBase::start(), Sandbox::new());
    let launch = sandbox
        .launch()
        .env("REBASE_PROJECT_DIR", pocketbase.directory());
    let answers = format!("{}\n{}\n", PocketBase::SUPERUSER, PocketBase::PASSWORD);
    assert_contains!(
        launch
            .stdin(answers)
            .run(&["project", "login", "app"])
            .ok()
            .stdout,
        pocketbase.url()
    );
    let mut session = launch.session();
    assert_contains!(
        session.call("pb_get_settings", json!({})).failed(),
        "401",
        "project login NAME"
    );
    session
        .call("pb_get_settings", json!({"project": "app"}))
        .ok();
}
