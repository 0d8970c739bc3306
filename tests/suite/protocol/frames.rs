//! Every request gets exactly one answer, however malformed, and the session lives on.

use rebase_mcp_tests::http::{Latch, Response};
use rebase_mcp_tests::{
    Era, MockServer, Run, Sandbox, Session, Value, assert_contains, column, json,
};

const FRAME_LIMIT: usize = 16 << 20;

fn connected() -> (Session, MockServer) {
    let mock = MockServer::answering(Response::json(200, json!({})));
    (Session::isolated(mock.environment()), mock)
}

/// A write with the id `"w"`, whose data is this JSON text.
fn write_with(data: &str) -> String {
    let parameters =
        format!(r#"{{"name":"create_document","arguments":{{"collection":"a","data":{data}}}}}"#);
    format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{parameters},"id":"w"}}"#)
}

fn ping(id: impl Into<Value>) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": "ping"})
}

/// Asserts that the session still works, and that nothing more was said.
#[track_caller]
fn assert_in_step(session: &mut Session) {
    session.send_json(&ping("in-step"));
    assert_eq!(
        session.next_message(),
        json!({"jsonrpc": "2.0", "id": "in-step", "result": {}})
    );
}

#[test]
fn a_malformed_line_gets_one_error_and_does_nothing() {
    let (mut session, mock) = connected();
    let invalid_text = write_with(r#"{"a":"?"}"#).into_bytes();
    let invalid_text = invalid_text
        .iter()
        .map(|&byte| if byte == b'?' { 0xff } else { byte });
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let (w, none) = (json!("w"), Value::Null);
    let lines: [(Vec<u8>, &Value, i32); 16] = [
        ("hello".into(), &none, -32700),
        (
            r#"{"jsonrpc":"2.0","id":"w","method":"ping""#.into(),
            &none,
            -32700,
        ),
        (format!("{0}{0}", ping("w")).into(), &none, -32700),
        (b"\xff\xfe\0".into(), &none, -32700),
        ("42".into(), &none, -32600),
        ("[]".into(), &none, -32600),
        (ping(1.5).to_string().into(), &none, -32600),
        (ping(json!({})).to_string().into(), &none, -32600),
        (r#"{"jsonrpc":"2.0","id":"w"}"#.into(), &w, -32600),
        (
            r#"{"jsonrpc":"2.0","id":"w","method":7}"#.into(),
            &w,
            -32600,
        ),
        (
            r#"{"jsonrpc":"1.0","id":"w","method":"ping"}"#.into(),
            &w,
            -32600,
        ),
        (
            r#"{"jsonrpc":"2.0","jsonrpc":"2.0","id":"w","method":"ping","params":1,"params":2}"#
                .into(),
            &w,
            -32600,
        ),
        (
            r#"{"jsonrpc":"2.0","id":"w","method":"tools/call","params":{"name":7}}"#.into(),
            &w,
            -32602,
        ),
        (invalid_text.collect(), &w, -32600),
        (write_with(r#"{"a":"\ud83d"}"#).into(), &w, -32602),
        (write_with(&deep).into(), &w, -32602),
    ];
    for (line, id, code) in lines {
        session.send_line(&line);
        let answer = session.next_message();
        let shown = String::from_utf8_lossy(&line[..line.len().min(200)]);
        assert_eq!(
            (&answer["id"], &answer["error"]["code"]),
            (id, &json!(code)),
            "{shown}: {answer}"
        );
        assert_in_step(&mut session);
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn json_past_the_depth_limit_is_refused_by_its_name() {
    let (mut session, _mock) = connected();
    let nested = |depth| {
        write_with(&format!(
            "{}1{}",
            r#"{"a":"#.repeat(depth),
            "}".repeat(depth)
        ))
    };
    session.send_line(nested(129));
    assert_contains!(session.response("w")["error"]["message"], "128");
    session.send_line(nested(120));
    assert_eq!(session.response("w")["result"]["isError"], false);
}

#[test]
fn a_frame_at_the_limit_is_served_and_a_longer_one_refused_under_its_id() {
    let (mut session, mock) = connected();
    let of_length = |length: usize| {
        let frame = write_with(r#"{"a":"@"}"#);
        frame.replace('@', &"x".repeat(length + 1 - frame.len()))
    };
    session.send_line(of_length(FRAME_LIMIT + 1));
    assert_contains!(session.response("w")["error"]["message"], "16 MiB");
    assert!(mock.requests().is_empty());

    session.send_line(of_length(FRAME_LIMIT));
    assert_eq!(session.response("w")["result"]["isError"], false);
    assert_in_step(&mut session);
}

#[test]
fn byte_order_marks_line_ends_and_split_writes_make_no_difference() {
    let (mut session, _mock) = connected();
    session.send_bytes(format!("\n \r\n\u{feff}{}\r\n{}\n", ping("a"), ping("é")));
    for byte in format!("{}\n", ping(i64::MIN)).bytes() {
        session.send_bytes([byte]);
    }
    session.send_line(r#"{"method":"ping","id":"\u0062\t\"","jsonrpc":"2.0"}"#);
    for id in [json!("a"), json!("é"), json!(i64::MIN), json!("b\t\"")] {
        assert_eq!(session.response(id)["result"], json!({}));
    }
    assert_in_step(&mut session);
}

#[test]
fn notifications_and_stray_responses_are_neither_answered_nor_run() {
    let (mut session, mock) = connected();
    session.notify("no/such", json!({}));
    session.notify("notifications/cancelled", json!({"requestId": 999}));
    session.notify("notifications/cancelled", json!({"requestId": {}}));
    session.notify(
        "tools/call",
        json!({"name": "delete_user", "arguments": {"uid": "a"}}),
    );
    session.answer(&json!({"id": 999}), json!({}));
    assert_in_step(&mut session);
    session.call("list_roles", json!({})).ok();
    assert_eq!(mock.routes(), ["GET /api/admin/roles"]);
}

#[test]
fn a_batch_gets_one_list_of_answers() {
    let sandbox = Sandbox::new();
    let mut session = sandbox.launch().era(Era::Legacy("2025-03-26")).session();
    let notification = json!({"jsonrpc": "2.0", "method": "no/such"});
    session.send_json(&json!([notification]));
    session.send_json(&json!([ping("a"), notification, 7, ping("b")]));

    let mut ids = column(&session.next_message(), "id")
        .as_array()
        .unwrap()
        .clone();
    ids.sort_by_key(Value::to_string);
    assert_eq!(json!(ids), json!(["a", "b", null]));
    assert_in_step(&mut session);
}

#[test]
fn an_id_that_is_still_open_is_refused_and_the_first_call_goes_on() {
    let (mut session, mock) = connected();
    let latch = Latch::default();
    mock.on("*", Response::json(201, json!({})).after(&latch));
    session.send_line(write_with("{}"));
    session.send_line(write_with("{}"));
    assert_eq!(session.response("w")["error"]["code"], -32600);
    latch.open();
    assert_eq!(session.response("w")["result"]["isError"], false);
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn each_call_of_a_flood_gets_its_own_answer() {
    let mock =
        MockServer::with_handler(|request| Response::json(200, json!(request.segments().pop())));
    let mut session = Session::isolated(mock.environment());
    let get = |row: u32| json!({"collection": "a", "id": row});
    let ids: Vec<_> = (0..2000)
        .map(|row| session.start_call("get_document", get(row)))
        .collect();
    for (row, id) in ids.into_iter().enumerate() {
        assert_eq!(session.finish_call(id).json(), row.to_string());
    }
    assert_in_step(&mut session);
}

#[test]
fn requests_piped_in_are_answered_before_the_shim_exits() {
    let sandbox = Sandbox::new();
    let run = Run::of(
        &mut sandbox.launch().shim_command(),
        ping(1).to_string().as_bytes(),
    );
    assert_eq!(run.ok().json()["result"], json!({}));
}
