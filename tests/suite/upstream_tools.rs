//! Holds our tools to the table of `@rebasepro/mcp`'s: names, arguments, commands and gate classes.

use rebase_mcp_tests::*;
use serde_json::Map;

fn table() -> Value {
    serde_json::from_str(include_str!("rebase-tools.json")).unwrap()
}

fn entries(list: &Value) -> Vec<Value> {
    list.as_array().unwrap().clone()
}

/// The 42, and the one later tool that is not about Rebase Cloud.
fn upstream() -> Vec<Value> {
    let mut tools = entries(&table()["tools"]);
    assert_eq!(tools.len(), 42);
    let added = entries(&table()["later"]["added"]).into_iter();
    tools.extend(added.filter(|tool| tool["name"] == "rebase_db_branch_diff"));
    tools
}

fn name(tool: &Value) -> &str {
    tool["name"].as_str().unwrap()
}

fn arguments(tool: &Value) -> &Map<String, Value> {
    tool["arguments"].as_object().unwrap()
}

/// A value for each required argument.
fn sample_arguments(tool: &Value) -> Value {
    let required = arguments(tool)
        .iter()
        .filter(|(_, argument)| argument["required"] == true);
    let sample = |(name, argument): (&String, &Value)| {
        let value = match argument["type"].as_str().unwrap() {
            "object" => json!({"title": "x"}),
            "boolean" => json!(true),
            _ if name == "email" => json!("ann@example.test"),
            _ => json!("x"),
        };
        (name.clone(), value)
    };
    Value::Object(required.map(sample).collect())
}

#[track_caller]
fn assert_listed(listed: &[Value], tool: &Value) {
    let name = name(tool);
    let ours = listed.iter().find(|ours| ours["name"] == name);
    let schema = &ours.unwrap_or_else(|| panic!("{name} is not listed"))["inputSchema"];
    for (argument, theirs) in arguments(tool) {
        let ours = &schema["properties"][argument];
        assert_eq!(ours["type"], theirs["type"], "{name}.{argument}");
        assert_eq!(ours["items"]["type"], theirs["items"], "{name}.{argument}");
        assert_eq!(ours["enum"], theirs["enum"], "{name}.{argument}");
    }
    let required = arguments(tool)
        .iter()
        .filter(|(_, argument)| argument["required"] == true);
    let required: Vec<Value> = required.map(|(name, _)| json!(name)).collect();
    assert_eq!(
        schema["required"].as_array().unwrap_or(&vec![]),
        &required,
        "{name}"
    );
    if tool["gate"] != "local" {
        assert_eq!(
            ours.unwrap()["annotations"]["readOnlyHint"],
            tool["gate"] == "read",
            "{name}"
        );
    }
}

fn listing(version: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let project = sandbox.workspace("app");
    let manifest = json!({"version": version}).to_string();
    write_file(
        project.join("node_modules/@rebasepro/cli/package.json"),
        manifest,
    );
    let listed = sandbox.launch().dir(project).session().tools();
    let size = json!({"tools": listed}).to_string().len();
    assert!(size <= 22_000, "the list for {version} has {size} bytes");
    listed
}

#[test]
fn every_tool_is_listed_with_its_arguments_within_22000_bytes() {
    let listed = listing("0.25.0");
    upstream()
        .iter()
        .for_each(|tool| assert_listed(&listed, tool));
}

#[test]
fn from_0_31_the_renamed_tools_replace_the_old_ones() {
    let listed = listing("0.31.0");
    let later = &table()["later"];
    for tool in entries(&later["renamed"]) {
        assert_listed(&listed, &tool);
        assert!(listed.iter().all(|ours| ours["name"] != tool["replaces"]));
    }
    let plan = &later["changedArguments"][1];
    assert_listed(
        &listed,
        &json!({"name": plan["name"], "arguments": plan["add"], "gate": "read"}),
    );
}

#[test]
fn each_cli_tool_runs_upstreams_command() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    for tool in upstream().iter().filter(|tool| tool["argv"].is_array()) {
        assert!(
            session
                .call(name(tool), sample_arguments(tool))
                .ok()
                .is_fenced()
        );
        let command = project.commands().pop().unwrap();
        let words: Vec<_> = command.split(' ').take_while(|&word| word != "x").collect();
        assert_eq!(json!(words), tool["argv"]);
    }
    assert_eq!(project.commands().len(), 13);
}

/// Calls every tool, and returns the names of those that were refused with these words.
fn refused(launch: &Launch, words: &str) -> Vec<String> {
    let mut tools = upstream();
    tools.extend(entries(&table()["later"]["renamed"]));
    let mut session = launch.session();
    tools.retain(|tool| {
        let result = session.call(name(tool), sample_arguments(tool));
        let is_refused = result.text().contains("Refusing to run");
        if is_refused {
            let opening = format!("Error: Refusing to run \"{}\": {words}", name(tool));
            assert_contains!(
                result.failed(),
                opening,
                "REBASE_MCP_ALLOW_REMOTE_WRITES=true"
            );
        }
        is_refused
    });
    tools.iter().map(|tool| name(tool).to_owned()).collect()
}

fn gated_on(gate: &str) -> Vec<String> {
    let tools = upstream()
        .into_iter()
        .chain(entries(&table()["later"]["renamed"]));
    let gated = tools.filter(|tool| tool["gate"] == gate);
    gated.map(|tool| name(&tool).to_owned()).collect()
}

#[test]
fn edge_02_exactly_the_writes_are_refused_on_a_remote_url_and_an_unknown_tool_does_nothing() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let proxy = MockServer::answering(http::Response::json(200, json!({})));
    let launch = project.launch.envs(proxy.proxy_environment());
    let launch = launch.env("REBASE_BASE_URL", "http://app.invalid");
    let words = "project \"default\" points at http://app.invalid, which is not local.";
    assert_eq!(refused(&launch, words), gated_on("base_url"));
    let mut writes = proxy
        .take_requests()
        .into_iter()
        .filter(|request| request.method != "GET");
    assert!(writes.all(|request| request.route().ends_with("/api/admin/schema/plan")));

    let response = launch
        .session()
        .request("tools/call", json!({"name": "drop_everything"}));
    assert_contains!(response, "Unknown tool");
    assert!(proxy.requests().is_empty());
}

#[test]
fn exactly_the_database_tools_and_the_dev_servers_start_are_refused_on_a_remote_database() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.use_database(RebaseProject::REMOTE_DATABASE);
    let words = "DATABASE_URL for project \"default\" points at postgres://db.invalid:5432/app";
    let mut expected = gated_on("database_url");
    expected.push("rebase_dev_start".into());
    assert_eq!(refused(&project.launch, words), expected);
}
