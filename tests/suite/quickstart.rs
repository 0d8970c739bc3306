//! The README's first command, on the binaries that are already built.

use std::fs;

use rebase_mcp_tests::programs::{binaries, binary, repository, tools};
use rebase_mcp_tests::{Run, Sandbox, Value, assert_contains};

#[test]
fn the_quick_start_shows_real_calls_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    // Left over in a user's shell, this must not reach the demo.
    let launch = sandbox.launch().env("REBASE_MCP_READ_ONLY", "1");
    let mut script = launch
        .env("REBASE_TEST_TOOLS", tools())
        .command(repository().join("packaging/quickstart"));
    let printed = Run::of(script.arg(binaries()), b"").ok().stdout;

    assert_contains!(
        printed,
        r#""title":"The Long Shore""#,
        r#""id":""#,
        "Unknown argument \"filtre\"",
        "~/bookshop",
    );
    let line = printed.lines().find(|line| line.contains("mcpServers"));
    let config: Value = serde_json::from_str(line.unwrap()).unwrap();
    assert_eq!(
        config["mcpServers"]["rebase"]["command"].as_str(),
        binary("rebase-mcp").to_str()
    );
    assert!(!sandbox.state().exists());
    assert_eq!(fs::read_dir(sandbox.root().join("tmp")).unwrap().count(), 0);
}
