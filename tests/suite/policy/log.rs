//! The log of changes, and `rebase-mcpd log`.

use std::fs;

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Pty, Sandbox, Value, assert_contains, assert_lacks, json, write_file};

use super::{Staging, code, log, tighten};
use crate::projects::scene::{
    Calls, REMOTE, TOKEN, assert_on_no_disk, backend, changes, files_in, install_first_format,
    new_row,
};

fn column(entries: &[Value], name: &str) -> Value {
    entries.iter().map(|entry| entry[name].clone()).collect()
}

#[test]
fn each_refusal_approval_and_change_is_logged_and_no_read_is() {
    let scene = Staging::new();
    let mut session = scene.launch.client_name("some-editor").session();
    let refusal = session.write(None);
    scene.answer(&refusal, "y").ok();
    session.write(None).ok();
    let before = files_in(&scene.sandbox.state());
    session.read(None).ok();
    assert!(
        files_in(&scene.sandbox.state()) == before,
        "a read wrote a file"
    );

    let entries = log(&scene.sandbox, &["--tool", "create_document"]);
    assert_eq!(
        column(&entries, "event"),
        json!(["refusal", "approval", "change"])
    );
    assert_contains!(
        column(&entries, "outcome"),
        "not local",
        "\"approved\",\"ok\""
    );
    for entry in &entries {
        assert_eq!(entry["client"], "some-editor 1.0.0");
        assert_eq!(entry["workspace"], json!(scene.sandbox.home().join("shop")));
        assert_eq!(
            json!([entry["project"], entry["host"]]),
            json!(["staging", REMOTE])
        );
        assert_eq!(
            entry["arguments"],
            json!({"collection": "books", "data": {"title": "Emma"}})
        );
        assert_eq!(entry["approval"], code(&refusal));
    }
    scene.sandbox.run(&["stop"]).ok();
    let text = scene.sandbox.run(&["log"]).ok().stdout;
    assert_contains!(
        text,
        "refused  create_document on staging",
        "by some-editor 1.0.0 in ~/shop"
    );
    assert_eq!(scene.sandbox.daemon_pid(), None);
}

#[test]
fn filters_select_and_combine() {
    let scene = Staging::new();
    let (local, blog) = (backend(), scene.sandbox.workspace("blog"));
    scene
        .launch
        .client_name("Alpha")
        .session()
        .write(None)
        .failed();
    let beta = scene.launch.dir(&blog).envs(local.environment());
    let mut beta = beta.client_name("Beta").session();
    local.once(
        "*",
        Response::json(409, json!({"error": {"message": "taken"}})),
    );
    beta.write(None).failed();
    beta.call("delete_document", json!({"collection": "books", "id": 1}))
        .ok();
    tighten(&scene.launch, "staging");

    let tools = |filters: &[&str]| column(&log(&scene.sandbox, filters), "tool");
    let by_beta = json!(["create_document", "delete_document"]);
    assert_eq!(tools(&["--client", "beta"]), by_beta);
    assert_eq!(tools(&["--workspace", "blog"]), by_beta);
    assert_eq!(tools(&["--project", "default", "--since", "1h"]), by_beta);
    assert_eq!(tools(&["--event", "refusal"]), json!(["create_document"]));
    assert_eq!(tools(&["--event", "policy"]), json!(["project policy"]));
    assert_eq!(
        tools(&["--event", "change", "-n", "1"]),
        json!(["delete_document"])
    );
    assert_eq!(
        tools(&["--client", "alpha", "--event", "change"]),
        json!([])
    );
    assert_eq!(tools(&["--since", "1ns"]), json!([]));
    assert_contains!(
        log(&scene.sandbox, &["--client", "beta"])[0]["outcome"],
        "failed",
        "409"
    );
}

#[test]
fn a_write_is_logged_before_it_is_sent_so_a_crash_shows_as_outcome_unknown() {
    let sandbox = Sandbox::new();
    let server = backend();
    server.on("*", Response::hang());
    let mut session = sandbox.session(server.environment());
    session.start_call("create_document", new_row(None));
    server.wait_for_request("POST /api/data/books");
    sandbox.kill_daemon();
    assert_eq!(
        column(&log(&sandbox, &[]), "outcome"),
        json!(["outcome unknown"])
    );
}

#[test]
fn a_write_that_cannot_be_logged_is_not_sent() {
    let sandbox = Sandbox::new();
    let server = backend();
    let mut session = sandbox.session(server.environment());
    session.read(None).ok();
    fs::create_dir(sandbox.state().join("changes.jsonl")).unwrap();
    assert_contains!(session.write(None).failed(), "could not be logged");
    assert_eq!(changes(&server), 0);
}

