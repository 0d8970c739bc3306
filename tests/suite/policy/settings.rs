//! The variables that limit or free one session.

use rebase_mcp_tests::{Sandbox, assert_contains, json, write_file};

use super::Staging;
use crate::projects::scene::{Calls, backend, changes};

#[test]
fn read_only_hides_every_change_and_a_value_that_is_not_a_no_counts() {
    let sandbox = Sandbox::new();
    let server = backend();
    let launch = sandbox.launch().envs(server.environment());
    for value in ["true", "1", "ture"] {
        let mut session = launch.env("REBASE_MCP_READ_ONLY", value).session();
        for tool in session.tools() {
            let is_read = tool["annotations"]["readOnlyHint"] == true;
            assert!(is_read || tool["name"] == "rebase_project_switch", "{tool}");
        }
        session.read(None).ok();
        assert_contains!(session.write(None).failed(), "REBASE_MCP_READ_ONLY");
    }
    launch
        .env("REBASE_MCP_READ_ONLY", "False")
        .session()
        .write(None)
        .ok();
    assert_eq!(changes(&server), 1);
}

#[test]
fn a_selection_of_tools_hides_and_refuses_the_rest_under_both_their_names() {
    let sandbox = Sandbox::new();
    let server = backend();
    let launch = sandbox.launch().envs(server.environment());
    let mut session = launch
        .env("REBASE_MCP_TOOLS", "Cron, query_table")
        .session();
    let names = session.tool_names();
    assert!(names.contains(&"cron_list_jobs".into()));
    let others = names.iter().filter(|name| !name.starts_with("cron_"));
    let others = others.filter(|name| *name != "rebase_job_wait");
    assert_eq!(Vec::from_iter(others), ["list_documents"]);
    for tool in ["delete_document", "delete_row", "get_document"] {
        let refusal = session.call(tool, json!({"collection": "books", "id": 1}));
        assert_contains!(refusal.failed(), "REBASE_MCP_TOOLS");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_misspelt_group_is_an_error_that_lists_the_real_ones() {
    let sandbox = Sandbox::new();
    let launch = sandbox.launch().env("REBASE_MCP_TOOLS", "cron,storge");
    let from_command = launch.run(&["tools"]).exits(1).stderr;
    let from_editor = launch.unopened_session().request("initialize", json!({}));
    for error in [from_command, from_editor["error"].to_string()] {
        assert_contains!(error, "storge", "storage", "cron", "project_registry");
    }
}

#[test]
fn weak_spot_7_only_the_sessions_own_environment_lifts_the_gate() {
    let scene = Staging::new();
    let env_file = scene.sandbox.home().join("shop/.env");
    write_file(env_file, "REBASE_MCP_ALLOW_REMOTE_WRITES=true");
    let free = scene.launch.env("REBASE_MCP_ALLOW_REMOTE_WRITES", "YES");
    free.run(&["restart"]).ok();
    free.session().write(None).ok();
    scene.launch.session().write(None).failed();
    let unsure = scene.launch.env("REBASE_MCP_ALLOW_REMOTE_WRITES", "on");
    unsure.session().write(None).failed();
    assert_eq!(changes(&scene.proxy), 1);
}
