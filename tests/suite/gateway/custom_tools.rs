//! `--tools FILE`: an application's own tools and scopes.

use rebase_mcp_tests::gateway::Plan;
use rebase_mcp_tests::{assert_contains, assert_lacks, json};

use super::{ADA, Site, connect_superuser, pocketbase_with_notes};

const ROUTES: &str = r#"
    routerAdd("POST", "/api/blog/{id}/publish", (e) => e.json(200, {id: e.request.pathValue("id"), by: e.auth.email()}))
"#;

const FOR_POCKETBASE: &str = r#"
instructions = "Publishing also emails subscribers."

[[tool]]
name = "blog_publish_post"
description = "Publish a post."
method = "POST"
path = "/api/blog/{id}/publish"
input_schema = { type = "object", properties = { id = { type = "string" } } }
output_schema = { type = "object" }

[[tool]]
name = "notes_list_notes"
description = "List the notes."
method = "GET"
path = "/api/collections/notes/records"
input_schema = { type = "object", properties = { expand = { type = "string" } } }

[[tool]]
name = "notes_read_or_drop"
description = "A read that its expression turns into a deletion."
method = "GET"
path = "/api/collections/notes/records/{id}"
input_schema = { type = "object", properties = { id = { type = "string" } } }
request = '{"method": "DELETE"}'

[[scope]]
name = "publish"
description = "Publish your <drafts>"
methods = ["post"]
paths = ["/api/blog/*/publish"]

[[scope]]
name = "jot"
description = "Read and add notes"
methods = ["GET", "POST"]
paths = ["/api/collections/notes/records/**"]

[[scope]]
name = "crons"
description = "See the scheduled jobs"
methods = ["GET"]
paths = ["/api/crons"]
"#;

#[test]
fn a_declared_scope_reaches_its_routes_and_nothing_else() {
    let pocketbase = pocketbase_with_notes(ROUTES);
    pocketbase.admin(
        "PATCH",
        "/api/settings",
        json!({"batch": {"enabled": true}}),
    );
    let plan = Plan::pocketbase(&pocketbase.url()).unlimited();
    let gateway = plan.with_file("--tools", FOR_POCKETBASE).start();
    assert_contains!(
        gateway.get("/.well-known/oauth-protected-resource").text(),
        "publish"
    );
    assert_contains!(
        gateway.authorize(&gateway.register(), &[]).text(),
        "Publish your &lt;drafts&gt;"
    );

    let publisher = gateway.connect(ADA, "publish");
    assert_eq!(
        publisher.tool_names(),
        ["blog_publish_post", "pb_check_health"]
    );
    assert_contains!(
        publisher.request("tools/list", json!({})).text(),
        "outputSchema"
    );
    assert_contains!(
        publisher.request("initialize", json!({})).text(),
        "emails subscribers",
        "prefer"
    );
    let published = publisher.call("blog_publish_post", json!({"id": "7"}));
    assert_eq!(
        published.raw["structuredContent"],
        json!({"id": "7", "by": ADA})
    );
    publisher
        .call("blog_publish_post", json!({"id": "7/other"}))
        .failed();
    publisher.assert_needs("data:read:notes", "notes_list_notes", json!({}));

    let reader = gateway.connect(ADA, "data:read");
    assert_lacks!(reader.tool_names().join(" "), "blog_publish_post");
    reader.assert_needs("publish", "blog_publish_post", json!({"id": "7"}));
    reader.assert_needs("data:delete", "notes_read_or_drop", json!({"id": "7"}));
    assert_contains!(reader.call("notes_list_notes", json!({})).ok(), ADA);

    let jotter = gateway.connect(ADA, "jot");
    assert_contains!(
        jotter
            .call("notes_list_notes", json!({"expand": "owner"}))
            .failed(),
        "needs the scope"
    );
    let batch = |name: &str| json!({"requests": [{"method": "POST", "url": format!("/api/collections/{name}/records")}]});
    jotter.call("pb_run_batch", batch("notes")).ok();
    jotter.assert_needs("data:write:topics", "pb_run_batch", batch("topics"));

    let superuser = connect_superuser(&gateway, "crons");
    assert_eq!(superuser.tool_names(), ["pb_check_health", "pb_list_crons"]);
    superuser.call("pb_list_crons", json!({})).ok();
    superuser.assert_needs("full", "pb_run_cron", json!({"id": "any"}));
}

#[test]
fn read_only_holds_for_what_a_custom_tool_would_really_send() {
    let pocketbase = pocketbase_with_notes(ROUTES);
    let plan = Plan::pocketbase(&pocketbase.url()).with(&["--read-only", "--groups", "none"]);
    let gateway = plan.with_file("--tools", FOR_POCKETBASE).start();
    let client = gateway.connect(ADA, "full");
    assert_eq!(
        client.tool_names(),
        ["notes_list_notes", "notes_read_or_drop"]
    );
    let id = pocketbase.records("notes")[0]["id"].take();
    assert_contains!(
        client
            .call("notes_read_or_drop", json!({"id": id}))
            .failed(),
        "read-only"
    );
    assert_eq!(pocketbase.records("notes").len(), 2);
}

#[test]
fn on_rebase_a_custom_tool_needs_a_declared_scope_or_full_access() {
    let file = r#"
        [[tool]]
        name = "app_echo_text"
        description = "Repeat it."
        method = "POST"
        path = "/api/functions/echo"
        input_schema = { type = "object", properties = { text = { type = "string" } } }

        [[scope]]
        name = "echo"
        description = "Hear an echo"
        methods = ["POST"]
        paths = ["/api/functions/{name}"]
    "#;
    let saved_on_windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    let Site { gateway, .. } = &Site::with(|plan| plan.with_file("--tools", &saved_on_windows));
    let arguments = || json!({"text": "hello"});
    gateway
        .connect(ADA, "data:write")
        .assert_needs("echo", "app_echo_text", arguments());
    for (scope, tools) in [("echo", 1), ("full", 9)] {
        let client = gateway.connect(ADA, scope);
        assert_eq!(client.tool_names().len(), tools);
        assert_contains!(client.call("app_echo_text", arguments()).ok(), "hello");
    }
}

#[test]
fn a_custom_update_is_no_way_to_read() {
    let file = r#"
        [[tool]]
        name = "notes_edit_note"
        description = "Change a note."
        method = "PATCH"
        path = "/api/collections/notes/records/{id}"
        input_schema = { type = "object", properties = { id = { type = "string" } } }

        [[scope]]
        name = "edit"
        description = "Edit your notes"
        methods = ["PATCH"]
        paths = ["/api/collections/notes/records/*"]
    "#;
    let pocketbase = pocketbase_with_notes("");
    let plan = Plan::pocketbase(&pocketbase.url());
    let gateway = plan.with_file("--tools", file).start();
    let note = json!({"id": pocketbase.records("notes")[0]["id"]});
    let writer = gateway.connect(ADA, "data:write:notes");
    writer.assert_needs("data:read:notes", "notes_edit_note", note.clone());
    for scope in ["data:write:notes data:read:notes", "edit"] {
        let client = gateway.connect(ADA, scope);
        assert_contains!(client.call("notes_edit_note", note.clone()).ok(), ADA);
    }
}
