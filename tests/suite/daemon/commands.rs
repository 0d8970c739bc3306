//! `start`, `stop`, `restart`, `status`, `tools` and `call`.

use rebase_mcp_tests::programs::VERSION;
use rebase_mcp_tests::{
    Era, RebaseStandIn, Sandbox, ToolResult, assert_contains, assert_lacks, json, process,
    write_file,
};

#[test]
fn status_never_starts_a_daemon() {
    let sandbox = Sandbox::new();
    assert_contains!(
        sandbox.run(&["status"]).exits(3).output(),
        "No daemon is running"
    );
    let status = sandbox.run(&["status", "--json"]).exits(3).json();
    assert_eq!(
        (&status["daemon"], &status["sessions"]),
        (&json!(null), &json!([]))
    );
    assert!(!sandbox.state().exists());
}

#[test]
fn start_restart_and_stop_can_each_be_repeated() {
    let sandbox = Sandbox::new();
    sandbox.run(&["restart"]).ok();
    let first = sandbox.daemon_pid().unwrap();
    assert_contains!(sandbox.run(&["start"]).ok().output(), first);

    sandbox.run(&["restart"]).ok();
    let second = sandbox.daemon_pid().unwrap();
    assert_ne!(first, second);

    sandbox.run(&["stop"]).ok();
    sandbox.run(&["status"]).exits(3);
    sandbox.run(&["stop"]).ok();
    [first, second].into_iter().for_each(process::wait_for_exit);
}

#[test]
fn status_shows_each_sessions_client_workspace_and_project_and_no_secret() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    let workspace = sandbox.workspace("shop");
    let launch = sandbox.launch().envs(rebase.environment());
    let below = sandbox.directory("shop/backend/src");
    let legacy = launch.dir(below).client_name("first-editor").session();
    let mut modern = launch
        .era(Era::Modern)
        .client_name("second\u{1b}[2J-editor")
        .session();
    modern.tools();

    let status = sandbox.status();
    let row = &status["sessions"][0];
    assert_eq!(status["daemon"]["version"], VERSION);
    assert_eq!(
        (&row["pid"], &row["workspace"]),
        (&json!(legacy.pid()), &json!(workspace))
    );
    assert_eq!(row["project"], "default");
    assert!(status["projects"].is_array() && status["devServers"].is_array());

    let screen = launch.run(&["status"]).ok().stdout;
    assert_contains!(
        screen,
        status["daemon"]["pid"],
        "first-editor",
        "second",
        "shop",
        rebase.url()
    );
    assert_lacks!(
        format!("{screen}{status}"),
        RebaseStandIn::SERVICE_KEY,
        "\u{1b}"
    );
}

#[test]
fn call_and_tools_show_what_an_agent_would_get() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    let launch = sandbox.launch().envs(rebase.environment());
    assert_contains!(
        launch.run(&["tools"]).ok().stdout,
        "list_documents",
        "delete_user"
    );
    assert_lacks!(
        launch
            .env("REBASE_MCP_READ_ONLY", "1")
            .run(&["tools"])
            .ok()
            .stdout,
        "delete_user"
    );

    let book = r#"{"collection":"books","data":{"title":"Salt","price":1.10}}"#;
    let created = launch.run(&["call", "create_document", book]).ok();
    assert_contains!(created.stdout, "<<<UNTRUSTED_DATA", "\"price\":1.10");

    let piped = launch.stdin("\u{feff}{\"collection\": \"books\"}\r\n");
    let counted = piped.run(&["call", "count_documents", "-", "--json"]).ok();
    assert_eq!(ToolResult::new(counted.json()).json()["count"], 1);
}

#[test]
fn call_exits_1_with_the_reason() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    let launch = sandbox.launch().envs(rebase.environment());
    for (tool, arguments, reason) in [
        ("get_document", r#"{"collection":"books","id":9}"#, "404"),
        ("get_document", "{collection:books}", "JSON object"),
        ("get_document", "[]", "JSON object"),
        ("get_documnet", "{}", "get_documnet"),
    ] {
        assert_contains!(
            launch.run(&["call", tool, arguments]).exits(1).output(),
            reason
        );
    }
    let capped = launch
        .env("REBASE_MCP_MAX_RESULT", "lots")
        .run(&["call", "list_roles"]);
    assert_contains!(capped.exits(1).output(), "REBASE_MCP_MAX_RESULT");
}

#[test]
fn an_empty_token_command_registers_nothing() {
    let sandbox = Sandbox::new();
    let add = ["project", "add", "staging", "--url", "http://shop.invalid"];
    let refused = sandbox.run(&[&add[..], &["--token-command", ""]].concat());
    assert_contains!(refused.exits(2).stderr, "--token-command");
    assert_contains!(sandbox.run(&["project", "list"]).ok().stdout, "No projects");
}

#[test]
fn a_token_command_that_prints_more_than_a_token_sends_nothing() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    let (url, command) = (rebase.url(), "--token-command=echo made-up and notes");
    sandbox
        .run(&["project", "add", "shop", "--url", &url, command])
        .ok();
    let refused = sandbox
        .run(&["call", "list_roles", r#"{"project":"shop"}"#])
        .exits(1);
    assert_contains!(refused.stdout, "more than one word", "Nothing was sent");
    assert_lacks!(refused.stdout, "made-up");
    assert!(rebase.requests().is_empty());
}

#[test]
fn importing_a_file_with_no_projects_says_so() {
    let sandbox = Sandbox::new();
    write_file(
        sandbox.home().join(".rebase/projects.json"),
        r#"{"projects": {}}"#,
    );
    assert_contains!(
        sandbox.run(&["project", "import"]).ok().stdout,
        "lists no projects"
    );
}
