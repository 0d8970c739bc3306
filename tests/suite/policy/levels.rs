//! `rebase-mcpd project policy`.

use rebase_mcp_tests::{Pty, Sandbox, assert_contains, assert_lacks, json, wait_until, write_file};

use super::{Staging, loosen, tighten};
use crate::projects::scene::{
    Calls, DevServer, OTHER_REMOTE, REMOTE, STATE_KEY, backend, changes, listed,
};

#[test]
fn a_policy_holds_at_once_survives_a_crash_and_shows_its_time_left() {
    let scene = Staging::new();
    let mut session = scene.launch.session();
    session.write(None).failed();
    let screen = loosen(&scene.launch, &["staging", "allow", "--for", "2h"]);
    assert_contains!(screen, "api.invalid", "without asking", "for 2h");
    session.write(None).ok();

    scene.sandbox.kill_daemon();
    scene.launch.session().write(None).ok();
    let status = scene.launch.run(&["status"]).ok().stdout;
    assert_contains!(status, "allow (1h 5", "left, then local)");
    let mut free = scene
        .launch
        .env("REBASE_MCP_ALLOW_REMOTE_WRITES", "true")
        .session();
    tighten(&scene.launch, "staging");
    let refusal = free.write(None).failed();
    assert_contains!(refusal, "is read-only");
    assert_lacks!(refusal, "approve", "REBASE_MCP_ALLOW_REMOTE_WRITES");
    free.read(None).ok();
    assert_eq!(changes(&scene.proxy), 2);
}

#[test]
fn a_damaged_registry_still_forbids_and_no_longer_allows() {
    let (scene, local) = (Staging::new(), backend());
    let on_local = scene.launch.envs(local.environment());
    loosen(&scene.launch, &["staging", "allow"]);
    tighten(&on_local, "default");
    scene.sandbox.kill_daemon();
    write_file(scene.sandbox.state().join("registry/sled/db"), "noise");

    let mut session = on_local.session();
    session.read(None).ok();
    assert_contains!(session.write(None).failed(), "is read-only");
    let elsewhere = scene.launch.dir(scene.sandbox.workspace("blog"));
    let mut session = elsewhere.env("REBASE_BASE_URL", REMOTE).session();
    assert_contains!(session.write(None).failed(), "Remote changes are off");
    assert_eq!((changes(&local), changes(&scene.proxy)), (0, 0));
}

#[test]
fn when_its_time_is_up_the_lasting_policy_is_back() {
    let scene = Staging::new();
    tighten(&scene.launch, "staging");
    loosen(&scene.launch, &["staging", "allow", "--for", "200ms"]);
    wait_until("the end", || {
        listed(&scene.launch, "staging")["policy"] == "read-only"
    });
    assert_contains!(scene.launch.session().write(None).failed(), "is read-only");
}

#[test]
fn loosening_needs_a_yes_on_a_terminal() {
    let scene = Staging::new();
    tighten(&scene.launch, "staging");
    for words in [&["allow"][..], &["local"], &["local", "--for", "1s"]] {
        let command = [&["project", "policy", "staging"], words].concat();
        let piped = scene.launch.stdin("y\n").run(&command).exits(1);
        assert_contains!(piped.stderr, "needs a person at a terminal");
        Pty::answering(&scene.launch, &command, "").exits(1);
    }
    assert_eq!(listed(&scene.launch, "staging")["policy"], "read-only");
}

#[test]
fn a_yes_is_for_the_targets_that_were_shown() {
    let scene = Staging::new();
    let mut terminal = Pty::start(&scene.launch, &["project", "policy", "staging", "allow"]);
    terminal.wait_for("[y/N]");
    let mut session = scene.launch.session();
    session.add("staging", OTHER_REMOTE);
    terminal.type_line("y");
    assert_contains!(terminal.finish().exits(1).stdout, "changed in the meantime");
    session.write(None).failed();
}

