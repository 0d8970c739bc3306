//! Shims and daemons of different releases. The older one is a copy with its version patched.

use std::fs;

use rebase_mcp_tests::programs::{VERSION, executable_name};
use rebase_mcp_tests::{Launch, MockServer, Sandbox, assert_contains, json, wait_until};

use super::{
    Foreground, assert_works, backend, daemons_started, log, slow_writes, start_write,
    writes_received,
};

fn older_version() -> String {
    let zeros = "0.0.0";
    match VERSION.len() - zeros.len() {
        0 => zeros.into(),
        extra => format!("0.0.{}", "1".repeat(extra + 1)),
    }
}

/// Ways to start the older and the current release, against one backend.
fn releases(sandbox: &Sandbox, mock: &MockServer) -> (Launch, Launch) {
    let current = sandbox.launch().envs(mock.environment());
    (
        current.binaries(sandbox.install_release(&older_version())),
        current,
    )
}

#[test]
fn a_newer_shim_takes_over_once_the_older_daemon_has_finished_its_write() {
    let ((mock, latch), sandbox) = (slow_writes(), Sandbox::new());
    let (older, current) = releases(&sandbox, &mock);
    let mut old_session = older.session();
    assert_eq!(
        old_session.opening()["serverInfo"]["version"],
        older_version()
    );
    let write = start_write(&mut old_session, &mock);

    let mut new_session = current.unopened_session();
    let ping = new_session.send("ping", json!({}));
    wait_until("the hand-over to begin", || {
        log(&sandbox).contains("handing over")
    });
    latch.open();
    old_session.finish_call(write).ok();
    assert_eq!(new_session.response(ping)["result"], json!({}));
    wait_until("the newer daemon", || daemons_started(&sandbox) == 2);

    new_session.open();
    assert_works(&mut old_session);
    assert_eq!(sandbox.status()["daemon"]["version"], VERSION);
    assert_eq!(writes_received(&mock), 1);
}

#[test]
fn alternating_releases_restart_once_and_never_downgrade() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let (older, current) = releases(&sandbox, &mock);
    let mut sessions = Vec::new();
    for launch in [&older, &current].repeat(4) {
        sessions.push(launch.session());
        sessions.iter_mut().for_each(assert_works);
    }
    assert_eq!(sandbox.status()["daemon"]["version"], VERSION);
    assert_eq!(daemons_started(&sandbox), 2, "{}", log(&sandbox));
}

#[test]
fn a_managed_daemon_keeps_serving_and_the_skew_is_reported() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let (older, current) = releases(&sandbox, &mock);
    let daemon = Foreground::start(&sandbox, &older, &["--managed"]);

    let mut session = current.session();
    assert_works(&mut session);
    session.wait_for_stderr(&older_version());
    let status = sandbox.status();
    assert_eq!(status["daemon"]["pid"], daemon.0.id());
    assert_contains!(status["warnings"], VERSION);
}

#[test]
fn a_newer_shim_with_no_newer_daemon_to_start_restarts_nothing() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let (older, current) = releases(&sandbox, &mock);
    older.run(&["start"]).ok();
    let mixed = sandbox.install_release(VERSION);
    let daemon = mixed.join(executable_name("rebase-mcpd"));
    fs::rename(older.daemon_command().get_program(), daemon).unwrap();

    let mut session = current.binaries(mixed).session();
    assert_works(&mut session);
    session.wait_for_stderr(&older_version());
    assert_eq!(daemons_started(&sandbox), 1);
}
