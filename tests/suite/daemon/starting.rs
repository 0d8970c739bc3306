//! Finding or starting the one daemon.

use std::time::Duration;
use std::{fs, thread};

use rebase_mcp_tests::programs::{binary, executable_name};
use rebase_mcp_tests::{
    MockServer, RebaseProject, Sandbox, assert_contains, assert_lacks, json, write_file,
};

use super::{Foreground, assert_works, backend, daemons_started, log, wait_for_sessions};

#[test]
fn fifty_shims_started_at_once_over_a_stale_socket_share_one_daemon() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    sandbox.run(&["start"]).ok();
    sandbox.kill_daemon();
    assert!(cfg!(windows) || sandbox.state().join("daemon.sock").exists());

    let launch = sandbox.launch().envs(mock.environment());
    let mut sessions: Vec<_> = (0..50).map(|_| launch.unopened_session()).collect();
    // A shim connects at its first request, so these all race.
    let pings: Vec<_> = sessions
        .iter_mut()
        .map(|session| session.send("ping", json!({})))
        .collect();
    for (session, ping) in sessions.iter_mut().zip(pings) {
        assert_eq!(session.response(ping)["result"], json!({}));
        session.open();
        assert_works(session);
        assert_eq!(session.stderr(), "");
    }
    assert_eq!(sandbox.status()["sessions"].as_array().unwrap().len(), 50);
    assert_eq!(daemons_started(&sandbox), 2, "{}", log(&sandbox));

    drop(sessions);
    wait_for_sessions(&sandbox, 0);
}

#[test]
fn a_daemon_killed_at_any_moment_of_its_start_blocks_no_later_one() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    for step in 0..12 {
        let doomed = Foreground::spawn(&sandbox.launch(), &[]);
        // This varies where the kill lands. The test holds wherever that is.
        thread::sleep(Duration::from_micros(step * step * 100));
        drop(doomed);

        let mut session = sandbox.session(mock.environment());
        assert_works(&mut session);
        assert_eq!(session.stderr(), "");
        sandbox.kill_daemon();
    }
}

#[test]
fn a_second_daemon_leaves_the_first_alone() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let mut session = sandbox.session(mock.environment());
    let pid = sandbox.daemon_pid();
    assert_contains!(sandbox.run(&["run"]).exits(1).stderr, "already running");
    assert_works(&mut session);
    assert_eq!(sandbox.daemon_pid(), pid);
}

#[test]
fn a_full_and_a_stripped_environment_reach_the_same_daemon() {
    let sandbox = Sandbox::new();
    let full = sandbox
        .launch()
        .envs(["XDG_RUNTIME_DIR", "XDG_STATE_HOME"].map(|name| (name, sandbox.directory(name))));
    let stripped = ["REBASE_MCPD_HOME", "TMPDIR", "PATH"]
        .iter()
        .fold(sandbox.launch(), |launch, name| launch.without_env(name));
    let respelt = sandbox
        .launch()
        .env("REBASE_MCPD_HOME", "~/.rebase/./mcpd/");
    let placeholder = sandbox
        .launch()
        .env("REBASE_MCPD_HOME", "${REBASE_MCPD_HOME}");

    let _sessions = [full, stripped, respelt, placeholder].map(|launch| launch.session());
    assert_eq!(sandbox.status()["sessions"].as_array().unwrap().len(), 4);
}

#[test]
fn the_daemons_own_directory_and_environment_decide_nothing() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let elsewhere = MockServer::start();
    let workspace = sandbox.workspace("shop");
    write_file(
        workspace.join(".env"),
        format!("REBASE_BASE_URL={}", elsewhere.url()),
    );
    let tainted = sandbox
        .launch()
        .dir(workspace)
        .envs(elsewhere.environment());
    let _daemon = Foreground::start(&sandbox, &tainted.env("REBASE_MCP_READ_ONLY", "1"), &[]);

    sandbox
        .session(vec![])
        .call("list_roles", json!({}))
        .failed();
    let mut session = sandbox.session(vec![("REBASE_BASE_URL", mock.url())]);
    session.call("delete_user", json!({"uid": "a"})).ok();
    assert_eq!(mock.last_request().header("authorization"), None);
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn the_daemon_is_found_on_path_when_it_is_not_beside_the_shim() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let directory = sandbox.install_release(rebase_mcp_tests::programs::VERSION);
    fs::remove_file(directory.join(executable_name("rebase-mcpd"))).unwrap();
    let launch = sandbox
        .launch()
        .envs(mock.environment())
        .binaries(&directory);

    let refusal = launch
        .env("PATH", &directory)
        .unopened_session()
        .request("ping", json!({}));
    assert_contains!(refusal["error"]["message"], "rebase-mcpd", "PATH");
    assert_works(
        &mut launch
            .path_first(binary("rebase-mcpd").parent().unwrap())
            .session(),
    );
}

