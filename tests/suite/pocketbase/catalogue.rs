//! Holds the 44 declarations to PocketOne's table, and their listing to the account.

use std::collections::BTreeSet;

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{MockServer, PocketBase, Sandbox, Session, Value, assert_contains, json};

use super::{INES, app_user, text};

/// Where PocketOne's class understates what a tool can do.
const STRICTER: [(&str, &str); 5] = [
    ("pb_run_batch", "destructive"),
    ("pb_update_collection", "destructive"),
    ("pb_import_collections", "destructive"),
    ("pb_test_s3", "write"),
    ("pb_download_backup", "write"),
];
/// These take an optional `confirm` of ours.
const MAY_DROP_DATA: [&str; 2] = ["pb_update_collection", "pb_import_collections"];

fn table() -> Vec<Value> {
    serde_json::from_str(include_str!("tools.json")).unwrap()
}

fn names(keep: impl Fn(&Value) -> bool) -> Vec<String> {
    table()
        .iter()
        .filter(|row| keep(row))
        .map(|row| text(&row["name"]).into())
        .collect()
}

fn listed(session: &mut Session) -> Vec<String> {
    session
        .tool_names()
        .into_iter()
        .filter(|name| name.starts_with("pb_"))
        .collect()
}

fn class(row: &Value) -> &str {
    STRICTER
        .iter()
        .find(|it| row["name"] == it.0)
        .map_or(text(&row["class"]), |it| it.1)
}

/// A value for each argument.
fn arguments(row: &Value, tools: &[Value]) -> Value {
    let tool = tools
        .iter()
        .find(|tool| tool["name"] == row["name"])
        .unwrap();
    let sample = |(name, declared): (&String, &Value)| {
        let value = match (name.as_str(), text(&declared["type"])) {
            ("file", _) => super::file("a.zip", "zip"),
            (_, "string") => tool["inputSchema"]["properties"][name]["enum"]
                .get(0)
                .cloned()
                .unwrap_or(json!("x")),
            (_, "integer") => json!(7),
            (_, "boolean") => json!(false),
            (_, "array") => json!([]),
            _ => json!({"given": 1}),
        };
        (name.clone(), value)
    };
    row["arguments"]
        .as_object()
        .unwrap()
        .iter()
        .map(sample)
        .collect()
}

#[test]
fn names_arguments_classes_and_groups_are_those_of_the_table() {
    let (sandbox, mock) = (Sandbox::new(), MockServer::start());
    let launch = sandbox.launch().env("POCKETBASE_URL", mock.url());
    let mut session = launch.session();
    assert_eq!(listed(&mut session), names(|_| true));
    assert_eq!(table().len(), 44);
    let tools = session.tools();
    for row in table() {
        let tool = tools
            .iter()
            .find(|tool| tool["name"] == row["name"])
            .unwrap();
        let (schema, hints) = (&tool["inputSchema"], &tool["annotations"]);
        let mut properties = schema["properties"].as_object().unwrap().clone();
        properties.remove("project").unwrap();
        if MAY_DROP_DATA.contains(&text(&row["name"])) {
            properties.remove("confirm").unwrap();
        }
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        let ours = properties
            .iter()
            .map(|(name, it)| (name, text(&it["type"]), required.contains(&json!(name))));
        let theirs = row["arguments"].as_object().unwrap().iter();
        let theirs = theirs.map(|(name, it)| (name, text(&it["type"]), it["required"] == true));
        assert_eq!(
            BTreeSet::from_iter(ours),
            BTreeSet::from_iter(theirs),
            "{row}"
        );
        assert_eq!(
            hints["readOnlyHint"] == true,
            class(&row) == "read",
            "{row}"
        );
        assert_eq!(
            hints["destructiveHint"] == true,
            class(&row) == "destructive",
            "{row}"
        );
    }
    let groups = BTreeSet::from_iter(table().iter().map(|row| text(&row["group"]).to_owned()));
    assert_eq!(groups.len(), 10);
    for group in groups {
        let mut session = launch.env("REBASE_MCP_TOOLS", &group).session();
        assert_eq!(listed(&mut session), names(|row| row["group"] == group));
    }
    let mut reader = launch.env("REBASE_MCP_READ_ONLY", "1").session();
    assert_eq!(listed(&mut reader), names(|row| class(row) == "read"));
}

