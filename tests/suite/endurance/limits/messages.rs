//! Requests and replies.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{assert_contains, json};

use super::{Capped, zeros};

/// JSON that serde_json would parse again at each of `levels`, with a fresh depth limit each time.
fn reparsed(levels: usize) -> String {
    let [open, close] = ["[", "]"].map(|bracket| bracket.repeat(100));
    (0..levels).fold("0".into(), |inner: String, _| {
        let inner = inner.replace('\\', "\\u005c").replace('"', "\\u0022");
        format!(r#"{open}{{"$serde_json::private::RawValue":"{inner}"}}{close}"#)
    })
}

#[test]
fn a_request_past_a_limit_is_refused_by_its_name() {
    let mut capped = Capped::new();
    let data = |value: &str| format!(r#"{{"collection":"a","data":{{"a":{value}}}}}"#);
    let many = zeros(3_000_000);
    for (arguments, limit) in [
        (data(&format!("\"{}\"", "x".repeat(16 << 20))), "16 MiB"),
        (data(&("[".repeat(1 << 20) + &"]".repeat(1 << 20))), "128"),
        (data(&many), "500,000"),
        (json!(data(&many)).to_string(), "500,000"),
        (
            json!({"collection": "a", "data": many}).to_string(),
            "500,000",
        ),
        (data(&reparsed(300)), "reserves"),
        (
            json!({"collection": "a".repeat(40_000), "data": {}}).to_string(),
            "32 KiB",
        ),
    ] {
        assert_contains!(capped.call("create_document", &arguments), limit, "big");
    }
    let name = json!({"name": "a".repeat(1 << 20), "baseUrl": capped.mock.url()});
    assert_contains!(
        capped.call("rebase_project_add", &name.to_string()),
        "up to 100"
    );
    let filter = json!({"x".repeat(1 << 20): vec![json!(["==", 1]); 10_000]});
    let arguments = json!({"collection": "a", "where": filter}).to_string();
    assert_contains!(capped.call("list_documents", &arguments), "256 bytes");
    assert!(capped.mock.requests().iter().all(|it| it.method == "GET"));
}

#[test]
fn the_shim_builds_nothing_large_from_a_line_of_tiny_values() {
    let mut capped = Capped::new();
    let many = zeros(3_000_000);
    assert_contains!(capped.answer_to(many.clone()), "1,000 messages");
    let with_id = format!(r#"{{"jsonrpc":"2.0","method":"ping","id":{many}}}"#);
    assert_contains!(capped.answer_to(with_id), "An id must be");
    assert_eq!(
        capped.answer_to(zeros(1000)).matches("-32600").count(),
        1000
    );
}

#[test]
fn a_reply_past_a_limit_is_refused_by_its_name() {
    let mut capped = Capped::new();
    assert_contains!(capped.read(Response::endless()).failed(), "64 MiB");
    let brackets = "[".repeat(2 << 20) + &"]".repeat(2 << 20);
    assert_contains!(
        capped.read(Response::json_text(200, &brackets)).failed(),
        "128"
    );
    capped
        .mock
        .once("*", Response::json_text(200, &zeros(3_000_000)));
    assert_contains!(capped.call("cron_list_jobs", "{}"), "500,000");
}

#[test]
fn a_long_error_page_is_cut() {
    let page = Response::html(500, &format!("first {} last", "x".repeat(30 << 20)));
    let failure = Capped::new().read(page).failed();
    assert!(failure.body().len() < 2200, "{failure}");
    assert_contains!(failure.body(), "first", "last");
}

#[test]
fn a_request_of_as_many_values_as_are_allowed_is_sent() {
    let mut capped = Capped::new();
    for values in [
        zeros(499_000),
        format!("[{}0]", r#"{"":0},"#.repeat(249_000)),
    ] {
        let arguments = format!(r#"{{"collection":"a","data":{{"a":{values}}}}}"#);
        capped.call("create_document", &arguments);
        assert!(capped.mock.take_requests()[0].body.len() > values.len());
    }
}

#[test]
fn a_reply_of_tiny_values_is_cut_without_building_them() {
    let mut capped = Capped::new();
    let mut read = |body: String| capped.read(Response::json_text(200, &body)).ok();
    let file = r#""data:image/png;base64,AAAA""#;
    let rows = read(format!(r#"{{"data":{},"file":{file}}}"#, zeros(3_000_000)));
    assert_contains!(rows.advice(), "of 3000000 rows");
    let keys: String = (0..1_200_000)
        .map(|key| format!("\"{key:x}\":0,"))
        .collect();
    assert_contains!(read(format!("{{{keys}\"data\":[]}}")).body(), "too large");
    read(format!(r#"{{"data":[{},{file}]}}"#, reparsed(300)));
}

#[test]
fn large_calls_that_are_sent_together_wait_in_the_client() {
    let mut capped = Capped::with(|launch, _| launch.env("REBASE_MCP_TIMEOUT", "0.2"));
    capped.mock.on("POST /api/data/a", Response::hang());
    let arguments = json!({"collection": "a", "data": {"text": "x".repeat(8 << 20)}});
    let params = json!({"name": "create_document", "arguments": arguments}).to_string();
    for id in 100..120 {
        let head = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call""#);
        capped
            .session
            .send_line(format!(r#"{head},"params":{params}}}"#));
    }
    for id in 100..120 {
        assert_contains!(capped.session.response(id), "did not answer within");
    }
}
