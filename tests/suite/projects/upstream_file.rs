//! Taking over `~/.rebase/projects.json`.

use std::fs;
use std::path::PathBuf;

use rebase_mcp_tests::{MockServer, Sandbox, Value, assert_contains, json, write_file};

use super::scene::{
    Calls, DevServer, REMOTE, STATE_KEY, TOKEN, backend, files_in, listed, token_sent,
};

/// Writes the file as upstream does, and returns its path.
pub fn install(sandbox: &Sandbox, active: &str, mut projects: Value) -> PathBuf {
    for (name, entry) in projects.as_object_mut().unwrap() {
        entry["name"] = name.as_str().into();
        entry["addedAt"] = "2026-03-02T09:00:00.000Z".into();
    }
    let path = sandbox.home().join(".rebase/projects.json");
    let file = json!({"projects": projects, "activeProject": active});
    write_file(&path, format!("{file:#}"));
    path
}

#[test]
fn edge_15_the_file_is_taken_over_once_and_never_written() {
    let sandbox = Sandbox::new();
    let server = backend();
    let projects = json!({
        "default": {"baseUrl": REMOTE, "token": ""},
        "staging": {"baseUrl": server.url(), "token": TOKEN},
    });
    let path = install(&sandbox, "staging", projects);
    let before = fs::read(&path).unwrap();
    let mut session = sandbox.launch().session();
    assert_eq!(session.current()["name"], "default");
    assert_eq!(
        token_sent(&mut session, Some("staging"), &server).unwrap(),
        TOKEN
    );
    assert_contains!(sandbox.status()["warnings"], "1 plain token.", "--scrub");
    let refusal = sandbox.run(&["project", "import", "--scrub"]).exits(1);
    assert_contains!(refusal.stderr, "No token was removed");

    session.add("new", REMOTE);
    sandbox.run(&["project", "remove", "imported-default"]).ok();
    sandbox.run(&["restart"]).ok();
    assert_eq!(
        token_sent(&mut session, Some("staging"), &server).unwrap(),
        TOKEN
    );
    assert_eq!(listed(&sandbox.launch(), "imported-default"), json!(null));
    assert_eq!(fs::read(&path).unwrap(), before);
    for bytes in files_in(&sandbox.state()).values() {
        assert!(!String::from_utf8_lossy(bytes).contains(TOKEN));
    }
}

#[test]
fn edge_13_an_environment_block_gets_nothing_of_a_saved_default() {
    let sandbox = Sandbox::new();
    let (saved, given) = (backend(), backend());
    install(
        &sandbox,
        "default",
        json!({"default": {"baseUrl": saved.url(), "token": TOKEN}}),
    );
    let mut session = sandbox.session(vec![("REBASE_BASE_URL", given.url())]);
    assert_eq!(token_sent(&mut session, None, &given), None);
    assert_eq!(
        token_sent(&mut session, Some("imported-default"), &saved).unwrap(),
        TOKEN
    );
    let mut next = sandbox.session(given.environment());
    assert_eq!(
        token_sent(&mut next, None, &given).unwrap(),
        MockServer::TOKEN
    );
}

#[test]
fn edge_14_the_working_directory_outranks_a_saved_default() {
    let sandbox = Sandbox::new();
    let (shop, blog) = (sandbox.workspace("shop"), sandbox.workspace("blog"));
    let dev = DevServer::start(&sandbox, &shop, STATE_KEY);
    let saved = json!({"projectDir": blog, "baseUrl": REMOTE, "token": TOKEN});
    install(&sandbox, "default", json!({"default": saved}));
    let mut session = sandbox.launch().dir(&shop).session();
    assert_eq!(session.current()["projectDir"], json!(shop));
    assert_eq!(
        token_sent(&mut session, None, &dev.server).unwrap(),
        STATE_KEY
    );
}

#[test]
fn edge_17_the_remembered_choice_holds_only_in_its_own_directory() {
    let sandbox = Sandbox::new();
    let (shop, blog) = (sandbox.workspace("shop"), sandbox.workspace("blog"));
    install(
        &sandbox,
        "blog",
        json!({"blog": {"projectDir": blog, "baseUrl": "", "token": ""}}),
    );
    for (directory, expected) in [
        (shop, "default"),
        (sandbox.home(), "default"),
        (blog, "blog"),
    ] {
        assert_eq!(
            sandbox.launch().dir(directory).session().current()["name"],
            expected
        );
    }
}

#[test]
fn a_token_that_the_file_now_has_for_another_url_is_not_sent() {
    let sandbox = Sandbox::new();
    let server = backend();
    install(
        &sandbox,
        "",
        json!({"staging": {"baseUrl": server.url(), "token": "first-token"}}),
    );
    let mut session = sandbox.launch().session();
    install(
        &sandbox,
        "",
        json!({"staging": {"baseUrl": REMOTE, "token": TOKEN}}),
    );
    assert_contains!(
        session.read(Some("staging")).failed(),
        "no longer has it for this URL"
    );
    assert!(server.requests().is_empty());
}

#[test]
fn a_broken_file_is_reported_and_import_says_what_it_skips() {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join(".rebase/projects.json");
    write_file(&path, format!(r#"{{"projects": "{TOKEN}"}}"#));
    let refusal = sandbox.run(&["project", "import"]).exits(1).stderr;
    assert_contains!(refusal, "cannot be imported", "line 1 column");
    assert!(!refusal.contains(TOKEN));
    let missing = sandbox.launch().session().read(Some("staging")).failed();
    assert_contains!(missing, "not found", "projects.json cannot be imported");

    let projects = json!({
        "cloud:shop": {"baseUrl": REMOTE, "cloud": {"host": REMOTE, "projectId": "1"}},
        "relative": {"projectDir": "../shop", "baseUrl": ""},
        "good": {"baseUrl": REMOTE},
    });
    install(&sandbox, "", projects);
    let report = sandbox.run(&["project", "import"]).ok().stdout;
    assert_contains!(
        report,
        "\"cloud:shop\": skipped",
        "\"relative\": skipped",
        "\"good\": "
    );
    assert_eq!(listed(&sandbox.launch(), "good")["baseUrl"], REMOTE);
}
