//! Long CLI commands: taking turns, outliving their client and daemon, and being cut short.

use rebase_mcp_tests::*;

/// A project whose commands wait to be released, with a migration under way.
fn migrating(sandbox: &Sandbox) -> (RebaseProject, Session, u64) {
    let project = RebaseProject::new(sandbox, "app");
    project.behave(json!({"hold": true, "say": ["applied 0001"]}));
    let mut session = project.session();
    let call = session.start_call("rebase_db_migrate", json!({}));
    project.wait_for("command", 1);
    (project, session, call)
}

/// Asks for a push, and returns once the daemon says that it is waiting for its turn.
pub fn queue_push(session: &mut Session) -> u64 {
    let call = json!({"name": "rebase_db_push", "arguments": {}, "_meta": {"progressToken": 1}});
    let id = session.send("tools/call", call);
    session.receive("word of the wait", |message| {
        message.to_string().contains("Waiting for another")
    });
    id
}

#[test]
fn changing_commands_take_turns_while_reads_and_other_projects_go_ahead() {
    let sandbox = Sandbox::new();
    let (project, mut first, migration) = migrating(&sandbox);
    let mut second = project.session();
    let push = queue_push(&mut second);
    let doctor = second.start_call("rebase_doctor", json!({}));
    project.wait_for("command", 2);
    RebaseProject::new(&sandbox, "other")
        .session()
        .call("rebase_db_push", json!({}))
        .ok();
    assert_eq!(project.commands(), ["db migrate", "doctor"]);

    project.release();
    assert_contains!(first.finish_call(migration).ok().body(), "db migrate");
    assert_contains!(second.finish_call(push).ok().body(), "db push");
    second.finish_call(doctor).ok();
}

#[test]
fn a_queued_command_is_dropped_if_its_database_changes_meanwhile() {
    let sandbox = Sandbox::new();
    let (project, mut session, _) = migrating(&sandbox);
    let push = queue_push(&mut session);
    project.use_database(RebaseProject::REMOTE_DATABASE);
    project.release();
    assert_contains!(session.finish_call(push).failed(), "changed while");
    assert_eq!(project.commands(), ["db migrate"]);
}

#[test]
fn a_migration_finishes_after_its_client_has_left() {
    let sandbox = Sandbox::new();
    let (project, mut session, _) = migrating(&sandbox);
    session.close();
    let mut next = project.session();
    let push = queue_push(&mut next);
    project.release();
    next.finish_call(push).ok();
    assert_eq!(project.wait_for("finished", 1).words, "db migrate");
}

#[test]
fn a_migration_finishes_after_a_daemon_crash_and_the_next_command_waits_and_tells() {
    let sandbox = Sandbox::new();
    let (project, _session, _) = migrating(&sandbox);
    sandbox.kill_daemon();
    let mut next = project.session();
    let push = queue_push(&mut next);
    assert_eq!(project.commands(), ["db migrate"]);
    project.release();
    assert_contains!(
        next.finish_call(push).ok().advice(),
        "db migrate",
        "exited with code 0"
    );
    assert_eq!(project.wait_for("finished", 1).words, "db migrate");
}

#[test]
fn the_next_command_tells_of_an_uncollected_one_even_if_it_times_out_itself() {
    let sandbox = Sandbox::new();
    let (project, mut session, migration) = migrating(&sandbox);
    session.cancel(migration);
    let hasty = project.launch.env("REBASE_MCP_COMMAND_TIMEOUT", "1");
    assert_contains!(
        hasty.session().call("rebase_db_push", json!({})).failed(),
        "at its deadline",
        "db migrate`, whose result nobody received, was stopped"
    );
}

#[test]
fn cancelling_ends_the_command_and_frees_the_turn() {
    let sandbox = Sandbox::new();
    let (project, mut session, migration) = migrating(&sandbox);
    session.cancel(migration);
    process::wait_for_exit(project.wait_for("command", 1).pid);
    project.behave(json!({}));
    session.call("rebase_db_push", json!({})).ok();
    assert_eq!(project.events("finished").len(), 1);
}

#[test]
fn a_command_is_ended_at_its_deadline() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"hold": true}));
    let mut session = project
        .launch
        .env("REBASE_MCP_COMMAND_TIMEOUT", "1")
        .session();
    let failed = session.call("rebase_db_migrate", json!({})).failed();
    assert_contains!(
        failed.advice(),
        "deadline",
        "REBASE_MCP_COMMAND_TIMEOUT",
        "outcome is unknown"
    );
    project.assert_nothing_is_left();
}

#[test]
fn a_slow_command_becomes_a_job_and_runs_once() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"hold": true, "say": ["applied 0001"]}));
    let mut session = project.launch.env("REBASE_MCP_WAIT", "1").session();
    let pending = session.call("rebase_db_migrate", json!({})).ok();
    let id = regex::Regex::new("job-[0-9a-f]+").unwrap();
    let job = json!({"jobId": id.find(pending.text()).unwrap().as_str()});
    project.release();
    wait_until("the job's result", || {
        session
            .call("rebase_job_wait", job.clone())
            .ok()
            .text()
            .contains("applied 0001")
    });
    assert_eq!(project.commands(), ["db migrate"]);
}

#[test]
#[cfg(unix)]
fn a_migration_finishes_after_its_daemon_is_forced_out_by_signals() {
    let sandbox = Sandbox::new();
    let (project, _session, _) = migrating(&sandbox);
    let daemon = sandbox.daemon_pid().unwrap();
    wait_until("the daemon to give in", || {
        process::signal(daemon, process::Signal::Term);
        !process::is_alive(daemon)
    });
    let mut next = project.session();
    let push = queue_push(&mut next);
    project.release();
    assert_contains!(next.finish_call(push).ok().advice(), "exited with code 0");
}

#[test]
#[cfg(unix)]
fn the_folders_of_a_deleted_workspaces_commands_are_removed() {
    let sandbox = Sandbox::new();
    let [first, second, kept] =
        ["first", "second", "kept"].map(|name| RebaseProject::new(&sandbox, name));
    let run = |project: &RebaseProject, tool| project.launch.run(&["call", tool]).ok();
    let folders = || {
        std::fs::read_dir(sandbox.state().join("commands"))
            .unwrap()
            .count()
    };
    run(&first, "rebase_db_push");
    run(&first, "rebase_doctor");
    run(&kept, "rebase_db_push");
    assert_eq!(folders(), 3);

    std::fs::remove_dir_all(&first.directory).unwrap();
    run(&second, "rebase_db_push");
    assert_eq!(folders(), 2);
    std::fs::remove_dir_all(&second.directory).unwrap();
    sandbox.run(&["restart"]).ok();
    wait_until("the new daemon to tidy up", || folders() == 1);
}
