//! Tokens in a real gnome-keyring, in every state that one can be in.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rebase_mcp_tests::{
    Keyring, MockServer, Pty, Sandbox, Session, Value, assert_contains, assert_lacks, json,
    programs, wait_for, wait_until,
};

use super::scene::{Calls, REMOTE, TOKEN, assert_on_no_disk, backend, listed, token_sent};
use super::upstream_file;

/// Project `staging` with its token in the keychain, and no daemon that has read it.
fn stored(sandbox: &Sandbox) -> (Keyring, MockServer) {
    let (keyring, server) = (Keyring::start(sandbox), backend());
    let command = [
        "project",
        "add",
        "staging",
        "--url",
        &server.url(),
        "--token",
    ];
    keyring
        .launch
        .stdin(format!("{TOKEN}\r\n"))
        .run(&command)
        .ok();
    sandbox.run(&["stop"]).ok();
    (keyring, server)
}

#[track_caller]
fn assert_carries_token(session: &mut Session, server: &MockServer) {
    assert_eq!(token_sent(session, Some("staging"), server).unwrap(), TOKEN);
}

/// The arguments of the daemon and of its children.
fn arguments_below(daemon: u32) -> Vec<String> {
    let children = fs::read_to_string(format!("/proc/{daemon}/task/{daemon}/children")).unwrap();
    let daemon = daemon.to_string();
    let pids = children.split_whitespace().chain([&*daemon]);
    pids.flat_map(|pid| fs::read_to_string(format!("/proc/{pid}/cmdline")))
        .collect()
}

#[test]
fn a_token_survives_a_restart_of_everything_and_rests_in_no_file() {
    let sandbox = Sandbox::new();
    let (mut keyring, server) = (Keyring::start(&sandbox), backend());
    let entry = json!({"name": "staging", "baseUrl": server.url(), "token": TOKEN});
    let added = keyring.launch.session().call("rebase_project_add", entry);
    assert_lacks!(added.ok(), "memory");
    sandbox.kill_daemon();
    keyring.restart();

    assert_carries_token(&mut keyring.launch.session(), &server);
    assert_eq!(listed(&keyring.launch, "staging")["token"], "keychain");
    assert_on_no_disk(&sandbox, TOKEN);
}

#[test]
fn a_token_typed_at_the_prompt_is_not_shown() {
    let sandbox = Sandbox::new();
    let (keyring, server) = (Keyring::start(&sandbox), backend());
    let command = [
        "project",
        "add",
        "staging",
        "--url",
        &server.url(),
        "--token",
    ];
    let mut terminal = Pty::start(&keyring.launch, &command);
    terminal.type_secret(TOKEN);
    assert_lacks!(terminal.finish().ok().stdout, TOKEN);
    assert_carries_token(&mut keyring.launch.session(), &server);
}

#[test]
fn replacing_or_removing_a_project_removes_its_secret_even_if_the_keychain_is_locked_then() {
    let sandbox = Sandbox::new();
    let (mut keyring, server) = stored(&sandbox);
    let launch = keyring.launch.stdin("another-token\n");
    let add = |name| {
        launch
            .run(&["project", "add", name, "--url", &server.url(), "--token"])
            .ok()
    };
    add("staging");
    add("preview");
    add("moved");
    assert_eq!(keyring.secrets(), 3);
    launch
        .run(&["project", "add", "moved", "--url", REMOTE])
        .ok();
    launch.run(&["project", "remove", "preview"]).ok();
    assert_eq!(keyring.secrets(), 1);

    keyring.lock();
    let removed = launch.run(&["project", "remove", "staging"]).ok();
    assert_contains!(removed.stdout, "still in the keychain");
    keyring.restart();
    launch.run(&["restart"]).ok();
    launch.session().current();
    wait_until("the secret to go", || keyring.secrets() == 0);
}

#[test]
fn a_locked_absent_or_restarted_keychain_needs_no_new_daemon() {
    let sandbox = Sandbox::new();
    let (mut keyring, server) = stored(&sandbox);
    let mut session = keyring.launch.session();
    let daemon = sandbox.daemon_pid();
    keyring.lock();
    assert_contains!(
        session.read(Some("staging")).failed(),
        "locked",
        "Nothing was sent"
    );
    keyring.stop();
    assert_contains!(
        session.read(Some("staging")).failed(),
        "absent",
        "Nothing was sent"
    );
    assert!(server.requests().is_empty());

    keyring.restart();
    assert_carries_token(&mut session, &server);
    assert_eq!(sandbox.daemon_pid(), daemon);
}

