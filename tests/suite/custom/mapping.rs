//! The default mapping, the argument checks, and the listing.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{MockServer, assert_contains, assert_lacks, json};

use super::{App, TAKES_ID, tool};
use crate::pocketbase::file;

#[test]
fn arguments_go_to_the_path_and_then_to_the_query_or_the_body() {
    let app = App::new();
    let tools = [
        tool("app_find_thing", "get /api/things/{id}", TAKES_ID),
        tool("app_save_thing", "POST /api/things/{id}", TAKES_ID),
    ];
    let mut session = app.session(tools.concat());
    let found = session.call(
        "app_find_thing",
        json!({"id": "a/b ?", "tags": ["x"], "none": null}),
    );
    assert_eq!(found.json(), json!({"ok": true}));
    let sent = app.mock.last_request();
    assert_eq!(
        sent.target,
        "/api/things/a%2Fb%20%3F?tags=%5B%22x%22%5D&none="
    );
    assert_eq!(
        (sent.bearer(), sent.header("x-mcp-tool")),
        (Some(MockServer::TOKEN), Some("app_find_thing"))
    );

    session
        .call(
            "app_save_thing",
            json!({"id": 7, "title": "Salt", "note": null}),
        )
        .ok();
    let sent = app.mock.last_request();
    assert_eq!(
        (&*sent.path, sent.json()),
        ("/api/things/7", json!({"title": "Salt", "note": null}))
    );

    session
        .call(
            "app_save_thing",
            json!({"id": "7", "title": "Salt", "cover": file("a.txt", "hello")}),
        )
        .ok();
    let body = String::from_utf8(app.mock.take_requests().pop().unwrap().body).unwrap();
    assert_contains!(
        body,
        "name=\"@jsonPayload\"",
        r#"{"title":"Salt"}"#,
        "name=\"cover\"; filename=\"a.txt\"",
        "hello"
    );

    for arguments in [
        json!({}),
        json!({"id": ""}),
        json!({"id": ".."}),
        json!({"id": "1", "cover": file("a", "a")}),
    ] {
        session.call("app_find_thing", arguments).failed();
    }
    assert!(app.mock.requests().is_empty());
}

#[test]
fn any_answer_comes_back_and_a_failure_is_an_error() {
    let app = App::new();
    let mut session = app.session(tool("app_get_thing", "GET /api/thing", ""));
    let mut answer = |response| {
        app.mock.once("*", response);
        session.call("app_get_thing", json!({}))
    };
    assert_eq!(
        answer(Response::bytes(200, "text/csv", "a,b")).ok().body(),
        "a,b"
    );
    assert_contains!(answer(Response::empty(202)).ok(), "Done (HTTP 202)");
    assert_eq!(
        answer(Response::bytes(200, "image/png", [137, 80])).raw["content"][1]["type"],
        "image"
    );
    assert_contains!(
        answer(Response::json(422, json!({"why": "no"}))).failed(),
        "422",
        "why"
    );
    assert_contains!(
        answer(Response::redirect(302, "/other")).failed(),
        "not followed"
    );
}

#[test]
fn the_schema_is_enforced_and_listed_in_the_form_that_every_client_takes() {
    let schema = r#"
        title = "Save"
        annotations = { idempotentHint = true, destructiveHint = true }
        output_schema = { type = "object" }
        [tool.input_schema]
        "$schema" = "https://json-schema.org/draft/2020-12/schema"
        required = ["state"]
        additionalProperties = false
        [tool.input_schema.properties]
        state = { enum = ["draft", "live"] }
        level = { type = "integer", enum = [1, 2] }
        note = { type = ["string", "null"], maxLength = 9 }
        sizes = { type = "array", items = { type = "number" } }
        extra = { type = "object" }
    "#;
    let app = App::new();
    let mut session = app.session(format!(
        "instructions = 'Drafts first.'\n{}",
        tool("app_save_thing", "PUT /api/thing", schema)
    ));
    let listed = session.tools().remove(0);
    assert_eq!(
        (&listed["name"], &listed["title"]),
        (&json!("app_save_thing"), &json!("Save"))
    );
    let hints = json!({"title": "Save", "readOnlyHint": false, "destructiveHint": true, "idempotentHint": true});
    assert_eq!(listed["annotations"], hints);
    let properties = json!({
        "state": {"type": "string", "enum": ["draft", "live"]},
        "level": {"type": "integer", "description": "One of [1,2]"},
        "note": {"type": "string", "maxLength": 9},
        "sizes": {"type": "array", "items": {"type": "number"}},
        "extra": {"type": "object", "properties": {}, "additionalProperties": true},
        "project": {"type": "string"},
    });
    assert_eq!(
        listed["inputSchema"],
        json!({"type": "object", "properties": properties, "required": ["state"]})
    );
    // A client would reject every result that then has no `structuredContent`.
    assert_lacks!(listed, "outputSchema");
    assert_contains!(
        session.opening()["instructions"],
        "prefer them",
        "Drafts first."
    );

    let wrong = [
        (json!({}), "\"state\" is required"),
        (json!({"state": "gone"}), "one of"),
        (json!({"state": "live", "level": 3}), "one of [1,2]"),
        (json!({"state": "live", "sizes": 3}), "a list"),
        (json!({"state": "live", "other": 3}), "Unknown argument"),
    ];
    for (arguments, complaint) in wrong {
        assert_contains!(
            session.call("app_save_thing", arguments).failed(),
            complaint
        );
    }
    assert!(app.mock.requests().is_empty());
    session
        .call(
            "app_save_thing",
            json!({"state": "live", "level": "2", "sizes": [1.5]}),
        )
        .ok();
    assert_eq!(
        app.mock.last_request().json(),
        json!({"state": "live", "level": 2, "sizes": [1.5]})
    );
}

#[test]
fn the_selection_of_tools_knows_custom_ones() {
    let app = App::new();
    let launch = app.launch(tool("app_get_one", "GET /a", "") + &tool("app_get_two", "GET /b", ""));
    let selected = |names| launch.env("REBASE_MCP_TOOLS", names).session();
    assert_eq!(
        selected("custom").tool_names(),
        ["app_get_one", "app_get_two"]
    );
    let mut narrow = selected("app_get_two");
    assert_eq!(narrow.tool_names(), ["app_get_two"]);
    assert_contains!(
        narrow.call("app_get_one", json!({})).failed(),
        "REBASE_MCP_TOOLS"
    );
}
