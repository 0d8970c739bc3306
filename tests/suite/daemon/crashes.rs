//! The shim outlives the daemon, and the daemon outlives any shim.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Era, MockServer, Sandbox, assert_contains, json, wait_until};

use super::{
    assert_works, backend, daemons_started, patient, slow_writes, start_write, wait_for_sessions,
    writes_received,
};

#[test]
fn a_kill_during_a_write_costs_that_call_one_error_and_sends_nothing_twice() {
    for era in Era::BOTH {
        let ((mock, latch), sandbox) = (slow_writes(), Sandbox::new());
        let mut session = sandbox.launch().envs(mock.environment()).era(era).session();
        let id = start_write(&mut session, &mock);

        let killed = sandbox.kill_daemon();
        latch.open();
        assert_contains!(
            session.response(id)["error"]["message"],
            "outcome",
            "unknown"
        );

        assert_works(&mut session);
        assert_ne!(sandbox.daemon_pid(), Some(killed));
        session.close();
        assert_eq!(json!(session.take_unclaimed()), json!([]));
        assert_eq!(writes_received(&mock), 1);
    }
}

#[test]
fn a_kill_between_calls_costs_nothing() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let mut session = sandbox.session(mock.environment());
    for _ in 0..5 {
        sandbox.kill_daemon();
        assert_works(&mut session);
    }
    assert_eq!(mock.requests().len(), 5);
}

#[test]
fn a_session_keeps_what_it_knew_and_starts_no_daemon_until_it_needs_one() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let workspace = sandbox.workspace("shop");
    let launch = sandbox.launch().envs(mock.environment());
    let mut session = launch
        .client_name("some-editor")
        .roots(&[&workspace])
        .session();
    let tools = session.tools();

    sandbox.kill_daemon();
    session.notify("notifications/roots/list_changed", json!({}));
    // The shim answers this by itself, and only after it has dealt with the notification.
    session.send_line("?");
    session.response(json!(null));
    sandbox.run(&["status"]).exits(3);

    sandbox.run(&["start"]).ok();
    wait_for_sessions(&sandbox, 1);
    let row = sandbox.status()["sessions"][0].take();
    assert_contains!(row["client"], "some-editor");
    assert_eq!(row["workspace"], json!(workspace));
    assert_eq!(session.tools(), tools);
    assert_eq!(daemons_started(&sandbox), 2);
}

#[test]
fn the_shim_exits_when_its_input_closes_whether_idle_or_in_a_call() {
    let ((mock, _latch), sandbox) = (slow_writes(), Sandbox::new());
    let launch = patient(&sandbox, &mock);
    // This one starts the daemon, which must not keep its output open.
    assert!(launch.session().close().success());

    let mut busy = launch.session();
    start_write(&mut busy, &mock);
    assert!(busy.close().success());
    wait_for_sessions(&sandbox, 0);
    assert_eq!(daemons_started(&sandbox), 1);
    sandbox.kill_daemon();
}

#[test]
fn a_read_is_dropped_when_its_client_has_gone() {
    let mock = MockServer::answering(Response::hang());
    let sandbox = Sandbox::new();
    let mut session = patient(&sandbox, &mock).session();
    session.start_call("list_roles", json!({}));
    mock.wait_for_request("GET /api/admin/roles");
    drop(session);
    wait_until("the request to be dropped", || mock.open_connections() == 0);
}

#[cfg(unix)]
mod unix {
    use std::os::unix::process::CommandExt;

    use rebase_mcp_tests::http::Latch;
    use rebase_mcp_tests::process::{self, Signal};
    use rebase_mcp_tests::programs::binary;

    use super::*;

    #[test]
    fn the_shim_exits_when_its_parent_dies_though_its_input_stays_open() {
        let sandbox = Sandbox::new();
        let mut editor = sandbox.launch().command("/bin/sh");
        editor
            .args(["-c", r#"exec 3<&0; "$0" <&3 & wait"#])
            .arg(binary("rebase-mcp"));
        let mut session = sandbox.launch().session_over(editor);
        session.open();
        let shim = sandbox.status()["sessions"][0]["pid"].as_u64().unwrap() as u32;
        assert_ne!(shim, session.pid());

        process::kill(session.pid());
        process::wait_for_exit(shim);
    }

    #[test]
    fn ending_the_process_group_of_the_first_shim_spares_the_daemon() {
        let (mock, sandbox) = (backend(), Sandbox::new());
        let mut command = sandbox.launch().shim_command();
        command.process_group(0);
        let mut first = sandbox.launch().session_over(command);
        first.open();
        let mut second = sandbox.session(mock.environment());

        // SAFETY: killpg touches no memory, and the group is the one made above.
        assert_eq!(
            unsafe { libc::killpg(first.pid() as i32, libc::SIGKILL) },
            0
        );
        wait_for_sessions(&sandbox, 1);
        assert_works(&mut second);
        assert_eq!(daemons_started(&sandbox), 1);
    }

    #[test]
    fn a_frozen_client_holds_up_no_other_session() {
        let (mock, sandbox) = (backend(), Sandbox::new());
        let latch = Latch::default();
        let large = Response::json(200, json!("x".repeat(30_000)));
        mock.on("GET /api/admin/users", large.after(&latch));
        let mut frozen = sandbox.session(mock.environment());
        let ids: Vec<_> = (0..200)
            .map(|_| frozen.start_call("list_users", json!({})))
            .collect();
        wait_until("calls to be under way", || mock.requests().len() >= 10);
        process::signal(frozen.pid(), Signal::Stop);
        latch.open();

        assert_works(&mut sandbox.session(mock.environment()));
        process::signal(frozen.pid(), Signal::Continue);
        for id in ids {
            frozen.finish_call(id).ok();
        }
    }
}