#[test]
fn secrets_are_masked_at_any_depth_and_large_values_are_summarised() {
    let scene = Staging::new();
    let mut session = scene.launch.session();
    let data = json!({
        "title": "Emma",
        "passwordConfirm": "hidden-1",
        "pwd": "hidden-2",
        "settings": [{"smtp": {"apiKey": "hidden-3"}, "refresh_tokens": ["hidden-4"]}],
        "asText": r#"{"secret": "hidden-5"}"#,
        "link": "postgres://ann:hidden-6@db.invalid/app?password=hidden-7",
        "note": format!("Use {TOKEN} or rk_live_hidden-8_0123456789."),
        "pairs": [{"key": "smtp_password", "value": "hidden-11"}, {"name": "theme", "value": "dark"}],
        "texts": [
            "host=db password=hidden-16",
            "X-Api-Key: hidden-17",
            "Bearer hidden-18",
            "https://app.invalid/#access_token=hidden-19",
            "-----BEGIN PRIVATE KEY-----\nhidden-20",
        ],
        "body": "x".repeat(100_000),
        "rows": vec![1; 10_000],
    });
    let arguments = json!({"collection": "books", "data": data});
    scene
        .answer(&session.call("create_document", arguments.clone()), "y")
        .ok();
    session.call("create_document", arguments).ok();
    session.call(
        "create_user",
        json!({"email": "ann@example.com", "password": "hidden-9"}),
    );
    let statement = json!({"query": "UPDATE users SET password = 'hidden-10'"});
    let mut read_only = scene.launch.env("REBASE_MCP_READ_ONLY", "1").session();
    read_only.call("invoke_function", statement).failed();
    let flat = json!({
        "pin": "hidden-12",
        "apiKeys": ["hidden-13"],
        "name": "STRIPE_SECRET",
        "value": "hidden-14",
        "sql": "INSERT INTO api_keys VALUES ('hidden-15')",
    });
    read_only.call("invoke_function", flat).failed();
    let many = (0..5000).map(|index| (format!("{index:>2000}"), json!(1)));
    read_only
        .call("create_document", Value::from_iter(many))
        .failed();

    assert_on_no_disk(&scene.sandbox, "hidden-");
    assert_on_no_disk(&scene.sandbox, TOKEN);
    let entries = log(&scene.sandbox, &[]);
    assert_contains!(
        json!(entries),
        "Emma",
        "dark",
        "[100000 bytes]",
        "[9950 more]",
        "UPDATE users SET"
    );
    assert!(entries.iter().all(|entry| entry.to_string().len() < 6000));
}

#[test]
fn the_log_is_bounded_and_following_it_survives_its_rotation() {
    let sandbox = Sandbox::new();
    let server = backend();
    let mut session = sandbox.session(server.environment());
    let mut delete = |id: &str| {
        let arguments = json!({"collection": "books", "id": id});
        session.call("delete_document", arguments).ok();
    };
    delete("before");
    let terminal = Pty::start(
        &sandbox.launch(),
        &["log", "-f", "--tool", "delete_document"],
    );
    terminal.wait_for("before");
    let path = sandbox.state().join("changes.jsonl");
    for id in ["first-round", "second-round"] {
        // Fills the file to its limit, and leaves half a line as a full disk does.
        let file = fs::File::options().append(true).open(&path).unwrap();
        file.set_len(8 << 20).unwrap();
        delete(id);
        terminal.wait_for(id);
    }
    assert_eq!(terminal.screen().matches("delete_document").count(), 3);
    let kept = json!(log(&sandbox, &[]));
    assert_contains!(kept, "first-round", "second-round");
    assert_lacks!(kept, "before");
}

#[test]
fn a_log_of_the_first_format_still_reads_and_a_newer_one_is_refused() {
    let sandbox = Sandbox::new();
    install_first_format(&sandbox);
    let entries = log(&sandbox, &[]);
    assert_eq!(
        column(&entries, "event"),
        json!(["policy", "refusal", "approval", "change"])
    );
    assert_eq!(
        entries[3]["arguments"],
        json!({"collection": "books", "id": "7"})
    );

    write_file(sandbox.state().join("changes.jsonl"), "{\"format\":2}\n");
    assert_contains!(sandbox.run(&["log"]).exits(1).stderr, "newer release");
}
