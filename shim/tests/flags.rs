//! The shim's flags. Having this test also makes `cargo test` build the binary for the main suite.

use std::process::Command;

fn printed(flags: &[&str]) -> String {
    let shim = env!("CARGO_BIN_EXE_rebase-mcp");
    let output = Command::new(shim).args(flags).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn edge_38_version_and_help_answer_and_exit() {
    for flags in [&["--version"][..], &["-v"], &["--help", "--version"]] {
        assert_eq!(printed(flags), concat!(env!("CARGO_PKG_VERSION"), "\n"));
    }
    for flag in ["--help", "-h"] {
        assert!(printed(&[flag]).contains("Usage: rebase-mcp"));
    }
}
