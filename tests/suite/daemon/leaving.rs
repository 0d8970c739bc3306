//! A daemon that leaves on purpose finishes its calls first, and its sessions go on with the next.

use std::thread;

use rebase_mcp_tests::{Sandbox, assert_contains, json, wait_until};

use super::{
    Foreground, assert_works, backend, daemons_started, log, slow_writes, start_write,
    writes_received,
};

#[test]
fn an_idle_daemon_leaves_and_one_with_a_session_stays() {
    let (mock, used, unused) = (backend(), Sandbox::new(), Sandbox::new());
    let mut session = used.launch().envs(mock.environment()).unopened_session();
    let mut held = Foreground::start(&used, &used.launch(), &["--idle-exit", "2s"]);
    session.open();

    // This one starts later and waits longer, so its exit shows that the first one's time is up.
    let mut idle = Foreground::start(&unused, &unused.launch(), &["--idle-exit", "3s"]);
    assert_eq!(idle.exit_code(), Some(0));
    assert_contains!(log(&unused), "idle");
    assert_works(&mut session);
    assert_eq!(daemons_started(&used), 1);

    drop(session);
    assert_eq!(held.exit_code(), Some(0));
}

#[test]
fn a_restart_lets_a_write_finish_and_the_session_go_on() {
    let ((mock, latch), sandbox) = (slow_writes(), Sandbox::new());
    let mut session = sandbox.session(mock.environment());
    let write = start_write(&mut session, &mock);

    thread::scope(|scope| {
        scope.spawn(|| sandbox.run(&["restart"]).ok());
        wait_until("the daemon to start leaving", || {
            log(&sandbox).contains("Leaving")
        });
        let read = session.start_call("list_roles", json!({}));
        latch.open();
        assert_eq!(session.finish_call(write).json(), json!({"id": 1}));
        session.finish_call(read).ok();
    });
    assert_works(&mut session);
    assert_eq!((daemons_started(&sandbox), writes_received(&mock)), (2, 1));
}

#[test]
fn restarts_under_steady_traffic_lose_no_call_and_repeat_none() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let mut session = sandbox.session(mock.environment());
    let mut sent = 0;
    thread::scope(|scope| {
        let restarts = scope.spawn(|| (0..5).for_each(|_| drop(sandbox.run(&["restart"]).ok())));
        while !restarts.is_finished() {
            session
                .call(
                    "create_document",
                    json!({"collection": "books", "data": {}}),
                )
                .ok();
            sent += 1;
        }
    });
    assert_eq!(
        (daemons_started(&sandbox), writes_received(&mock)),
        (6, sent)
    );
}

#[cfg(unix)]
mod unix {
    use std::fs;

    use rebase_mcp_tests::process::{self, Signal};

    use super::*;
    use crate::daemon::patient;

    #[test]
    fn a_signal_lets_a_write_finish_and_removes_the_socket() {
        for signal in [Signal::Term, Signal::Interrupt, Signal::Hangup] {
            let ((mock, latch), sandbox) = (slow_writes(), Sandbox::new());
            let mut daemon = Foreground::start(&sandbox, &sandbox.launch(), &[]);
            let mut session = sandbox.session(mock.environment());
            let write = start_write(&mut session, &mock);

            process::signal(daemon.0.id(), signal);
            wait_until("the daemon to start leaving", || {
                log(&sandbox).contains("Leaving")
            });
            latch.open();
            session.finish_call(write).ok();
            assert_eq!(daemon.exit_code(), Some(0));
            assert!(!sandbox.state().join("daemon.sock").exists());
            assert_works(&mut session);
        }
    }

    #[test]
    fn a_second_signal_does_not_wait_for_calls() {
        let ((mock, _latch), sandbox) = (slow_writes(), Sandbox::new());
        let mut daemon = Foreground::start(&sandbox, &sandbox.launch(), &[]);
        let mut session = patient(&sandbox, &mock).session();
        let write = start_write(&mut session, &mock);

        process::signal(daemon.0.id(), Signal::Interrupt);
        wait_until("the daemon to start leaving", || {
            log(&sandbox).contains("Leaving")
        });
        process::signal(daemon.0.id(), Signal::Interrupt);
        assert!(daemon.exit_code().is_some());
        assert_contains!(session.response(write)["error"]["message"], "unknown");
    }

    #[test]
    fn deleting_the_socket_or_the_whole_state_directory_leaves_one_daemon_in_the_end() {
        let (mock, sandbox) = (backend(), Sandbox::new());
        let mut old = sandbox.session(mock.environment());
        for deletes_everything in [false, true] {
            let stranded = sandbox.daemon_pid().unwrap();
            match deletes_everything {
                true => fs::remove_dir_all(sandbox.state()).unwrap(),
                false => fs::remove_file(sandbox.state().join("daemon.sock")).unwrap(),
            }
            let mut new = sandbox.session(mock.environment());
            process::wait_for_exit(stranded);

            assert_works(&mut new);
            assert_works(&mut old);
            assert_eq!(sandbox.status()["sessions"].as_array().unwrap().len(), 2);
        }
    }
}
