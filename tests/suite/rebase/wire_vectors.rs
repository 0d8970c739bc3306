//! Replays what Rebase's own client sends for an input, and what a backend answers.
//!
//! Every vector is either replayed or named in a list here, so none can drop out unnoticed.

use rebase_mcp_tests::http::{Request, Response};
use rebase_mcp_tests::{MockServer, Session, ToolResult, Value, assert_contains, json};

/// Inputs with an option that no tool offers, and that option. Each must be refused by name.
const NOT_OFFERED: [(&str, &str); 15] = [
    ("list-page", "page"),
    ("list-cursor", "after"),
    ("list-count-none", "count"),
    ("list-count-exact", "count"),
    ("list-fields-distinct", "distinct"),
    ("list-logical-or", "logical"),
    ("list-logical-nested", "logical"),
    ("list-logical-escaped", "logical"),
    ("list-logical-not", "logical"),
    ("count", "limit"),
    ("create-id-and-key", "id"),
    ("update-if-match", "ifMatch"),
    ("delete-hard", "hard"),
    ("cron-trigger-async", "async"),
    ("storage-delete-source", "storageId"),
];

/// Inputs that Rebase's client sends, and that its server then reads as something else.
const MISREAD: [&str; 2] = ["list-where-in-null-item", "storage-delete-other-bucket"];

/// Requests of signing in, which no tool does.
const SIGN_IN_REQUESTS: [&str; 6] = [
    "login",
    "refresh",
    "me",
    "logout",
    "mfa-challenge",
    "mfa-verify",
];

/// Replies to signing in and to the health probe, which none of these tools asks for.
const UNASKED_RESPONSES: [&str; 5] = [
    "login-cookie-mode",
    "login-mfa",
    "refresh-tokens-only",
    "refresh-replayed",
    "health-degraded",
];

/// The backend's address in the vectors.
const BASE_URL: &str = "http://localhost:3417";

/// Each vector of a section with its id, less the `left_out` ones, all of which must exist.
fn vectors(section: &str, left_out: &[&str]) -> Vec<(String, Value)> {
    let file: Value = serde_json::from_str(include_str!("wire_vectors.json")).unwrap();
    let all = file[section].as_array().unwrap();
    let kept: Vec<_> = all
        .iter()
        .map(|vector| (vector["id"].as_str().unwrap().to_owned(), vector.clone()))
        .filter(|(id, _)| !left_out.contains(&id.as_str()))
        .collect();
    assert_eq!(kept.len() + left_out.len(), all.len());
    kept
}

/// A backend that knows one user, since a reset looks its account up by email.
fn backend() -> (Session, MockServer) {
    let mock = MockServer::start();
    let users = json!({"users": [{"uid": "u-1", "email": "ines@example.test"}], "total": 1});
    mock.on("GET /api/admin/users", Response::json(200, users));
    (Session::isolated(mock.environment()), mock)
}

fn call(session: &mut Session, vector: &Value, mut input: Value) -> ToolResult {
    let tool = match vector["op"].as_str().unwrap() {
        "schema_plan" => "rebase_schema_plan",
        "get_contract" | "get_scopes" => "list_collections",
        "reset_password" => {
            input.as_object_mut().unwrap().remove("uid");
            input["email"] = json!("ines@example.test");
            "rebase_auth_reset_password"
        }
        tool => tool,
    };
    session.call(tool, input)
}

fn as_vector(request: &Request) -> Value {
    let body = match request.body.is_empty() {
        true => Value::Null,
        false => serde_json::from_slice(&request.body).unwrap(),
    };
    json!({"method": request.method, "path": request.path, "query": request.query, "body": body})
}

#[test]
fn requests_are_those_of_rebases_own_client() {
    let (mut session, mock) = backend();
    for (id, mut vector) in vectors("requests", &SIGN_IN_REQUESTS) {
        let result = call(&mut session, &vector, vector["input"].clone());
        let sent = mock.take_requests();
        if let Some((_, option)) = NOT_OFFERED.iter().find(|(known, _)| *known == id) {
            assert_contains!(result.failed(), format!("Unknown argument \"{option}\""));
            assert!(sent.is_empty(), "{id}");
            continue;
        }
        if MISREAD.contains(&id.as_str()) {
            assert_contains!(result.failed(), "Nothing was");
            assert!(sent.is_empty(), "{id}");
            continue;
        }
        if id == "list-where-in-scalar" {
            // Rebase's client sends `in.poetry`, which its server reads as that text and never matches.
            vector["request"]["query"] = json!([["genre", "in.(poetry)"]]);
        }
        assert!(
            sent.iter()
                .all(|request| request.bearer() == Some(MockServer::TOKEN)),
            "{id}"
        );
        let sent: Vec<_> = sent.iter().map(as_vector).collect();
        // A long query is tried again as a GET after this backend's 404.
        let takes_several = id == "list-long-url"
            || ["reset_password", "get_contract", "get_scopes"]
                .contains(&vector["op"].as_str().unwrap());
        assert!(
            takes_several || sent.len() == 1,
            "{id}: sent {sent:?}\n{result}"
        );
        assert!(
            sent.contains(&vector["request"]),
            "{id}: sent {}, not {}",
            json!(sent),
            vector["request"]
        );
    }
}

