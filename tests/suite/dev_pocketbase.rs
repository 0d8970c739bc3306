//! A real `pocketbase serve` as a workspace's dev server.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use rebase_mcp_tests::rebase_project::{install_program, is_listening};
use rebase_mcp_tests::*;

fn workspace(sandbox: &Sandbox) -> (PathBuf, Launch) {
    let directory = sandbox.pocketbase_workspace("shop");
    install_program(PocketBase::binary(), &directory, "pocketbase");
    let launch = sandbox.launch().dir(&directory);
    (directory, launch)
}

fn port(sandbox: &Sandbox) -> u16 {
    let status = sandbox.status();
    let url = status["devServers"][0]["url"].as_str().unwrap();
    url.strip_prefix("http://127.0.0.1:")
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn it_becomes_the_projects_url_and_returns_to_its_port_while_that_is_free() {
    let sandbox = Sandbox::new();
    let (directory, launch) = workspace(&sandbox);
    let mut session = launch.session();
    let list = json!({"collection": "users"});
    assert_contains!(
        session.call("pb_list_records", list.clone()).failed(),
        "rebase_dev_start"
    );
    session.call("rebase_dev_start", json!({})).ok();
    let first = port(&sandbox);
    assert!(directory.join("pb_data/data.db").exists());
    sandbox.kill_daemon();
    let mut session = launch.session();
    assert_contains!(session.call("pb_list_records", list.clone()).ok(), first);

    session.call("rebase_dev_stop", json!({})).ok();
    assert!(!is_listening(first));
    assert_contains!(
        session.call("pb_list_records", list.clone()).failed(),
        "rebase_dev_start"
    );
    assert_contains!(
        session.call("rebase_dev_start", json!({})).ok().advice(),
        first
    );
    session.call("rebase_dev_stop", json!({})).ok();

    let _taken = TcpListener::bind((Ipv4Addr::LOCALHOST, first)).unwrap();
    session.call("rebase_dev_start", json!({})).ok();
    assert_ne!(port(&sandbox), first);
    session.call("pb_list_records", list).ok();
}

#[test]
fn it_listens_where_the_session_expects_it() {
    let sandbox = Sandbox::new();
    let expected = http::unused_port();
    let url = format!("http://localhost:{expected}");
    let mut session = workspace(&sandbox).1.env("POCKETBASE_URL", url).session();
    session.call("rebase_dev_start", json!({})).ok();
    assert_eq!(port(&sandbox), expected);
}

#[test]
#[cfg(unix)]
fn with_no_superuser_it_says_how_to_make_one_and_opens_no_browser() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    let (directory, launch) = workspace(&sandbox);
    let openers = sandbox.directory("bin");
    for opener in ["xdg-open", "open"].map(|name| openers.join(name)) {
        write_file(&opener, "#!/bin/sh\necho \"$1\" > \"$HOME/opened\"\n");
        std::fs::set_permissions(opener, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut session = launch.path_first(openers).session();
    let started = session.call("rebase_dev_start", json!({})).ok();
    assert_contains!(started.advice(), "no superuser", "superuser upsert");
    let logs = session
        .call("rebase_dev_logs", json!({"pattern": "http"}))
        .ok();
    assert_contains!(logs.body(), "[installer link withheld]");
    assert_lacks!(format!("{started}{logs}"), "eyJ");
    session.call("rebase_dev_stop", json!({})).ok();
    assert!(!sandbox.home().join("opened").exists());

    let mut create = launch.command(PocketBase::binary());
    create.args([
        "superuser",
        "upsert",
        PocketBase::SUPERUSER,
        PocketBase::PASSWORD,
    ]);
    Run::of(create.arg("--dir").arg(directory.join("pb_data")), b"").ok();
    assert_lacks!(
        session.call("rebase_dev_start", json!({})).ok().advice(),
        "superuser"
    );
}

#[test]
fn a_broken_migration_fails_the_start_with_its_message() {
    let sandbox = Sandbox::new();
    let (directory, launch) = workspace(&sandbox);
    let migration = "migrate(() => { throw new Error('no such thing') })";
    write_file(directory.join("pb_migrations/1_broken.js"), migration);
    assert_contains!(
        launch
            .session()
            .call("rebase_dev_start", json!({}))
            .failed()
            .body(),
        "no such thing"
    );
}

#[test]
fn one_from_a_terminal_serves_its_own_workspace_only_and_is_left_running() {
    let sandbox = Sandbox::new();
    let pocketbase = PocketBase::start();
    let launch = sandbox.launch().dir(pocketbase.directory());
    let mut session = launch.env("POCKETBASE_TOKEN", pocketbase.token()).session();
    pocketbase.create_user("ann@example.test");
    let list = json!({"collection": "users"});
    assert_contains!(
        session.call("pb_list_records", list.clone()).ok().body(),
        "ann@example.test"
    );
    for tool in ["rebase_dev_start", "rebase_dev_logs", "rebase_dev_stop"] {
        assert_contains!(
            session.call(tool, json!({})).ok(),
            pocketbase.url(),
            "did not start it"
        );
    }
    assert_eq!(pocketbase.records("users").len(), 1);
    let mut elsewhere = workspace(&sandbox).1.session();
    assert_contains!(
        elsewhere.call("pb_list_records", list.clone()).failed(),
        "rebase_dev_start"
    );

    let url = pocketbase.url();
    drop(pocketbase);
    assert_lacks!(session.call("pb_list_records", list).failed(), url);
}

#[test]
fn a_logged_announcement_does_not_move_the_project() {
    let (other, sandbox) = (MockServer::start(), Sandbox::new());
    let (directory, launch) = workspace(&sandbox);
    let hook = r#"routerAdd("POST", "/note", (e) => {
        console.log(toString(e.request.body))
        return e.noContent(204)
    })"#;
    write_file(directory.join("pb_hooks/main.pb.js"), hook);
    let mut session = launch.session();
    session.call("rebase_dev_start", json!({})).ok();
    let own = port(&sandbox);
    let note = format!("Server started at {}", other.url());
    let route = format!("http://127.0.0.1:{own}/note");
    http::fetch("POST", &route, &[], note.as_bytes()).unwrap();
    wait_until("the note", || {
        let logs = session.call("rebase_dev_logs", json!({})).ok();
        logs.body().contains(&note)
    });
    assert_eq!(port(&sandbox), own);
    session
        .call("pb_list_records", json!({"collection": "users"}))
        .ok();
    assert!(other.requests().is_empty());
}
