//! The ways in which clients and models bend arguments, and those that must be refused.

use rebase_mcp_tests::{RebaseStandIn, Session, Value, assert_contains, json};

use super::accepting;

#[test]
fn quirks_of_clients_cause_the_same_request_as_clean_arguments() {
    let (mut session, mock) = accepting();
    let mut sent = |tool, arguments: Value| {
        session.call(tool, arguments).ok();
        let request = mock.last_request();
        (request.target, request.body)
    };
    let filter = json!({"year": [">", 1990]});
    let list = json!({"collection": "a", "limit": 5, "where": filter, "fields": ["b"]});
    let fillers = json!({"collection": "a", "limit": null, "where": "", "orderBy": "", "include": [], "deleted": null, "offset": "null", "project": ""});
    for (tool, clean, bent) in [
        ("list_documents", json!({"collection": "a"}), fillers),
        (
            "list_documents",
            json!({"collection": "a"}),
            json!({"collection": "a", "wait_for_previous": true}),
        ),
        (
            "list_documents",
            list,
            json!({"collection": "a", "limit": "5", "where": filter.to_string(), "fields": "[\"b\"]"}),
        ),
        (
            "list_documents",
            json!({"collection": "a", "limit": 5}),
            json!({"collection": "a", "limit": 5.0}),
        ),
        (
            "list_documents",
            json!({"collection": "a", "orderBy": "b:desc"}),
            json!({"collection": "a", "orderBy": "[\"b\",\"desc\"]"}),
        ),
        (
            "get_document",
            json!({"collection": "a", "id": "12"}),
            json!({"collection": "a", "id": 12}),
        ),
        (
            "get_document",
            json!({"collection": "a", "id": "12"}),
            json!({"collection": "a", "id": 12.0}),
        ),
        (
            "create_document",
            json!({"collection": "a", "data": {"b": 1}}),
            json!({"collection": "a", "data": "{\"b\":1}"}),
        ),
        (
            "cron_toggle_job",
            json!({"jobId": "a", "enabled": false}),
            json!({"jobId": "a", "enabled": "false"}),
        ),
        (
            "create_user",
            json!({"email": "a@b.test"}),
            json!({"email": "a@b.test", "password": "", "roles": null, "wait_for_previous": false}),
        ),
    ] {
        assert_eq!(sent(tool, bent.clone()), sent(tool, clean), "{bent}");
    }
}

#[test]
fn record_data_is_sent_exactly_as_given() {
    let (mut session, mock) = accepting();
    let data = r#"{"z":null,"a":"","json":"{\"b\":1}","flag":"true","price":1.10,"wait_for_previous":1,"big":12345678901234567890123}"#;
    let call = format!(r#"{{"collection":"a","data":{data}}}"#);
    session
        .call("create_document", serde_json::from_str(&call).unwrap())
        .ok();
    assert_eq!(String::from_utf8(mock.last_request().body).unwrap(), data);
}

#[test]
fn a_string_argument_that_looks_like_json_stays_a_string() {
    let (mut session, mock) = accepting();
    for text in ["null", "true", "[1]", "\"a\""] {
        session
            .call(
                "list_documents",
                json!({"collection": "a", "searchString": text}),
            )
            .ok();
        assert_eq!(mock.last_request().parameter("searchString"), Some(text));
    }
}

#[test]
fn wrong_arguments_are_refused_by_name_and_nothing_is_sent() {
    let (mut session, mock) = accepting();
    for (tool, arguments, named) in [
        (
            "list_documents",
            json!({"collection": "a", "filter": {"b": "c"}}),
            "\"filter\"",
        ),
        (
            "list_documents",
            json!({"collection": "a", "Where": {"b": "c"}}),
            "\"Where\"",
        ),
        (
            "list_documents",
            json!({"collection": "a", "where": "b = 1"}),
            "\"where\"",
        ),
        (
            "list_documents",
            json!({"collection": "a", "where": [["b", "==", 1]]}),
            "\"where\"",
        ),
        (
            "list_documents",
            json!({"collection": "a", "where": {"b": []}}),
            "\"b\"",
        ),
        (
            "list_documents",
            json!({"collection": "a", "where": {"b": {"gt": 1}}}),
            "\"b\"",
        ),
        (
            "list_documents",
            json!({"collection": "a", "limit": "many"}),
            "\"limit\"",
        ),
        (
            "list_documents",
            json!({"collection": "a", "deleted": "yes"}),
            "\"deleted\"",
        ),
        (
            "list_documents",
            json!({"collection": "a", "fields": [1]}),
            "\"fields\"",
        ),
        ("delete_document", json!({"collection": "a"}), "\"id\""),
        (
            "delete_document",
            json!({"collection": "a", "id": null}),
            "\"id\"",
        ),
        (
            "delete_document",
            json!({"collection": "a", "id": ["1", "2"]}),
            "\"id\"",
        ),
        (
            "update_document",
            json!({"collection": "a", "id": 1, "data": "\"{}\""}),
            "\"data\"",
        ),
        (
            "cron_toggle_job",
            json!({"jobId": "a", "enabled": "no"}),
            "\"enabled\"",
        ),
        ("list_roles", json!({"verbose": true}), "\"verbose\""),
    ] {
        assert_contains!(session.call(tool, arguments).failed(), "Error: ", named);
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn a_call_may_leave_its_arguments_out() {
    let (mut session, _mock) = accepting();
    let result = session.result("tools/call", json!({"name": "list_roles"}));
    assert_ne!(result["isError"], true, "{result}");
    let result = session.result("tools/call", json!({"name": "get_document"}));
    assert_contains!(result["content"][0]["text"], "collection", "required");
}

#[test]
fn an_integer_beyond_a_double_survives_read_filter_and_update() {
    const BIG: u64 = 9_007_199_254_740_993;
    let rebase = RebaseStandIn::start();
    for id in [BIG - 1, BIG] {
        rebase.insert("books", json!({"id": id, "title": "Salt"}));
    }
    let mut session = Session::isolated(rebase.environment());

    let change = json!({"collection": "books", "id": BIG, "data": {"year": BIG}});
    assert_contains!(
        session.call("update_document", change).ok().body(),
        format!("\"id\":{BIG}")
    );
    let filter = json!({"collection": "books", "where": {"year": ["==", BIG]}, "fields": ["year"]});
    assert_eq!(
        session.call("list_documents", filter).json()["data"],
        json!([{"id": BIG, "year": BIG}])
    );
}

#[test]
fn a_huge_list_argument_is_answered() {
    let (mut session, _mock) = accepting();
    let names: Vec<_> = (0..100_000).map(|number| format!("r{number}")).collect();
    session
        .call(
            "list_documents",
            json!({"collection": "a", "include": names}),
        )
        .ok();
}
