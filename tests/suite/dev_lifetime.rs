//! What a dev server outlives, and what ends it.

use rebase_mcp_tests::rebase_project::is_listening;
use rebase_mcp_tests::*;

fn keeper(sandbox: &Sandbox) -> u32 {
    let pid = sandbox.status()["devServers"][0]["keeperPid"].as_u64();
    pid.expect("no keeper is listed") as u32
}

/// A daemon in the foreground with these options, and a way to wait for it.
fn run_daemon(sandbox: &Sandbox, options: &[&str]) -> std::process::Child {
    let mut command = sandbox.launch().daemon_command();
    let daemon = command
        .arg("run")
        .args(options)
        .stderr(std::process::Stdio::null());
    let daemon = daemon.spawn().unwrap();
    wait_for("the daemon", || sandbox.daemon_pid());
    daemon
}

#[test]
fn a_hundred_rounds_of_start_daemon_kill_and_stop_leave_no_process_and_no_port() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    for round in 0..100 {
        project.launch.run(&["call", "rebase_dev_start"]).ok();
        let keeper = keeper(&sandbox);
        let ports = ["backend", "frontend"].map(|role| project.wait_for(role, 1).port.unwrap());
        sandbox.kill_daemon();
        assert_eq!(ports.map(is_listening), [true, true], "round {round}");

        let stopped = project.launch.run(&["call", "rebase_dev_stop"]).ok();
        assert_contains!(stopped.stdout, "Dev server stopped.");
        assert_eq!(ports.map(is_listening), [false, false], "round {round}");
        project.assert_nothing_is_left();
        process::wait_for_exit(keeper);
    }
}

#[test]
fn a_server_and_its_log_outlive_their_session_a_crash_and_a_restart_but_not_stop() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut first = project.session();
    first.call("rebase_dev_start", json!({})).ok();
    first.close();
    sandbox.kill_daemon();
    let port = project.wait_for("backend", 1).port.unwrap();
    http::fetch(
        "GET",
        &format!("http://127.0.0.1:{port}/meanwhile"),
        &[],
        b"",
    )
    .unwrap();

    let mut second = project.session();
    wait_until("the line from when no daemon ran", || {
        second
            .call("rebase_dev_logs", json!({}))
            .ok()
            .body()
            .contains("GET /meanwhile")
    });
    sandbox.run(&["restart"]).ok();
    let again = project.session().call("rebase_dev_start", json!({})).ok();
    assert_contains!(again, "already running", port);

    sandbox.run(&["stop"]).ok();
    project.assert_nothing_is_left();
}

#[test]
fn stop_ends_the_servers_of_a_daemon_that_has_crashed() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.launch.run(&["dev", "start"]).ok();
    sandbox.kill_daemon();
    sandbox.run(&["stop"]).ok();
    project.assert_nothing_is_left();
}

#[test]
#[cfg(unix)]
fn a_signal_to_the_daemon_leaves_the_server_running() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.launch.run(&["dev", "start"]).ok();
    let daemon = sandbox.daemon_pid().unwrap();
    process::signal(daemon, process::Signal::Term);
    process::wait_for_exit(daemon);
    assert_contains!(
        project.launch.run(&["dev", "start"]).ok().stdout,
        "already running"
    );
}

#[test]
fn what_a_killed_keeper_leaves_is_ended_by_the_next_stop_or_start() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    session.call("rebase_dev_start", json!({})).ok();
    process::kill(keeper(&sandbox));
    session.call("rebase_dev_stop", json!({})).ok();
    project.assert_nothing_is_left();

    session.call("rebase_dev_start", json!({})).ok();
    process::kill(keeper(&sandbox));
    assert_contains!(
        session.call("rebase_dev_start", json!({})).ok(),
        "Dev server started"
    );
    assert!(!process::is_alive(project.wait_for("backend", 1).pid));
}

#[test]
fn an_agents_server_stops_after_the_last_session_and_a_persons_stays() {
    let sandbox = Sandbox::new();
    let mut daemon = run_daemon(&sandbox, &["--linger", "2s"]);
    let [attended, deserted, personal] =
        ["attended", "deserted", "personal"].map(|name| RebaseProject::new(&sandbox, name));
    let watching = attended.session();
    personal.launch.run(&["dev", "start"]).ok();
    attended.session().call("rebase_dev_start", json!({})).ok();
    deserted.session().call("rebase_dev_start", json!({})).ok();
    let backend = |project: &RebaseProject| project.wait_for("backend", 1).pid;

    process::wait_for_exit(backend(&deserted));
    assert!(process::is_alive(backend(&attended)));
    drop(watching);
    process::wait_for_exit(backend(&attended));
    assert!(process::is_alive(backend(&personal)));
    assert_contains!(
        deserted.launch.run(&["dev", "logs"]).ok().stdout,
        "no session for 2s"
    );
    sandbox.run(&["stop"]).ok();
    daemon.wait().unwrap();
}

#[test]
fn an_agents_server_stops_even_when_no_daemon_comes_back() {
    let sandbox = Sandbox::new();
    let mut daemon = run_daemon(&sandbox, &["--linger", "2s"]);
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    session.call("rebase_dev_start", json!({})).ok();
    let keeper = keeper(&sandbox);
    sandbox.kill_daemon();
    daemon.wait().unwrap();
    process::wait_for_exit(keeper);
    project.assert_nothing_is_left();
}

#[test]
fn a_dev_server_holds_off_the_idle_exit() {
    let sandbox = Sandbox::new();
    let mut daemon = run_daemon(&sandbox, &["--idle-exit", "2s", "--linger", "4s"]);
    let project = RebaseProject::new(&sandbox, "app");
    project.session().call("rebase_dev_start", json!({})).ok();
    wait_for("the idle exit", || daemon.try_wait().unwrap());
    project.assert_nothing_is_left();
}

#[test]
#[cfg(unix)]
fn a_server_whose_workspace_is_moved_away_stops() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "worktree");
    project.launch.run(&["dev", "start"]).ok();
    let keeper = keeper(&sandbox);
    std::fs::rename(&project.directory, sandbox.home().join("gone")).unwrap();
    process::wait_for_exit(keeper);
    sandbox.run(&["restart"]).ok();
    let slots = || std::fs::read_dir(sandbox.state().join("dev")).unwrap();
    wait_until("its log to be removed", || slots().count() == 0);
}

#[test]
fn a_record_from_a_newer_release_is_refused_and_left_alone() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.launch.run(&["dev", "start"]).ok();
    project.launch.run(&["dev", "stop"]).ok();
    let mut slots = std::fs::read_dir(sandbox.state().join("dev")).unwrap();
    let record = slots.next().unwrap().unwrap().path().join("record.json");
    write_file(&record, r#"{"format":99}"#);
    assert_contains!(
        project.launch.run(&["dev", "start"]).exits(1).output(),
        "newer"
    );
    assert_eq!(std::fs::read(record).unwrap(), br#"{"format":99}"#);
}
