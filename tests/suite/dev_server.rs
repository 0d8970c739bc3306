//! Starting, sharing and stopping a Rebase dev server.

use rebase_mcp_tests::rebase_project::is_listening;
use rebase_mcp_tests::*;

#[test]
fn start_returns_when_the_server_answers_and_its_url_becomes_the_projects() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"hold": true}));
    let mut session = project.session();
    let start = session.start_call("rebase_dev_start", json!({}));
    project.wait_for("watcher", 1);
    session.result("ping", json!({}));
    assert!(session.take_unclaimed().is_empty(), "it returned early");

    project.release();
    let started = session.finish_call(start).ok();
    let url = format!(
        "http://localhost:{}",
        project.wait_for("backend", 1).port.unwrap()
    );
    assert_contains!(started.advice(), "Dev server started (PID ", url);
    assert_contains!(session.call("list_roles", json!({})).ok().body(), "admin");
    let server = &sandbox.status()["devServers"][0];
    assert_eq!(server["url"], url);
    assert_eq!(server["state"], "running");
    assert_contains!(sandbox.run(&["status"]).ok().stdout, url);
}

#[test]
fn sessions_that_start_at_once_share_one_server_and_stop_names_the_others() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let names = ["cursor", "zed", "codex"];
    let mut sessions = names.map(|name| project.launch.client_name(name).session());
    let _elsewhere = sandbox.launch().client_name("bystander").session();
    let calls = sessions
        .each_mut()
        .map(|session| session.start_call("rebase_dev_start", json!({})));
    for (session, call) in sessions.iter_mut().zip(calls) {
        assert_contains!(session.finish_call(call).ok(), "http://localhost:");
    }
    let again = sessions[0].call("rebase_dev_start", json!({})).ok();
    assert_contains!(again, "Dev server is already running (PID ");
    assert_eq!(project.events("dev").len(), 1);

    let stopped = sessions[0].call("rebase_dev_stop", json!({})).ok();
    assert_contains!(stopped, "Dev server stopped.", "zed", "codex");
    assert_lacks!(stopped, "cursor", "bystander");
    project.assert_nothing_is_left();
    let again = sessions[1].call("rebase_dev_stop", json!({})).ok();
    assert_contains!(again, "Dev server is not running.");
}

#[test]
fn each_workspace_has_a_server_of_its_own() {
    let sandbox = Sandbox::new();
    let [one, other] = ["one", "other"].map(|name| RebaseProject::new(&sandbox, name));
    let mut session = one.session();
    session.call("rebase_dev_start", json!({})).ok();
    session
        .call("rebase_dev_start", json!({"project": other.directory}))
        .ok();
    session.call("rebase_dev_stop", json!({})).ok();
    one.assert_nothing_is_left();
    assert!(is_listening(other.wait_for("backend", 1).port.unwrap()));
}

#[test]
#[cfg(not(target_os = "macos"))]
fn stop_ends_a_descendant_that_has_cut_every_tie_and_ignores_sigterm() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"stubborn": true}));
    let mut session = project.session();
    session.call("rebase_dev_start", json!({})).ok();
    let ports = ["frontend", "backend"].map(|role| project.wait_for(role, 1).port.unwrap());
    session.call("rebase_dev_stop", json!({})).ok();
    project.assert_nothing_is_left();
    assert_eq!(ports.map(is_listening), [false, false]);
}

#[test]
fn the_managed_database_outlives_the_command_that_started_it_and_the_server() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"managed_database": true}));
    for tools in [
        &["rebase_doctor"][..],
        &["rebase_dev_start", "rebase_dev_stop"],
    ] {
        let mut session = project.session();
        tools
            .iter()
            .for_each(|tool| drop(session.call(tool, json!({})).ok()));
        let database = project.wait_for("database", 1).pid;
        assert!(process::is_alive(database));
        process::kill(database);
        project.assert_nothing_is_left();
        std::fs::remove_file(project.directory.join(".rebase/pglite.json")).unwrap();
    }
}

#[test]
fn the_managed_database_is_spared_when_the_workspace_is_a_folder_of_the_project() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"managed_database": true}));
    let backend = sandbox.directory("app/backend");
    let mut session = project.launch.env("REBASE_PROJECT_DIR", backend).session();
    session.call("rebase_doctor", json!({})).ok();
    let database = project.wait_for("database", 1).pid;
    assert!(process::is_alive(database));
    process::kill(database);
}

#[test]
fn a_boot_that_fails_and_stays_alive_is_an_error_with_its_cause_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"boot_fails": true}));
    let mut session = project.session();
    let failed = session.call("rebase_dev_start", json!({})).failed();
    assert_contains!(failed.body(), "SyntaxError", "has not started after 30s");
    project.assert_nothing_is_left();
    assert_contains!(
        session.call("rebase_dev_logs", json!({"lines": 200})).ok(),
        "SyntaxError"
    );

    project.behave(json!({}));
    assert_lacks!(
        session.call("rebase_dev_start", json!({})).ok(),
        "SyntaxError"
    );
}

#[test]
fn a_server_that_exits_while_starting_is_an_error() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"exit": 3}));
    let failed = project
        .session()
        .call("rebase_dev_start", json!({}))
        .failed();
    assert_contains!(
        failed.body(),
        "Nothing to start",
        "[dev server exited with code 3]"
    );
    project.assert_nothing_is_left();
}