#[test]
fn inputs_that_need_no_request_cause_none() {
    let (mut session, mock) = backend();
    for (id, vector) in vectors("noRequest", &[]) {
        let result = call(&mut session, &vector, vector["input"].clone());
        assert!(mock.requests().is_empty(), "{id}");
        assert_eq!(
            result.is_error(),
            vector["outcome"] == "error",
            "{id}: {result}"
        );
        if !result.is_error() {
            assert_eq!(result.json(), with_url(&vector["result"], &mock), "{id}");
        }
    }
}

#[test]
fn responses_reach_the_agent_whole() {
    let (mut session, mock) = backend();
    for (id, vector) in vectors("responses", &UNASKED_RESPONSES) {
        let (route, input) = match vector["op"].as_str().unwrap() {
            "list_documents" | "count_documents" => ("*", json!({"collection": "books"})),
            "get_document" | "delete_document" => ("*", json!({"collection": "books", "id": 12})),
            "create_document" => ("*", json!({"collection": "books", "data": {}})),
            "update_document" => ("*", json!({"collection": "books", "id": 12, "data": {}})),
            "create_user" => ("*", json!({"email": "ines@example.test"})),
            "delete_user" => ("*", json!({"uid": "u-1"})),
            "reset_password" => ("POST *", json!({})),
            "cron_trigger_job" | "cron_get_job_logs" => ("*", json!({"jobId": "sweep"})),
            "storage_get_download_url" => ("*", vector["input"].clone()),
            "storage_delete_object" => ("*", json!({"key": "a.png"})),
            _ => ("*", json!({})),
        };
        mock.once(route, response(&vector));
        check_result(&id, &vector, call(&mut session, &vector, input), &mock);
    }
}

fn response(vector: &Value) -> Response {
    let status = vector["status"].as_u64().unwrap() as u16;
    let response = match (&vector["body"], vector["text"].as_str()) {
        (_, Some(text)) => return Response::html(status, text),
        (Value::Null, _) => Response::empty(status),
        (body, _) => Response::json(status, body.clone()),
    };
    let headers = vector["headers"].as_object().into_iter().flatten();
    headers.fold(response, |response, (name, value)| {
        response.with_header(name, value.as_str().unwrap())
    })
}

fn check_result(id: &str, vector: &Value, result: ToolResult, mock: &MockServer) {
    let body = &vector["body"];
    match id {
        _ if vector.get("clientResult").is_some() => {
            assert_eq!(
                result.json(),
                with_url(&vector["clientResult"], mock),
                "{id}"
            );
        }
        "delete" | "storage-deleted" => assert_contains!(result.ok(), "Deleted"),
        "storage-list" => assert_eq!(result.json(), body["data"]),
        "reset" => assert_eq!(
            result.json()["temporaryPassword"],
            body["temporaryPassword"]
        ),
        "cron-failed-run" => assert_eq!(result.failed().body(), body.to_string()),
        "html-200" => assert_contains!(result.failed().advice(), "INVALID_JSON_RESPONSE"),
        "proxy" => assert_contains!(result.failed().advice(), "502"),
        _ if body.get("error").is_some() => {
            let result = result.failed();
            assert_eq!(result.body(), body.to_string(), "{id}");
            let code = body["error"]["code"].as_str().unwrap();
            assert_contains!(result.advice(), vector["status"], code);
            if let Some(seconds) = vector["headers"]["Retry-After"].as_str() {
                assert_contains!(result.advice(), format!("{seconds} s"));
            }
        }
        _ => assert_eq!(result.ok().body(), body.to_string(), "{id}"),
    }
}

fn with_url(expected: &Value, mock: &MockServer) -> Value {
    serde_json::from_str(&expected.to_string().replace(BASE_URL, &mock.url())).unwrap()
}
