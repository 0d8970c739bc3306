//! The named pipe: who may open it, and whose pipe a shim will greet.

use std::fs::{self, File};
use std::io::{Read, Write};

use rebase_mcp_tests::*;

use super::system::{create_pipe, descriptor_of};

/// The pipe's name, from the log of a daemon that has run here.
fn pipe_of(sandbox: &Sandbox) -> String {
    wait_for("the pipe's name", || {
        let log = fs::read_to_string(sandbox.state().join("daemon.log")).ok()?;
        let (_, name) = log.lines().find_map(|line| line.split_once(" on "))?;
        Some(name.to_owned())
    })
}

/// The name and the descriptor of the pipe that a daemon of this sandbox has. None runs afterwards.
fn vacated_pipe(sandbox: &Sandbox) -> (String, String) {
    sandbox.run(&["start"]).ok();
    let (name, pid) = (pipe_of(sandbox), sandbox.daemon_pid().unwrap());
    let descriptor = descriptor_of(&name);
    sandbox.run(&["stop"]).ok();
    process::wait_for_exit(pid);
    (name, descriptor)
}

fn owner_in(descriptor: &str) -> &str {
    &descriptor["O:".len()..descriptor.find("D:").unwrap()]
}

fn connect(name: &str) -> File {
    wait_for("a free instance of the pipe", || {
        File::options().read(true).write(true).open(name).ok()
    })
}

#[track_caller]
fn assert_heard_nothing(mut server: File) {
    assert_eq!(server.read(&mut [0]).unwrap_or(0), 0);
}

#[test]
fn two_sessions_share_a_daemon_and_large_messages_cross_the_pipe_whole() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    let launch = sandbox.launch().envs(rebase.environment());
    let mut writer = launch.session();
    let mut reader = launch.env("REBASE_MCP_MAX_RESULT", "1000000").session();
    let title = "é".repeat(200_000);
    let book = json!({"collection": "books", "data": {"title": title}});
    writer.call("create_document", book).ok();
    let found = reader.call("get_document", json!({"collection": "books", "id": 1}));
    assert!(found.ok().json()["title"] == title);
    assert_eq!(sandbox.status()["sessions"].as_array().unwrap().len(), 2);
    assert_eq!(writer.stderr() + &reader.stderr(), "");
}

#[test]
fn the_pipe_admits_its_user_alone_and_at_the_daemons_level() {
    let (_, descriptor) = vacated_pipe(&Sandbox::new());
    let user = owner_in(&descriptor);
    assert!(
        user.starts_with("S-1-5-21-") || user == "LA",
        "{descriptor}"
    );
    assert_eq!(descriptor.matches("(A;").count(), 1, "{descriptor}");
    assert_contains!(descriptor, format!(";;;{user})"), ";;;HI)");
}

#[test]
fn the_listener_survives_a_thousand_quick_connections() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    let mut session = sandbox.session(rebase.environment());
    let (name, pid) = (pipe_of(&sandbox), sandbox.daemon_pid());
    let _silent = connect(&name);
    for greeting in ["", "{", "hello\n", "{}\n"].iter().cycle().take(1000) {
        connect(&name).write_all(greeting.as_bytes()).unwrap();
    }
    session.call("list_roles", json!({})).ok();
    let mut later = sandbox.session(rebase.environment());
    later.call("list_roles", json!({})).ok();
    assert_eq!((sandbox.daemon_pid(), later.stderr()), (pid, String::new()));
}

#[test]
fn a_client_that_still_holds_a_dead_daemons_pipe_blocks_no_new_one() {
    let sandbox = Sandbox::new();
    sandbox.run(&["start"]).ok();
    let _stale = connect(&pipe_of(&sandbox));
    sandbox.kill_daemon();
    sandbox.run(&["start"]).ok();
}

#[test]
fn a_pipe_of_another_owner_is_neither_greeted_nor_served() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    let (name, _) = vacated_pipe(&sandbox);
    let foreign = create_pipe(&name, "O:BAD:(A;;GA;;;WD)S:(ML;;NW;;;HI)");
    let mut session = sandbox.session(rebase.environment());
    assert_contains!(session.wait_for_stderr("private"), "another user");
    session.call("list_roles", json!({})).ok();
    assert_contains!(sandbox.run(&["run"]).exits(1).stderr, "another user");
    assert_heard_nothing(foreign);
}

#[test]
fn a_daemon_of_another_elevation_is_an_error_and_no_second_one_starts() {
    let sandbox = Sandbox::new();
    let (name, elevated) = vacated_pipe(&sandbox);
    let user = owner_in(&elevated);
    let ordinary = format!("O:{user}D:(A;;GA;;;{user})S:(ML;;NW;;;ME)");
    let instances = [(); 2].map(|()| create_pipe(&name, &ordinary));

    let mut session = sandbox.launch().unopened_session();
    let refusal = session.request("ping", json!({}));
    let reason = "runs as administrator and the daemon does not";
    assert_contains!(refusal["error"]["message"], reason, "rebase-mcpd stop");
    assert_contains!(sandbox.run(&["call", "list_roles"]).exits(1).stderr, reason);
    sandbox.run(&["status"]).exits(3);
    instances.into_iter().for_each(assert_heard_nothing);
}

#[test]
fn a_daemon_that_never_answers_is_given_up_on() {
    let sandbox = Sandbox::new();
    let (name, descriptor) = vacated_pipe(&sandbox);
    let user = owner_in(&descriptor);
    let _frozen = create_pipe(&name, &format!("O:{user}D:(A;;GA;;;{user})S:(ML;;NW;;;HI)"));
    assert_contains!(sandbox.run(&["start"]).exits(1).stderr, "does not answer");
}
