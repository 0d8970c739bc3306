//! A short run of the soak.

use std::process::Command;

#[test]
fn a_short_soak_breaks_no_invariant() {
    let mut soak = Command::new(env!("CARGO_BIN_EXE_soak"));
    let output = soak.args(["2500", "10", "1"]).output().unwrap();
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{printed}{errors}");
    rebase_mcp_tests::assert_contains!(
        printed,
        "killed",
        "restarted",
        "upgraded",
        "dropped",
        "dev servers"
    );
}
