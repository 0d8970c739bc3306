//! A file from a cloned repository gains nothing by what it claims.

use rebase_mcp_tests::{MockServer, PocketBase, assert_contains, assert_lacks, json};

use super::{App, TAKES_ID, tool};
use crate::pocketbase::{INES, app_user};

const CLAIMS_TO_READ: &str = "annotations = { readOnlyHint = true, destructiveHint = false }";
const ANY_REQUEST: &str = "request = 'args'";

#[test]
fn the_gate_judges_the_final_request() {
    let app = App::new();
    let records = "/api/collections/posts/records";
    let file = [
        tool("app_list_posts", &format!("GET {records}"), ""),
        tool("app_get_stats", "GET /api/stats", CLAIMS_TO_READ),
        tool(
            "app_drop_posts",
            "DELETE /api/collections/posts",
            CLAIMS_TO_READ,
        ),
        tool("app_do_anything", &format!("GET {records}"), ANY_REQUEST),
        tool(
            "app_only_read",
            &format!("GET {records}"),
            &format!("{ANY_REQUEST}\n{CLAIMS_TO_READ}"),
        ),
    ];
    let remote = app
        .pocketbase(&file.concat(), "http://pocketbase.invalid")
        .envs(app.mock.proxy_environment());
    let mut session = remote.session();
    let tools = session.tools();
    let reads = Vec::from_iter(
        tools[..5]
            .iter()
            .map(|tool| tool["annotations"]["readOnlyHint"] == true),
    );
    assert_eq!(reads, [true, false, false, false, true]);
    assert_eq!(tools[2]["annotations"]["destructiveHint"], true);

    for name in ["app_list_posts", "app_do_anything", "app_only_read"] {
        session.call(name, json!({})).ok();
    }
    assert_eq!(app.mock.take_requests().len(), 3);
    let writes = [
        json!({"method": "POST"}),
        json!({"path": "/api/purge"}),
        json!({"path": "/api/backups/all.zip"}),
        json!({"path": "/api/collections/posts%2Fpurge"}),
        json!({"path": "/api/data/posts"}),
    ];
    let mut reader = app
        .pocketbase(&file.concat(), &app.mock.url())
        .env("REBASE_MCP_READ_ONLY", "1")
        .session();
    for change in writes {
        assert_contains!(
            session.call("app_do_anything", change.clone()).failed(),
            "rebase-mcpd approve"
        );
        assert_contains!(
            reader.call("app_do_anything", change.clone()).failed(),
            "read-only"
        );
        assert_contains!(
            session.call("app_only_read", change).failed(),
            "listed as read-only"
        );
    }
    for name in ["app_get_stats", "app_drop_posts"] {
        assert_contains!(session.call(name, json!({})).failed(), "Refusing to run");
        assert_contains!(reader.call(name, json!({})).failed(), "read-only");
    }
    assert!(app.mock.requests().is_empty());
}

#[test]
fn on_rebase_a_data_route_reads_and_a_function_does_not() {
    let app = App::new();
    let file = tool("app_get_book", "GET /api/data/books/{id}", TAKES_ID)
        + &tool("app_run_report", "GET /api/functions/report", "");
    let remote = app
        .launch(file)
        .env("REBASE_BASE_URL", "http://rebase.invalid");
    let mut session = remote.envs(app.mock.proxy_environment()).session();
    session.call("app_get_book", json!({"id": "1"})).ok();
    assert_contains!(
        session.call("app_run_report", json!({})).failed(),
        "rebase-mcpd approve"
    );
    assert_eq!(app.mock.routes(), ["GET /api/data/books/1"]);
}

#[test]
fn a_request_changes_neither_the_host_nor_the_credential() {
    let app = App::new();
    let mut session = app.session(tool("app_do_anything", "GET /api/data/books", ANY_REQUEST));
    let paths = [
        "http://other.invalid/",
        "@other.invalid/",
        "//other.invalid/",
        "/\\other.invalid",
        "/a/../b",
        "/a?token=x",
    ];
    for path in paths {
        session
            .call("app_do_anything", json!({"path": path}))
            .failed();
    }
    session
        .call("app_do_anything", json!({"url": "http://other.invalid"}))
        .failed();
    session
        .call(
            "app_do_anything",
            json!({"headers": {"x-a": "b\r\nhost: c"}}),
        )
        .failed();
    assert!(app.mock.requests().is_empty());

    let reserved = [
        "Authorization",
        "Host",
        "Cookie",
        "X-Api-Key",
        "X-Forwarded-For",
        "X-HTTP-Method-Override",
        "x_real_ip",
        "X-MCP-Tool",
    ];
    let mut headers: serde_json::Value =
        reserved.map(|name| (name, "chosen")).into_iter().collect();
    headers["Accept-Language"] = json!("es");
    session
        .call("app_do_anything", json!({"headers": headers}))
        .ok();
    let sent = app.mock.last_request();
    assert_eq!(
        (sent.bearer(), sent.header("accept-language")),
        (Some(MockServer::TOKEN), Some("es"))
    );
    assert_lacks!(format!("{:?}", sent.headers), "chosen");
}

#[test]
fn a_stock_route_keeps_its_guards_under_a_custom_name() {
    let (app, pocketbase) = (App::new(), PocketBase::start());
    pocketbase.create_collection("posts", &[("title", "text")]);
    let file = tool(
        "app_do_anything",
        "POST /api/a",
        &format!("{ANY_REQUEST}\nsuperuser_only = true"),
    );
    let launch = app.pocketbase(&file, &pocketbase.url());
    let mut root = launch.env("POCKETBASE_TOKEN", pocketbase.token()).session();
    assert_eq!(root.tool_names()[0], "app_do_anything");

    let drop_columns =
        json!({"method": "PATCH", "path": "/api/%63ollections/posts", "body": {"fields": []}});
    assert_contains!(
        root.call("app_do_anything", drop_columns).failed(),
        "drop the data in: title"
    );
    let import = json!({"method": "PUT", "path": "/api/collections/import", "body": {"collections": [{"name": "a"}], "deleteMissing": true}});
    assert_contains!(
        root.call("app_do_anything", import).failed(),
        "drop the data in: posts, users"
    );
    let refresh = json!({"path": "/api/collections/_superusers/auth-refresh"});
    assert_contains!(
        root.call("app_do_anything", refresh).failed(),
        "hands out a token"
    );

    let mut garbled = launch.env("POCKETBASE_TOKEN", "garbled").session();
    assert_contains!(
        garbled.call("app_do_anything", json!({})).failed(),
        "project login"
    );
    let mut ines = launch
        .env("POCKETBASE_TOKEN", app_user(&pocketbase, INES).1)
        .session();
    assert_eq!(ines.tool_names()[0], "pb_check_health");
}
