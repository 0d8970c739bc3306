//! An argument that goes into a path can never change the route.

use rebase_mcp_tests::{Value, json};

use super::accepting;

/// Calls whose `@` stands for an argument that must become one segment of the given route.
const ONE_SEGMENT: [(&str, &str, &str); 9] = [
    ("list_documents", r#"{"collection": @}"#, "api/data/@"),
    (
        "get_document",
        r#"{"collection": "a", "id": @}"#,
        "api/data/a/@",
    ),
    (
        "delete_document",
        r#"{"collection": @, "id": "1"}"#,
        "api/data/@/1",
    ),
    (
        "update_user",
        r#"{"uid": @, "roles": []}"#,
        "api/admin/users/@",
    ),
    ("delete_user", r#"{"uid": @}"#, "api/admin/users/@"),
    (
        "cron_trigger_job",
        r#"{"jobId": @}"#,
        "api/admin/cron/@/trigger",
    ),
    (
        "cron_get_job_logs",
        r#"{"jobId": @}"#,
        "api/admin/cron/@/logs",
    ),
    ("invoke_function", r#"{"name": @}"#, "api/functions/@"),
    (
        "storage_delete_object",
        r#"{"key": @}"#,
        "api/storage/file/@",
    ),
];

fn filled(template: &str, value: &str) -> Value {
    serde_json::from_str(&template.replace('@', &json!(value).to_string())).unwrap()
}

#[test]
fn edge_42_dot_segments_and_empty_names_are_refused() {
    let (mut session, mock) = accepting();
    for (tool, template, _) in ONE_SEGMENT {
        for value in ["", ".", "..", "../admin/users", "a/../../b", "..\\b"] {
            session.call(tool, filled(template, value)).failed();
        }
    }
    session
        .call("storage_delete_object", json!({"key": "a", "bucket": ".."}))
        .failed();
    assert_eq!(mock.routes(), [""; 0]);
}

#[test]
fn url_syntax_in_an_argument_stays_inside_its_segment() {
    let (mut session, mock) = accepting();
    for (tool, template, route) in ONE_SEGMENT {
        for value in [
            "a?hard=true",
            "a#b",
            "%2e%2e",
            "a%2Fb",
            ".\t.",
            "a\r\nHost: b",
            "{id}",
            "é ;",
        ] {
            session.call(tool, filled(template, value)).ok();
            let request = mock.last_request();
            let expected: Vec<_> = route
                .split('/')
                .map(|part| part.replace('@', value))
                .collect();
            assert_eq!(
                (request.segments(), request.query),
                (expected, vec![]),
                "{tool}"
            );
        }
    }
}

#[test]
fn a_collection_or_id_cannot_name_another_data_route() {
    let (mut session, mock) = accepting();
    for (tool, arguments) in [
        (
            "create_document",
            json!({"collection": "books/bulk", "data": {}}),
        ),
        (
            "create_document",
            json!({"collection": "books/bulk/delete", "data": {"ids": [1]}}),
        ),
        (
            "update_document",
            json!({"collection": "books", "id": "bulk", "data": {}}),
        ),
        (
            "get_document",
            json!({"collection": "books", "id": "count"}),
        ),
        (
            "get_document",
            json!({"collection": "books", "id": "aggregate"}),
        ),
        ("list_documents", json!({"collection": "books/12"})),
        (
            "delete_document",
            json!({"collection": "writers/4/books", "id": "7/reviews/3"}),
        ),
        (
            "create_document",
            json!({"collection": "books/12/history/5/revert", "data": {}}),
        ),
    ] {
        session.call(tool, arguments).failed();
    }
    assert_eq!(mock.routes(), [""; 0]);
}

#[test]
fn edge_41_a_function_path_stays_below_its_function() {
    let (mut session, mock) = accepting();
    for path in [
        "../../admin/users/x",
        "%2e%2E/x",
        "a/..\\..\\x",
        ".\t./x",
        "a/.%2e/../x",
        ".. ",
        "..?a=1",
    ] {
        session
            .call("invoke_function", json!({"name": "report", "path": path}))
            .failed();
    }
    session
        .call("invoke_function", json!({"name": "a/b"}))
        .failed();
    assert_eq!(mock.routes(), [""; 0]);

    session
        .call(
            "invoke_function",
            json!({"name": "report", "path": "?days=30"}),
        )
        .ok();
    assert_eq!(mock.last_request().target, "/api/functions/report?days=30");
}
