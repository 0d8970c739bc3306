//! The whole catalogue, held to the narrowest schema subset and limits that any known client has.

use std::collections::HashSet;

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Era, MockServer, Sandbox, Session, Value, assert_contains, json};
use regex::Regex;

/// No `$ref`, no combinators, and nothing else that some client rejects or strips the meaning from.
const KEYWORDS: [&str; 7] = [
    "type",
    "description",
    "properties",
    "required",
    "items",
    "enum",
    "additionalProperties",
];

fn every_tool() -> Vec<Value> {
    let tools = Session::isolated(vec![("REBASE_MCP_TOOLS", "all".into())]).tools();
    assert!(tools.len() > 42);
    tools
}

fn lint(schema: &Value, place: &str) {
    for keyword in schema.as_object().unwrap().keys() {
        assert!(
            KEYWORDS.contains(&keyword.as_str()),
            "{place} uses {keyword}"
        );
    }
    if let Some(choices) = schema["enum"].as_array() {
        assert!(
            schema["type"] == "string" && choices.iter().all(Value::is_string),
            "{place}"
        );
    }
    match schema["type"].as_str() {
        Some("string" | "number" | "integer" | "boolean") => {}
        Some("array") => {
            assert!(schema["items"].is_object(), "{place} has no items");
            lint(&schema["items"], &format!("{place}[]"));
        }
        Some("object") => {
            let properties = schema["properties"].as_object();
            let properties = properties.unwrap_or_else(|| panic!("{place} has no properties"));
            for name in schema["required"].as_array().into_iter().flatten() {
                assert!(
                    properties.contains_key(name.as_str().unwrap()),
                    "{place} lacks {name}"
                );
            }
            for (name, property) in properties {
                lint(property, &format!("{place}.{name}"));
            }
        }
        _ => panic!("{place} does not have one plain type"),
    }
}

#[test]
fn every_schema_is_in_the_subset_that_all_clients_accept() {
    for tool in every_tool() {
        assert_eq!(tool["inputSchema"]["type"], "object");
        assert_eq!(tool.get("outputSchema"), None);
        lint(&tool["inputSchema"], tool["name"].as_str().unwrap());
    }
}

#[test]
fn names_are_distinct_and_short_and_every_tool_is_described() {
    // Cursor allows 60 characters for the name with its prefix, `mcp__rebase__` at the longest.
    let plain = Regex::new("^[a-z][a-z0-9_]{0,46}$").unwrap();
    let mut seen = HashSet::new();
    for tool in every_tool() {
        let name = tool["name"].as_str().unwrap();
        assert!(
            plain.is_match(name) && seen.insert(name.to_owned()),
            "{name}"
        );
        assert!(
            (1..2000).contains(&tool["description"].as_str().unwrap().len()),
            "{name}"
        );
    }
}

#[test]
fn annotations_tell_reads_from_writes_and_name_what_destroys() {
    let reads = Regex::new("(^|_)(list|get|count|describe)(_|$)").unwrap();
    let writes =
        Regex::new("(^|_)(create|update|delete|reset|trigger|toggle|invoke)(_|$)").unwrap();
    for tool in every_tool() {
        let (name, hints) = (tool["name"].as_str().unwrap(), &tool["annotations"]);
        let is_read_only = hints["readOnlyHint"].as_bool().expect(name);
        assert!(
            is_read_only || hints["destructiveHint"].is_boolean(),
            "{name}"
        );
        assert!(is_read_only || !reads.is_match(name), "{name}");
        assert!(!is_read_only || !writes.is_match(name), "{name}");
        assert!(
            hints["destructiveHint"] == true || !name.contains("delete"),
            "{name}"
        );
    }
}

#[test]
fn the_list_suits_the_backend_and_needs_no_answer_from_it() {
    let (mock, sandbox) = (MockServer::answering(Response::hang()), Sandbox::new());
    let rebase = sandbox.session(mock.environment()).tool_names();
    assert!(rebase.contains(&"list_documents".into()));
    assert!(
        !rebase.iter().any(|name| name.starts_with("pb_")),
        "{rebase:?}"
    );

    let pocketbase = sandbox
        .session(vec![("POCKETBASE_URL", mock.url())])
        .tool_names();
    assert!(pocketbase.contains(&"pb_list_records".into()));
    assert!(
        !pocketbase.contains(&"list_documents".into()),
        "{pocketbase:?}"
    );
    assert!(mock.requests().is_empty());
}

#[test]
fn the_list_is_the_same_in_both_eras_and_on_the_command_line() {
    let sandbox = Sandbox::new();
    let printed = sandbox.run(&["tools", "--json"]).ok().json();
    for era in Era::BOTH {
        assert_eq!(json!(sandbox.launch().era(era).session().tools()), printed);
    }
}

#[test]
fn a_selection_keeps_the_list_under_forty_and_refuses_the_rest() {
    let (mock, sandbox) = (MockServer::start(), Sandbox::new());
    let launch = sandbox.launch().envs(mock.environment());
    let mut session = launch
        .env("REBASE_MCP_TOOLS", "documents, list_roles")
        .session();
    let names = session.tool_names();
    assert!(names.len() <= 40);
    assert_contains!(json!(names), "list_documents", "list_roles");
    assert_contains!(
        session.call("list_users", json!({})).failed(),
        "REBASE_MCP_TOOLS"
    );
    assert!(mock.requests().is_empty());

    let mut misspelt = launch
        .env("REBASE_MCP_TOOLS", "documnets")
        .unopened_session();
    assert_contains!(
        misspelt.request("ping", json!({}))["error"]["message"],
        "documnets",
        "documents"
    );
}
