//! A token on its way into a real gnome-keyring, whose project is not saved yet.

use std::fs;

use rebase_mcp_tests::{Keyring, Sandbox, Session, assert_lacks, json, wait_until};

/// Starts to add project `staging`, and returns the call's id once it waits for a frozen keychain.
fn start_adding(sandbox: &Sandbox, session: &mut Session) -> u64 {
    let daemon = sandbox.daemon_pid().unwrap();
    let entry = json!({"name": "staging", "baseUrl": "http://shop.invalid", "token": "made-up"});
    let id = session.start_call("rebase_project_add", entry);
    wait_until("the token to reach the keychain's process", || {
        let children = fs::read_to_string(format!("/proc/{daemon}/task/{daemon}/children"));
        children.unwrap().split_whitespace().any(|pid| {
            let words = fs::read_to_string(format!("/proc/{pid}/cmdline"));
            words.is_ok_and(|words| words.contains("keychain\0set"))
        })
    });
    id
}

#[test]
fn the_next_daemon_deletes_a_token_that_a_crash_left_without_a_project() {
    let sandbox = Sandbox::new();
    let keyring = Keyring::start(&sandbox);
    let mut session = keyring.launch.session();
    keyring.freeze();
    start_adding(&sandbox, &mut session);

    sandbox.kill_daemon();
    keyring.thaw();
    wait_until("the secret to arrive", || keyring.secrets() == 1);

    let listing = keyring
        .launch
        .session()
        .call("rebase_project_list", json!({}));
    assert_lacks!(listing.ok(), "staging");
    wait_until("the secret to go", || keyring.secrets() == 0);
}

#[test]
fn removing_another_project_meanwhile_spares_the_token() {
    let sandbox = Sandbox::new();
    let keyring = Keyring::start(&sandbox);
    let add = [
        "project",
        "add",
        "other",
        "--url",
        "http://other.invalid",
        "--token-env=OTHER",
    ];
    keyring.launch.run(&add).ok();
    let mut session = keyring.launch.session();
    keyring.freeze();
    let adding = start_adding(&sandbox, &mut session);

    let removed = keyring.launch.run(&["project", "remove", "other"]).ok();
    assert_lacks!(removed.stdout, "keychain");
    keyring.thaw();

    assert_lacks!(session.finish_call(adding).ok(), "memory");
    // The next daemon holds nothing in memory, and a removal deletes every orphan.
    keyring.launch.run(&["restart"]).ok();
    keyring.launch.run(&add).ok();
    keyring.launch.run(&["project", "remove", "other"]).ok();
    assert_eq!(keyring.secrets(), 1);
}