#[test]
fn no_call_carries_an_allowance_to_another_host_or_escapes_read_only() {
    let scene = Staging::new();
    loosen(&scene.launch, &["staging", "allow"]);
    let mut session = scene.launch.session();
    session.add("staging", OTHER_REMOTE);
    assert_contains!(session.write(None).failed(), "not local");
    assert_eq!(listed(&scene.launch, "staging")["policy"], "local");
    let open = "Agents may change backend http://api.invalid without asking";
    assert_contains!(scene.sandbox.status()["warnings"], open);

    tighten(&scene.launch, "staging");
    let mut free = scene
        .launch
        .env("REBASE_MCP_ALLOW_REMOTE_WRITES", "1")
        .session();
    free.call("rebase_project_remove", json!({"name": "staging"}))
        .ok();
    for url in [
        OTHER_REMOTE,
        "http://OTHER.invalid.:80/",
        "http://other.invalid/v2",
    ] {
        free.add("alias", url);
        assert_contains!(free.write(Some("alias")).failed(), "is read-only");
    }
    assert_eq!(changes(&scene.proxy), 0);
}

#[test]
fn a_workspaces_policy_covers_its_server_on_any_port_and_by_any_name() {
    let sandbox = Sandbox::new();
    let shop = sandbox.workspace("shop");
    tighten(&sandbox.launch().dir(&shop), "default");
    let dev = DevServer::start(&sandbox, &shop, STATE_KEY);
    let mut session = sandbox.launch().session();
    session.add("by-port", &dev.server.url());
    let entry = json!({"name": "by-directory", "projectDir": shop});
    assert_contains!(session.write(Some("by-port")).failed(), "is read-only");
    session.call("rebase_project_add", entry.clone()).ok();
    for project in [Some("by-directory"), shop.to_str()] {
        assert_contains!(session.write(project).failed(), "is read-only");
    }

    let in_container = backend();
    write_file(
        shop.join(".env"),
        format!("REBASE_BASE_URL={}", in_container.url()),
    );
    wait_until("the new URL", || {
        session
            .call("rebase_project_add", entry.clone())
            .text()
            .contains(&in_container.url())
    });
    assert_contains!(session.write(Some("by-directory")).failed(), "is read-only");
    assert_eq!((changes(&dev.server), changes(&in_container)), (0, 0));
}

#[test]
fn production_can_be_read_only_beside_a_writable_dev_server_in_one_directory() {
    let scene = Staging::new();
    let shop = scene.sandbox.home().join("shop");
    let _dev = DevServer::start(&scene.sandbox, &shop, STATE_KEY);
    let command = [
        "project",
        "add",
        "production",
        "--url",
        OTHER_REMOTE,
        "--dir",
        ".",
    ];
    scene.launch.run(&command).ok();
    tighten(&scene.launch, "production");
    let mut session = scene.launch.session();
    wait_until("the dev server", || {
        !session.write(Some("default")).is_error()
    });
    assert_contains!(
        session.write(Some("staging")).failed(),
        "rebase-mcpd approve"
    );
    assert_contains!(session.write(Some("production")).failed(), "is read-only");
}

#[test]
fn a_url_that_only_the_editor_or_a_dotenv_file_names_takes_a_policy_too() {
    let scene = Staging::new();
    let mut session = scene.launch.env("REBASE_BASE_URL", OTHER_REMOTE).session();
    let suggestion = format!("project policy {OTHER_REMOTE} allow --for 15m");
    assert_contains!(session.write(None).failed(), suggestion);
    loosen(
        &scene.sandbox.launch(),
        &[OTHER_REMOTE, "allow", "--for", "15m"],
    );
    session.write(None).ok();
    scene
        .launch
        .run(&["project", "policy", OTHER_REMOTE, "local"])
        .ok();
    session.write(None).failed();
    assert_contains!(
        loosen(&scene.launch, &["default", "allow"]),
        "other.invalid"
    );
    session.write(None).ok();

    let site = scene.sandbox.workspace("site");
    write_file(site.join(".env"), format!("REBASE_BASE_URL={REMOTE}"));
    session
        .call(
            "rebase_project_add",
            json!({"name": "site", "projectDir": site}),
        )
        .ok();
    loosen(&scene.launch, &["site", "allow"]);
    assert_eq!(listed(&scene.launch, "site")["policy"], "allow");
    let nowhere = scene
        .sandbox
        .run(&["project", "policy", "default", "read-only"]);
    assert_contains!(nowhere.exits(1).stderr, "no default project here");
}
