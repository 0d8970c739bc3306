//! `rebase-mcpd project`.

use rebase_mcp_tests::{Sandbox, assert_contains, assert_lacks, json};

use super::scene::{Calls, REMOTE, TOKEN, assert_on_no_disk, backend, listed, token_sent};

#[test]
fn a_person_adds_lists_switches_and_removes_under_a_running_session() {
    let sandbox = Sandbox::new();
    assert_contains!(sandbox.run(&["project", "list"]).ok().stdout, "No projects");
    let launch = sandbox.launch().dir(sandbox.workspace("shop"));
    let mut session = launch.session();
    let project = |words: &[&str]| launch.run(&[&["project"], words].concat());
    assert_contains!(
        project(&["add", "staging", "--url", REMOTE]).ok().stdout,
        REMOTE
    );
    assert_contains!(
        project(&["switch", "staging"]).ok().stdout,
        "shop",
        "\"staging\""
    );
    assert_contains!(project(&["list"]).ok().stdout, "* staging");
    assert_contains!(
        session.write(None).failed(),
        "from \"default\" to \"staging\""
    );

    assert_contains!(
        project(&["switch", "nope"]).exits(1).stderr,
        "default, staging"
    );
    let homeless = sandbox.run(&["project", "switch", "staging"]).exits(1);
    assert_contains!(homeless.stderr, "in no workspace");
    project(&["remove", "staging"]).ok();
    assert_eq!(listed(&launch, "staging"), json!(null));
    assert_eq!(session.current()["name"], "default");
}

#[test]
fn a_token_can_come_from_each_sessions_variable_or_from_a_command() {
    let sandbox = Sandbox::new();
    let server = backend();
    let add = |name, how, source| {
        sandbox
            .run(&["project", "add", name, "--url", &server.url(), how, source])
            .ok()
    };
    add("variable", "--token-env", "SHOP_TOKEN");
    add("command", "--token-command", "echo printed-token");
    add("failing", "--token-command", "exit 3");
    sandbox.run(&["restart"]).ok();

    let mut with = sandbox.launch().env("SHOP_TOKEN", TOKEN).session();
    assert_eq!(
        token_sent(&mut with, Some("variable"), &server).unwrap(),
        TOKEN
    );
    assert_eq!(
        token_sent(&mut with, Some("command"), &server).unwrap(),
        "printed-token"
    );
    server.take_requests();
    let mut without = sandbox.launch().session();
    assert_contains!(
        without.read(Some("variable")).failed(),
        "SHOP_TOKEN is not set"
    );
    assert_contains!(without.read(Some("failing")).failed(), "its command failed");
    assert!(server.requests().is_empty());
}

#[test]
fn a_secret_given_in_the_wrong_place_is_neither_stored_nor_repeated() {
    let sandbox = Sandbox::new();
    let secret = "rk_live_0123456789abcdef";
    let with_password = format!("https://ann:{secret}@api.invalid");
    for words in [
        &["--url", REMOTE, "--token-env", secret][..],
        &["--url", &with_password],
        &["--url", REMOTE, "--token"],
    ] {
        let refusal = sandbox.run(&[&["project", "add", "staging"], words].concat());
        assert_lacks!(refusal.exits(1).output(), secret);
    }
    assert_eq!(listed(&sandbox.launch(), "staging"), json!(null));
    assert_on_no_disk(&sandbox, secret);
}
