//! The daemon's flags. Having this test also makes `cargo test` build the binary for the main suite.

use std::process::{Command, Output};

fn run(argument: &str) -> Output {
    let daemon = env!("CARGO_BIN_EXE_rebase-mcpd");
    Command::new(daemon).arg(argument).output().unwrap()
}

#[test]
fn version_help_and_a_mistyped_command_answer_and_exit() {
    let version = concat!("rebase-mcpd ", env!("CARGO_PKG_VERSION"), "\n");
    assert_eq!(run("--version").stdout, version.as_bytes());
    assert!(String::from_utf8_lossy(&run("--help").stdout).contains("Usage: rebase-mcpd"));

    let mistyped = run("statsu");
    assert_eq!(mistyped.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&mistyped.stderr).contains("'status'"));
}
