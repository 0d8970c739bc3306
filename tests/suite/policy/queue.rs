//! A command is judged again when its turn comes.

use rebase_mcp_tests::{Pty, RebaseProject, Sandbox, Session, assert_contains, json};

use super::{code, log, loosen, tighten};
use crate::cli_turns::queue_push;

/// A session in a project on `database`, whose turn is taken until the project is released.
fn busy(sandbox: &Sandbox, database: &str) -> (RebaseProject, Session) {
    let project = RebaseProject::new(sandbox, "app");
    project.use_database(database);
    project.behave(json!({"hold": true}));
    let mut session = project.session();
    session.start_call("rebase_schema_generate", json!({}));
    project.wait_for("command", 1);
    (project, session)
}

fn queue_approved_push(project: &RebaseProject, session: &mut Session) -> u64 {
    let refusal = session.call("rebase_db_push", json!({}));
    Pty::answering(&project.launch, &["approve", code(&refusal)], "y").ok();
    queue_push(session)
}

#[test]
fn read_only_stops_a_queued_command_which_is_logged_as_refused() {
    let sandbox = Sandbox::new();
    let (project, mut session) = busy(&sandbox, RebaseProject::LOCAL_DATABASE);
    let push = queue_push(&mut session);
    tighten(&project.launch, "default");
    project.release();
    assert_contains!(session.finish_call(push).failed(), "is read-only");
    assert_eq!(project.commands(), ["schema generate"]);
    let entries = log(&sandbox, &["--tool", "rebase_db_push"]);
    assert_eq!(
        (entries.len(), &entries[0]["event"]),
        (1, &json!("refusal"))
    );
}

#[test]
fn the_end_of_an_allowance_stops_a_queued_command() {
    let sandbox = Sandbox::new();
    let (project, mut session) = busy(&sandbox, RebaseProject::REMOTE_DATABASE);
    loosen(&project.launch, &["default", "allow"]);
    let push = queue_push(&mut session);
    let words = ["project", "policy", "default", "local"];
    project.launch.run(&words).ok();
    project.release();
    assert_contains!(session.finish_call(push).failed(), "not local", "no longer");
    assert_eq!(project.commands(), ["schema generate"]);
}

#[test]
fn an_approval_holds_through_the_wait() {
    let sandbox = Sandbox::new();
    let (project, mut session) = busy(&sandbox, RebaseProject::REMOTE_DATABASE);
    let push = queue_approved_push(&project, &mut session);
    project.release();
    session.finish_call(push).ok();
    assert_eq!(project.commands(), ["schema generate", "db push"]);
}

#[test]
fn an_approval_yields_to_read_only_and_to_another_database_during_the_wait() {
    let changes: [fn(&RebaseProject); 2] = [
        |project| tighten(&project.launch, "default"),
        |project| project.use_database("postgres://other.invalid/app"),
    ];
    for (change, reason) in changes.into_iter().zip(["is read-only", "changed while"]) {
        let sandbox = Sandbox::new();
        let (project, mut session) = busy(&sandbox, RebaseProject::REMOTE_DATABASE);
        let push = queue_approved_push(&project, &mut session);
        change(&project);
        project.release();
        assert_contains!(session.finish_call(push).failed(), reason);
        assert_eq!(project.commands(), ["schema generate"]);
    }
}