#[test]
fn a_frozen_keychain_stalls_no_other_call_and_is_given_up_on() {
    let sandbox = Sandbox::new();
    let (keyring, server) = stored(&sandbox);
    let local = backend();
    keyring.freeze();
    let mut session = keyring.launch.envs(local.environment()).session();
    let daemon = sandbox.daemon_pid().unwrap();
    assert!(!session.tools().is_empty());
    assert_eq!(arguments_below(daemon).len(), 1, "the keychain was asked");

    let mut hasty = keyring.launch.env("REBASE_MCP_TIMEOUT", "0.3").session();
    assert_contains!(hasty.read(Some("staging")).failed(), "did not answer");
    let entry = json!({"name": "preview", "baseUrl": REMOTE, "token": TOKEN});
    let waiting = [
        session.start_call("rebase_project_add", entry),
        session.start_call(
            "list_documents",
            json!({"collection": "a", "project": "staging"}),
        ),
    ];
    let arguments = wait_for("both to reach the keychain", || {
        let all = arguments_below(daemon).concat();
        (all.contains("keychain\0set") && all.contains("keychain\0get")).then_some(all)
    });
    assert_lacks!(arguments, TOKEN);
    session.write(None).ok();
    assert_eq!(session.take_unclaimed(), [Value::Null; 0], "it had to wait");

    keyring.thaw();
    for id in waiting {
        assert_lacks!(session.finish_call(id).ok(), "memory");
    }
    assert_eq!(server.last_request().bearer(), Some(TOKEN));
}

#[test]
fn a_bus_address_that_the_editor_stripped_is_found_and_one_that_is_given_is_final() {
    let sandbox = Sandbox::new();
    let (keyring, server) = stored(&sandbox);
    let below_editor = |change: &str| {
        let mut editor = keyring.launch.command("sh");
        // The `exit` keeps the shell alive as the shim's parent.
        editor.args(["-c", &format!("env {change} \"$0\"; exit")]);
        editor.arg(programs::binary("rebase-mcp"));
        let mut session = keyring.launch.session_over(editor);
        session.open();
        session
    };
    let mut misled = below_editor("DBUS_SESSION_BUS_ADDRESS=unix:path=$HOME/no-bus");
    assert_contains!(misled.read(Some("staging")).failed(), "absent");
    assert_carries_token(&mut below_editor("-u DBUS_SESSION_BUS_ADDRESS"), &server);
}

#[test]
fn with_no_usable_keychain_a_token_stays_in_memory_and_that_is_said() {
    for state in ["no bus", "locked", "no collection"] {
        let (sandbox, server) = (Sandbox::new(), backend());
        let keyring = match state {
            "locked" => Some(Keyring::start(&sandbox)).inspect(Keyring::lock),
            "no collection" => Some(Keyring::without_collection(&sandbox)),
            _ => None,
        };
        let launch = keyring
            .as_ref()
            .map_or(sandbox.launch(), |it| it.launch.clone());
        let mut session = launch.session();
        let entry = json!({"name": "staging", "baseUrl": server.url(), "token": TOKEN});
        let added = session.call("rebase_project_add", entry).ok();
        assert_contains!(format!("{state}: {added}"), "memory only", "--token-env");
        assert_carries_token(&mut session, &server);
        assert_contains!(sandbox.status()["warnings"], "only in the daemon's memory");
        assert_on_no_disk(&sandbox, TOKEN);
    }
}

#[test]
fn imported_tokens_move_to_the_keychain_and_are_scrubbed_only_once_it_returns_them() {
    let sandbox = Sandbox::new();
    let (mut keyring, server) = (Keyring::start(&sandbox), backend());
    let projects = |other: &str| {
        json!({
            "staging": {"baseUrl": server.url(), "token": TOKEN, "note": "kept"},
            "other": {"baseUrl": REMOTE, "token": other},
        })
    };
    upstream_file::install(&sandbox, "staging", projects("first-token"));
    let launch = keyring.launch.clone();
    let mut session = launch.session();
    assert_carries_token(&mut session, &server);
    wait_until("the move", || {
        listed(&launch, "other")["token"] == "keychain"
    });

    let path = upstream_file::install(&sandbox, "staging", projects("newer-token"));
    let before = fs::read_to_string(&path).unwrap();
    keyring.lock();
    launch.run(&["project", "import", "--scrub"]).exits(1);
    assert_eq!(fs::read_to_string(&path).unwrap(), before);

    keyring.restart();
    let report = launch.run(&["project", "import", "--scrub"]).ok().stdout;
    assert_contains!(
        report,
        "\"staging\": token removed",
        "\"other\": token left"
    );
    assert_eq!(
        fs::read_to_string(&path).unwrap(),
        before.replace(TOKEN, "")
    );
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    launch.run(&["restart"]).ok();
    assert_carries_token(&mut session, &server);
    assert_on_no_disk(&sandbox, TOKEN);
}
