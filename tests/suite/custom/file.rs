//! The file as people write it: edited, saved on Windows, or wrong.

use rebase_mcp_tests::{assert_contains, assert_lacks, json};

use super::{App, tool};

#[test]
fn a_new_session_sees_an_edit_and_an_open_one_keeps_its_list() {
    let app = App::new();
    let mut first = app.session(tool("app_get_one", "GET /a", ""));
    let daemon = app.sandbox.daemon_pid();
    let scope = "[[scope]]\nname = 'blog'\npaths = ['/a']\n";
    let from_windows = format!(
        "\u{feff}instructions = '''\nOne.\nTwo.'''\n{}{scope}",
        tool("app_get_two", "GET /b", "")
    );
    let mut second = app.session(from_windows.replace('\n', "\r\n"));
    assert_eq!(first.tool_names()[0], "app_get_one");
    assert_eq!(second.tool_names()[0], "app_get_two");
    assert!(
        second.opening()["instructions"]
            .as_str()
            .unwrap()
            .ends_with("One.\nTwo.")
    );
    assert_eq!(app.sandbox.daemon_pid(), daemon);
    assert_lacks!(app.session("").opening()["instructions"], "prefer");
}

#[test]
fn a_mistake_is_reported_with_its_line_and_the_built_in_tools_keep_working() {
    let with = |more: &str| tool("app_get_thing", "GET /a", more);
    let named = |name: &str| tool(name, "GET /a", "");
    let at = |route: &str| tool("app_get_thing", route, "");
    let property = |schema: &str| with(&format!("input_schema.properties.x = {schema}"));
    let many: String = (0..51).map(|n| named(&format!("app_get_{n}"))).collect();
    let cases = [
        (with("title = "), "line 6:"),
        (
            with("host = 'http://other.invalid'"),
            "line 6: unknown field `host`",
        ),
        (
            "\n[[tool]]\nname = 'app_get_thing'".into(),
            "line 2: missing field `description`",
        ),
        (
            named("pb_list_things"),
            "line 2: name: \"pb_list_things\" starts with pb_",
        ),
        (
            named("rebase_project_switch"),
            "line 2: name: \"rebase_project_switch\" is a built-in tool",
        ),
        (
            named("getThing"),
            "line 2: name: \"getThing\" must be lowercase",
        ),
        (
            with("") + &with(""),
            "line 8: name: \"app_get_thing\" is declared twice",
        ),
        (at("TRACE /a"), "line 4: method:"),
        (at("GET http://other.invalid/a"), "line 5: path:"),
        (at("GET //other.invalid/a"), "line 5: path:"),
        (at("GET /a/%2e%2e/b"), "line 5: path:"),
        (at("GET /a?b=c"), "line 5: path:"),
        (at("POST /mcp"), "line 5: path:"),
        (at("GET /a/{id}"), "line 5: path: \"id\" is not a property"),
        (at("GET /a/{id"), "line 5: path: its braces"),
        (
            property("{ anyOf = [] }"),
            "line 6: input_schema: the property \"x\" uses anyOf",
        ),
        (
            property("{ description = 'x' }"),
            "line 6: input_schema: the property \"x\" needs one type",
        ),
        (
            property("{ type = 'array' }"),
            "an item of the property \"x\" needs one type",
        ),
        (
            with("\n[tool.input_schema.properties.x]\ntype = 'text'"),
            "line 7: input_schema:",
        ),
        (
            with("input_schema = { required = ['x'] }"),
            "line 6: input_schema: the required list",
        ),
        (with("output_schema = 'object'"), "line 6: output_schema:"),
        (with("request = '{'"), "line 6: request: syntax error"),
        (
            with("\nresponse = 'jsn.id'"),
            "line 7: response: \"jsn\" is not one of its variables",
        ),
        (
            with("").replace("Does it.", &"x".repeat(2001)),
            "line 3: description: it is over the limit",
        ),
        (
            with("").replace("Does it.", "Does\u{e0041}it"),
            "line 3: description: it holds a control",
        ),
        (
            format!("instructions = '{}'", "x".repeat(1201)),
            "line 1: instructions: it is over the limit",
        ),
        (many, "line 302: this is over the limit of 50 tools"),
        ("#".repeat(300_000), "over the limit of 256 KiB"),
        (format!("a = {}", "[".repeat(50_000)), "line 1:"),
    ];
    let app = App::new();
    for (file, report) in cases {
        let mut session = app.session(&file);
        assert_contains!(
            session.opening()["instructions"].as_str().unwrap(),
            "rebase-mcp.toml was not loaded",
            report
        );
        session.call("list_roles", json!({})).ok();
    }
    let launch = app.launch(b"\n# caf\xe9");
    let (session, report) = (launch.session(), "line 2: it is not UTF-8");
    rebase_mcp_tests::wait_until("the warning", || session.stderr().contains(report));
    assert_contains!(launch.run(&["status"]).output(), report);
    assert_contains!(launch.run(&["tools"]).ok().stderr, report);
    assert_contains!(launch.run(&["call", "app_get_thing"]).stderr, report);
}