#[test]
fn opening_a_session_and_listing_tools_runs_nothing_of_the_project() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "shop");
    assert_contains!(json!(project.session().tool_names()), "rebase_dev_start");
    assert!(project.events("manager").is_empty() && project.commands().is_empty());
    assert_eq!(sandbox.status()["devServers"], json!([]));
}

#[test]
fn the_log_is_bounded_and_no_file_holds_a_token_or_data() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let line = "an old line\n";
    write_file(
        sandbox.state().join("daemon.log"),
        line.repeat((512 << 10) / line.len()),
    );
    write_file(sandbox.state().join("daemon.log.1"), line.repeat(100_000));
    let mut session = sandbox.session(mock.environment());
    let user = json!({"email": "a@b.test", "password": "Made-up-Pass1"});
    session.call("create_user", user).ok();
    sandbox.run(&["stop"]).ok();

    assert_lacks!(log(&sandbox), line);
    for file in fs::read_dir(sandbox.state()).unwrap() {
        let bytes = fs::read(file.unwrap().path()).unwrap_or_default();
        assert!(bytes.len() <= 512 << 10);
        assert_lacks!(
            String::from_utf8_lossy(&bytes),
            MockServer::TOKEN,
            "Made-up-Pass1"
        );
    }
}

#[cfg(unix)]
mod unix {
    use std::ffi::OsStr;
    use std::io::Write;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn only_its_owner_can_enter_the_state_directory_or_use_the_socket() {
        let sandbox = Sandbox::new();
        fs::create_dir_all(sandbox.state()).unwrap();
        fs::set_permissions(sandbox.state(), fs::Permissions::from_mode(0o755)).unwrap();
        sandbox.run(&["start"]).ok();
        let mode = |name| {
            sandbox
                .state()
                .join(name)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777
        };
        assert_eq!((mode(""), mode("daemon.sock")), (0o700, 0o600));
    }

    #[test]
    fn a_thousand_broken_connections_do_not_end_the_daemon() {
        let (mock, sandbox) = (backend(), Sandbox::new());
        let mut session = sandbox.session(mock.environment());
        let connect = || UnixStream::connect(sandbox.state().join("daemon.sock")).unwrap();
        let _silent = connect();
        for greeting in ["", "{", "hello\n", "{}\n"].iter().cycle().take(1000) {
            connect().write_all(greeting.as_bytes()).unwrap();
        }
        assert_works(&mut session);
        assert_works(&mut sandbox.session(mock.environment()));
        assert_eq!(daemons_started(&sandbox), 1);
    }

    #[test]
    fn a_deleted_directory_and_a_variable_that_is_not_text_do_not_stop_a_session() {
        let (mock, sandbox) = (backend(), Sandbox::new());
        let directory = sandbox.directory("gone");
        let launch = sandbox.launch().envs(mock.environment()).dir(&directory);
        let mut session = launch
            .env("LATIN_1", OsStr::from_bytes(b"caf\xe9"))
            .unopened_session();
        fs::remove_dir(directory).unwrap();
        session.open();
        assert_works(&mut session);
        assert_eq!(session.stderr(), "");
    }

    #[test]
    fn a_state_directory_too_deep_for_a_socket_path_still_has_a_shared_daemon() {
        let sandbox = Sandbox::new();
        let launch = sandbox
            .launch()
            .env("REBASE_MCPD_HOME", sandbox.home().join("deep ".repeat(30)));
        let sessions = [launch.session(), launch.session()];
        let status = launch.run(&["status", "--json"]);
        launch.run(&["stop"]).ok();
        assert_eq!(
            status.json()["sessions"].as_array().unwrap().len(),
            sessions.len()
        );
    }
}
