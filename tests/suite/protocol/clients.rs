//! The official clients, writing to and reading from a real PocketBase through the shim.

use rebase_mcp_tests::programs::{binary, node, node_modules, repository};
use rebase_mcp_tests::{
    PATIENCE, PocketBase, Run, Sandbox, ToolResult, assert_contains, column, json,
};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::TokioChildProcess;

fn with_posts() -> PocketBase {
    let pocketbase = PocketBase::start();
    pocketbase.create_collection("posts", &[("title", "text")]);
    pocketbase
}

#[test]
fn the_typescript_client_works_in_both_eras() {
    let (pocketbase, sandbox) = (with_posts(), Sandbox::new());
    let script = repository().join("tests/suite/protocol/typescript_client.mjs");
    for (mode, revision) in [
        ("legacy", "2025-11-25"),
        ("auto", "2026-07-28"),
        ("2026-07-28", "2026-07-28"),
    ] {
        let mut command = sandbox
            .launch()
            .envs(pocketbase.environment())
            .command(node());
        command
            .args([&script, &node_modules(), &binary("rebase-mcp")])
            .arg(mode);
        let seen = Run::of(&mut command, b"").ok().json();
        let result = |step: &str| ToolResult::new(seen[step].clone());

        assert_eq!(seen["revision"], revision);
        assert_contains!(column(&seen["tools"], "name"), "pb_list_records");
        assert_eq!(
            result("listed").json()["items"],
            json!([result("created").json()])
        );
        assert_contains!(result("missing").failed(), "404");
    }
    assert_eq!(pocketbase.records("posts").len(), 3);
}

#[tokio::test]
async fn the_rust_client_works_in_both_eras() {
    let (pocketbase, sandbox) = (with_posts(), Sandbox::new());
    let modern = ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
    };
    for lifecycle in [ClientLifecycleMode::Initialize, modern] {
        let shim = sandbox
            .launch()
            .envs(pocketbase.environment())
            .shim_command();
        let transport = TokioChildProcess::new(tokio::process::Command::from(shim)).unwrap();
        let exchange = async {
            let client = ().serve_with_lifecycle(transport, lifecycle).await.unwrap();
            let tools = client.list_all_tools().await.unwrap();
            assert!(tools.iter().any(|tool| tool.name == "pb_create_record"));

            let arguments = json!({"collection": "posts", "data": {"title": "Salt"}});
            let call = CallToolRequestParams::new("pb_create_record")
                .with_arguments(serde_json::from_value(arguments).unwrap());
            let created = ToolResult::new(json!(client.call_tool(call).await.unwrap()));
            assert_eq!(pocketbase.records("posts").pop(), Some(created.json()));
            client.cancel().await.unwrap();
        };
        tokio::time::timeout(PATIENCE, exchange).await.unwrap();
    }
}
