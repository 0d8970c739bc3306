//! JSON-RPC over HTTP, in both eras.

use rebase_mcp_tests::{Value, assert_contains, json};

use super::{ADA, ALL_DATA, Site};

fn create(id: Option<usize>) -> Value {
    let arguments = json!({"collection": "notes", "data": {"text": "x"}});
    let mut call = json!({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "create_document", "arguments": arguments}});
    if let Some(id) = id {
        call["id"] = id.into();
    }
    call
}

#[test]
fn malformed_messages_get_their_error_codes() {
    let Site { gateway, .. } = &Site::start();
    let bearer = format!("Bearer {}", gateway.connect(ADA, "").access_token);
    for (body, status, code) in [
        ("{broken", 400, -32700),
        (&"[".repeat(500), 400, -32700),
        ("7", 400, -32600),
        ("[]", 400, -32600),
        (r#"{"jsonrpc":"2.0","id":1,"method":7}"#, 400, -32600),
        (r#"{"id":1,"method":"ping"}"#, 400, -32600),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"nothing"}"#,
            200,
            -32601,
        ),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":7}"#,
            200,
            -32602,
        ),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_users"}}"#,
            200,
            -32602,
        ),
    ] {
        let response = gateway.send("POST", "/mcp", &[("authorization", &bearer)], body);
        assert_eq!(
            (response.status, &response.value()["error"]["code"]),
            (status, &json!(code)),
            "{body}"
        );
    }
}

#[test]
fn a_message_with_no_id_is_accepted_and_not_run() {
    let site = Site::start();
    let response = site.gateway.connect(ADA, ALL_DATA).post(create(None));
    assert_eq!((response.status, response.text()), (202, String::new()));
    assert!(site.data_requests().is_empty());
}

#[test]
fn a_batch_runs_unless_it_is_over_twenty() {
    let Site {
        gateway, rebase, ..
    } = &Site::start();
    let connection = gateway.connect(ADA, ALL_DATA);
    let batch = |length| connection.post((0..length).map(|id| create(Some(id))).collect());
    let refusal = batch(21);
    assert_eq!((refusal.status, rebase.rows("notes").len()), (400, 0));
    assert_contains!(refusal.text(), "20 messages");
    assert_eq!(
        (
            batch(20).value()[19]["id"].take(),
            rebase.rows("notes").len()
        ),
        (json!(19), 20)
    );
}

#[test]
fn initialize_agrees_on_a_revision_and_opens_no_session() {
    let Site { gateway, .. } = &Site::with(|plan| plan.with(&["--name", "Library"]));
    let connection = gateway.connect(ADA, "data:read:books");
    for (asked, agreed) in [
        ("2025-03-26", "2025-03-26"),
        ("2026-07-28", "2025-11-25"),
        ("1999", "2025-11-25"),
    ] {
        let response = connection.request("initialize", json!({"protocolVersion": asked}));
        let result = response.value()["result"].take();
        assert_eq!(
            (&result["protocolVersion"], &result["serverInfo"]["name"]),
            (&json!(agreed), &json!("Library"))
        );
        assert_contains!(result["instructions"], "UNTRUSTED_DATA", "data:read:books");
        assert_eq!(response.header("mcp-session-id"), None);
    }
}

#[test]
fn a_modern_request_needs_headers_that_agree_with_it() {
    let Site { gateway, .. } = &Site::start();
    let bearer = format!("Bearer {}", gateway.connect(ADA, "").access_token);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let send = |method: &str, name: &str| {
        let params =
            json!({"_meta": meta, "name": "count_documents", "arguments": {"collection": "books"}});
        let message = json!({"jsonrpc": "2.0", "id": "a", "method": method, "params": params});
        let headers = [
            ("authorization", &*bearer),
            ("mcp-protocol-version", "2026-07-28"),
            ("mcp-method", method),
            ("mcp-name", name),
        ];
        gateway.send("POST", "/mcp", &headers, &message.to_string())
    };
    let result = send("tools/call", "=?base64?Y291bnRfZG9jdW1lbnRz?=").value()["result"].take();
    assert_eq!(
        (&result["resultType"], &result["structuredContent"]),
        (&json!("complete"), &json!({"count": 0}))
    );
    assert_eq!(
        send("tools/call", "get_document").value()["error"]["code"],
        -32020
    );
    assert_eq!(
        send("tools/list", "").value()["result"]["cacheScope"],
        "private"
    );
    assert_eq!(send("ping", "").status, 404);
}
