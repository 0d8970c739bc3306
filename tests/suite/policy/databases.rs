//! Policies on projects with several databases, and on dev servers.

use rebase_mcp_tests::{RebaseProject, Sandbox, Session, ToolResult, assert_contains, json};

use super::{loosen, tighten};

const FIRST: &str = RebaseProject::REMOTE_DATABASE;
const SECOND: &str = "postgres://second.invalid/app";
const OPT_OUT: &str = "REBASE_MCP_ALLOW_REMOTE_WRITES";

fn project_on(sandbox: &Sandbox, name: &str, url: &str) -> RebaseProject {
    let project = RebaseProject::new(sandbox, name);
    project.use_database(url);
    project
}

fn project_on_both(sandbox: &Sandbox) -> RebaseProject {
    let project = project_on(sandbox, "both", FIRST);
    project.write("backend/.env", &format!("DATABASE_URL__LOGS={SECOND}"));
    project
}

fn start(session: &mut Session) -> ToolResult {
    session.call("rebase_dev_start", json!({}))
}

fn write(session: &mut Session) -> ToolResult {
    session.call("create_user", json!({"email": "ann@example.test"}))
}

#[test]
fn allowing_one_database_opens_no_other() {
    let sandbox = Sandbox::new();
    let first = project_on(&sandbox, "first", FIRST);
    loosen(&first.launch, &["default", "allow"]);
    let both = project_on_both(&sandbox);
    let mut session = both.session();
    assert_contains!(start(&mut session).failed(), "second.invalid", "not local");

    first.write("backend/.env", &format!("DATABASE_URL={SECOND}"));
    let push = first.session().call("rebase_db_push", json!({}));
    assert_contains!(push.failed(), "second.invalid", "not local");

    let screen = loosen(&both.launch, &["default", "allow"]);
    assert_contains!(screen, "db.invalid", "second.invalid");
    start(&mut session).ok();
    write(&mut session).ok();
}

#[test]
fn a_read_only_database_is_not_changed_as_one_of_several_nor_once_the_files_omit_it() {
    let sandbox = Sandbox::new();
    let both = project_on_both(&sandbox);
    let mut session = both.launch.env(OPT_OUT, "1").session();
    start(&mut session).ok();
    tighten(&project_on(&sandbox, "second", SECOND).launch, "default");
    for result in [start(&mut session), write(&mut session)] {
        assert_contains!(result.failed(), "read-only", "second.invalid");
    }
    both.write("backend/.env", "");
    assert_contains!(write(&mut session).failed(), "read-only", "second.invalid");
}

#[test]
fn listings_show_a_policy_on_a_dev_servers_port() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    start(&mut session).ok();
    let listed = || {
        project
            .launch
            .run(&["project", "list", "--json"])
            .ok()
            .json()
    };
    let screen = loosen(&project.launch, &["default", "allow"]);
    assert!(!screen.contains("backend http"), "{screen}");
    assert_eq!(listed()[0]["policy"], "allow");

    let port = project.wait_for("backend", 1).port.unwrap();
    tighten(&project.launch, &format!("http://127.0.0.1:{port}"));
    assert_contains!(write(&mut session).failed(), "is read-only");
    assert_eq!(listed()[0]["policy"], "read-only");
    assert_contains!(
        session.call("rebase_project_current", json!({})),
        "read-only"
    );
}