#[test]
fn a_crash_is_restarted_a_few_times_and_status_shows_it() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    session.call("rebase_dev_start", json!({})).ok();
    let server = || sandbox.status()["devServers"][0].take();
    // Killing the backend leaves `rebase dev` alive; killing that leaves the backend alive.
    for (life, victim) in [(1, "backend"), (2, "dev"), (3, "manager")] {
        process::kill(project.wait_for(victim, life).pid);
        project.wait_for("backend", life + 1);
        assert!(!process::is_alive(project.wait_for("watcher", life).pid));
        wait_until("the restart to show", || server()["state"] == "running");
        assert_eq!(server()["restarts"], life);
    }
    session.call("list_roles", json!({})).ok();

    process::kill(project.wait_for("backend", 4).pid);
    wait_until("the keeper to give up", || server()["state"] == "crashed");
    project.assert_nothing_is_left();
    assert_contains!(sandbox.run(&["status"]).stdout, "crashed");
    assert_contains!(
        session.call("rebase_dev_logs", json!({})).ok().body(),
        "giving up"
    );
    session.call("rebase_dev_start", json!({})).ok();
}

#[test]
fn a_stale_state_file_neither_blocks_a_start_nor_gets_its_pid_signalled() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    session.call("rebase_dev_start", json!({})).ok();
    session.call("rebase_dev_stop", json!({})).ok();
    let path = project.directory.join(".rebase/state.json");
    let mut state: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    assert_contains!(session.call("rebase_dev_stop", json!({})), "not running");

    let bystander = sandbox.launch().session();
    state["pid"] = bystander.pid().into();
    write_file(path, state.to_string());
    assert_contains!(session.call("rebase_dev_stop", json!({})), "not running");
    assert_contains!(
        session.call("rebase_dev_start", json!({})).ok(),
        "Dev server started"
    );
    session.call("rebase_dev_stop", json!({})).ok();
    assert!(process::is_alive(bystander.pid()));
}

#[test]
fn edge_33_dev_runs_at_the_root_unless_the_project_is_under_app() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "flat");
    project.write("app/page.tsx", "");
    project.session().call("rebase_dev_start", json!({})).ok();
    assert_eq!(project.wait_for("dev", 1).directory, project.directory);

    let nested = RebaseProject::new(&sandbox, "older/app");
    let outer = nested
        .launch
        .dir(sandbox.home())
        .env("REBASE_PROJECT_DIR", sandbox.directory("older"));
    let mut session = outer.session();
    session.call("rebase_dev_start", json!({})).ok();
    assert_eq!(nested.wait_for("dev", 1).directory, nested.directory);
    session.call("list_roles", json!({})).ok();
}

#[test]
fn edge_35_a_server_from_a_terminal_is_named_used_and_left_running() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"hold": true}));
    let _terminal = project.start_in_terminal();
    project.wait_for("watcher", 1);
    let mut session = project.session();
    assert_contains!(session.call("rebase_dev_stop", json!({})).ok(), "Ctrl-C");
    let start = session.start_call("rebase_dev_start", json!({}));
    project.release();

    let port = project.wait_for("backend", 1).port.unwrap();
    let notice = format!("A dev server is running at http://localhost:{port} (PID ");
    assert_contains!(session.finish_call(start).ok(), notice);
    assert_contains!(
        session.call("rebase_dev_logs", json!({})).ok(),
        notice,
        "did not start it"
    );
    assert_contains!(
        session.call("rebase_dev_stop", json!({})).ok(),
        notice,
        "Ctrl-C"
    );
    session.call("list_roles", json!({})).ok();
    assert_eq!(sandbox.status()["devServers"][0]["state"], "terminal");
    sandbox.run(&["stop"]).ok();
    assert!(is_listening(port));
    assert_eq!(project.events("dev").len(), 1);
}

#[test]
fn a_project_with_no_directory_has_no_dev_server_and_no_cli() {
    let sandbox = Sandbox::new();
    let backend = RebaseStandIn::start();
    let mut session = sandbox.session(backend.environment());
    for tool in [
        "rebase_dev_start",
        "rebase_dev_logs",
        "rebase_dev_stop",
        "rebase_doctor",
    ] {
        assert_contains!(session.call(tool, json!({})).failed(), "directory");
    }
}

#[test]
fn git_rebase_dev_is_no_dev_server() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    // Only the command line matters, so Node.js plays a git that waits for its editor.
    let programs = sandbox.directory("bin");
    rebase_project::install_program(&programs::node(), &programs, "git");
    project.write(
        "rebase",
        "console.log('rebasing'); setInterval(() => {}, 1000)",
    );
    let mut git = project
        .launch
        .command(programs.join(programs::executable_name("git")));
    git.args(["rebase", "dev"])
        .stdout(std::process::Stdio::piped());
    let mut git = rebase_project::Terminal(git.spawn().unwrap());
    std::io::Read::read_exact(git.0.stdout.as_mut().unwrap(), &mut [0; 9]).unwrap();
    assert_contains!(
        project.session().call("rebase_dev_stop", json!({})),
        "not running"
    );
}

#[test]
fn the_dev_command_is_logged_as_the_command_line() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.launch.run(&["dev", "start"]).ok();
    let entry = sandbox.run(&["log", "--json"]).ok().json();
    assert_eq!(entry["client"], "command line");
}