#[test]
fn each_argument_goes_where_the_table_says() {
    let mock = MockServer::answering(Response::json(
        200,
        json!({"token": "t", "items": [], "totalPages": 0}),
    ));
    let mut session = Session::isolated(vec![("POCKETBASE_URL", mock.url())]);
    let tools = session.tools();
    for row in table() {
        let given = arguments(&row, &tools);
        session.call(text(&row["name"]), given.clone()).ok();
        let sent = mock.last_request();
        assert_eq!(sent.header("x-mcp-tool"), row["name"].as_str());
        let mut path = text(&row["path"]).to_owned();
        for (name, declared) in row["arguments"].as_object().unwrap() {
            let (value, body) = (&given[name], String::from_utf8_lossy(&sent.body));
            match text(&declared["in"]) {
                "path" => path = path.replace(&format!("{{{name}}}"), text(value)),
                "query" => assert_eq!(
                    sent.parameter(name),
                    Some(value.to_string().trim_matches('"'))
                ),
                "body" => assert_eq!(&sent.json()[name], value),
                "body_root" => assert_eq!(&sent.json(), value),
                "multipart" => assert_contains!(body, "name=\"file\"; filename=\"a.zip\""),
                _ => assert!(
                    sent.parameter(name).is_none() && !body.contains(name),
                    "{row}"
                ),
            }
        }
        assert_eq!(sent.route(), format!("{} {path}", text(&row["method"])));
    }
}

#[test]
fn only_reads_reach_a_remote_server() {
    let proxy = MockServer::answering(Response::json(200, json!({})));
    let remote = vec![("POCKETBASE_URL", "http://pocketbase.invalid".to_owned())];
    let mut session = Session::isolated([remote, proxy.proxy_environment()].concat());
    let tools = session.tools();
    for row in table() {
        let result = session.call(text(&row["name"]), arguments(&row, &tools));
        let is_read = class(&row) == "read";
        assert_eq!(
            result.text().contains("Refusing to run"),
            !is_read,
            "{result}"
        );
        assert_eq!(proxy.take_requests().len(), usize::from(is_read), "{row}");
    }
}

#[test]
fn no_path_argument_changes_the_route() {
    let mock = MockServer::answering(Response::json(200, json!({"token": "t"})));
    let mut session = Session::isolated(vec![("POCKETBASE_URL", mock.url())]);
    let (tools, table) = (session.tools(), table());
    let route = |row: &Value| format!("{} {}", text(&row["method"]), text(&row["path"]));
    let words = [
        "stats",
        "import",
        "meta",
        "upload",
        "meta/scaffolds",
        "x/truncate",
        "x\\y",
        "..",
        ".",
        "",
        "x?y",
        "x#y",
    ];
    for row in &table {
        let in_path = row["arguments"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|it| it.1["in"] == "path");
        for (name, word) in in_path.flat_map(|(name, _)| words.map(|word| (name, word))) {
            let mut given = arguments(row, &tools);
            given[name] = json!(word);
            if given.get("confirm").is_some() {
                given["confirm"] = json!(word);
            }
            let result = session.call(text(&row["name"]), given);
            let Some(sent) = mock.take_requests().pop() else {
                result.failed();
                continue;
            };
            let depth = |path: &str| path.split('/').count();
            assert_eq!(
                depth(&sent.segments().join("/")) + 1,
                depth(text(&row["path"])),
                "{result}"
            );
            assert!(
                table.iter().all(|other| route(other) != sent.route()),
                "{}",
                sent.route()
            );
        }
    }
}

#[test]
fn an_app_user_is_not_offered_the_superuser_tools_wherever_the_token_is() {
    let (pocketbase, sandbox) = (PocketBase::start(), Sandbox::new());
    let (_, token) = app_user(&pocketbase, INES);
    let ordinary = names(|row| row["who"] != "superuser");
    assert_eq!(ordinary.len(), 16);
    let url = pocketbase.url();
    let add = [
        "project",
        "add",
        "app",
        "--kind",
        "pocketbase",
        "--url",
        &url,
    ];
    let pinned = sandbox.launch().env("REBASE_MCP_PROJECT", "app");
    for (token, expected) in [(&*token, ordinary), (pocketbase.token(), names(|_| true))] {
        assert_eq!(
            listed(&mut sandbox.session(pocketbase.environment_as(token))),
            expected
        );
        sandbox
            .run(&[&add[..], &["--token-env", "APP_TOKEN"]].concat())
            .ok();
        assert_eq!(
            listed(&mut pinned.env("APP_TOKEN", token).session()),
            expected
        );
        sandbox
            .launch()
            .stdin(token)
            .run(&[&add[..], &["--token"]].concat())
            .ok();
        // With the daemon goes the only copy of the token.
        sandbox.run(&["stop"]).ok();
        assert_eq!(listed(&mut pinned.session()), expected);
    }
    let mut session = sandbox.session(pocketbase.environment_as(&token));
    assert_contains!(session.call("pb_get_settings", json!({})).failed(), "403");
}
