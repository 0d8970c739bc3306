//! The fixtures themselves, where a silent fault would make other tests pass for the wrong reason.

use rebase_mcp_tests::http::{Response, fetch, fetch_json};
use rebase_mcp_tests::{MockServer, PocketBase, Value, json};

#[test]
fn pocketbase_runs_hooks_and_enforces_rules() {
    let pocketbase =
        PocketBase::with_hooks(r#"routerAdd("GET", "/hello", (e) => e.json(200, {"n": 1}))"#);
    pocketbase.create_collection("notes", &[("title", "text")]);
    pocketbase.create_record("notes", json!({"title": "first"}));
    pocketbase.create_user("ines@example.test");
    let token = pocketbase.sign_in("users", "ines@example.test", PocketBase::PASSWORD);

    assert_eq!(pocketbase.records("notes")[0]["title"], "first");
    assert_eq!(pocketbase.admin("GET", "/hello", Value::Null)["n"], 1);
    let path = "/api/collections/notes/records";
    let refused = pocketbase.request(Some(&token), "GET", path, Value::Null);
    assert_eq!(refused.status, 403);
}

#[test]
fn mock_follows_its_script_and_records_requests_as_sent() {
    let mock = MockServer::start();
    mock.on("POST /a/*", Response::json(201, json!({"n": 1})));
    mock.once("POST /a/*", Response::disconnect());
    let url = format!("{}/a/b%2Fc?x=1+2", mock.url());

    assert!(fetch("POST", &url, &[], b"").is_err());
    assert_eq!(fetch_json("POST", &url, Some("t"), json!([7])).status, 201);

    let request = mock.last_request();
    assert_eq!(mock.routes(), ["POST /a/b%2Fc", "POST /a/b%2Fc"]);
    assert_eq!(request.parameter("x"), Some("1 2"));
    assert_eq!((request.bearer(), request.json()), (Some("t"), json!([7])));
}
