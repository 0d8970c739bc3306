//! Who ends with whom: job objects, inherited handles and parents.

use std::os::windows::process::CommandExt;
use std::process::Command;

use rebase_mcp_tests::programs::binary;
use rebase_mcp_tests::rebase_project::is_listening;
use rebase_mcp_tests::*;
use sysinfo::{Pid, ProcessesToUpdate, System};
use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_LIMIT, JOB_OBJECT_LIMIT_BREAKAWAY_OK, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
};

use super::system::Job;

const FORBIDS_BREAKAWAY: JOB_OBJECT_LIMIT = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
const ALLOWS_BREAKAWAY: JOB_OBJECT_LIMIT = FORBIDS_BREAKAWAY | JOB_OBJECT_LIMIT_BREAKAWAY_OK;

fn through_cmd(launch: &Launch, line: &str) -> Command {
    let mut command = launch.command("cmd.exe");
    command.raw_arg(format!("/d /s /c \"{line}\""));
    command
}

fn quoted(program: &str) -> String {
    format!("\"{}\"", binary(program).display())
}

fn parent_of(pid: u32) -> u32 {
    let (mut system, pid) = (System::new().unwrap(), Pid::from_u32(pid));
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).unwrap().parent().unwrap().as_u32()
}

/// The jobs are given from the outermost inwards.
fn assert_survives(limits: &[JOB_OBJECT_LIMIT]) {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    // A shim starts the daemon at its first request, so it is in the jobs by then.
    let mut first = project.launch.unopened_session();
    let jobs = Vec::from_iter(limits.iter().map(|&limit| Job::around(first.pid(), limit)));
    first.open();
    first.call("rebase_dev_start", json!({})).ok();
    let mut second = project.session();
    let daemon = sandbox.daemon_pid().expect("the daemon is a shared one");

    drop(jobs);
    process::wait_for_exit(first.pid());
    assert_contains!(second.call("list_roles", json!({})).ok(), "admin");
    assert_eq!(sandbox.daemon_pid(), Some(daemon));
}

#[test]
fn the_daemon_survives_a_job_that_allows_breakaway() {
    assert_survives(&[ALLOWS_BREAKAWAY]);
}

#[test]
fn the_daemon_survives_a_job_that_forbids_breakaway() {
    assert_survives(&[FORBIDS_BREAKAWAY]);
}

#[test]
fn the_daemon_survives_a_strict_job_around_a_lenient_one() {
    assert_survives(&[FORBIDS_BREAKAWAY, ALLOWS_BREAKAWAY]);
}

/// Which of the two happens depends on whether this user has a desktop, whose shell is a way out.
#[test]
fn a_shim_with_no_free_ancestor_gets_a_free_daemon_or_a_private_one_and_says_so() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    let launch = sandbox.launch().envs(rebase.environment());
    let line = format!("cmd.exe /d /c cmd.exe /d /c {}", quoted("rebase-mcp"));
    let mut session = launch.session_over(through_cmd(&launch, &line));
    let child_of = |parent| wait_for("a child", || children_of(parent).pop());
    let link = child_of(session.pid());
    let wrapper = child_of(link);
    let shim = child_of(wrapper);
    // With these two gone, no line of parents leads to this test.
    process::kill(link);
    process::wait_for_exit(session.pid());
    let jobs = [wrapper, shim].map(|pid| Job::around(pid, FORBIDS_BREAKAWAY));
    session.open();
    session.call("list_roles", json!({})).ok();

    let daemon = sandbox.daemon_pid();
    if daemon.is_none() {
        assert_contains!(session.wait_for_stderr("private"), "job object");
    }
    drop(jobs);
    process::wait_for_exit(shim);
    assert_eq!(sandbox.daemon_pid(), daemon);
}

/// The shells and shims among them. Only a process of this test can have such a parent and name.
fn children_of(parent: u32) -> Vec<u32> {
    let mut system = System::new().unwrap();
    system.refresh_processes(ProcessesToUpdate::All, true);
    let children = system.processes().values().filter(|process| {
        let is_ours = process.name() == "cmd.exe" || process.name() == "rebase-mcp.exe";
        is_ours && process.parent() == Some(Pid::from_u32(parent))
    });
    children.map(|process| process.pid().as_u32()).collect()
}

#[test]
fn the_daemon_is_no_descendant_of_its_shim_so_ending_that_tree_spares_it() {
    let sandbox = Sandbox::new();
    let session = sandbox.session(vec![]);
    let parent = parent_of(sandbox.daemon_pid().unwrap());
    assert!(![session.pid(), std::process::id()].contains(&parent));
}

#[test]
fn the_daemon_keeps_no_handle_that_its_launcher_had_inherited() {
    let sandbox = Sandbox::new();
    // The shell's own streams stay inheritable, though they are not the launcher's streams.
    let line = format!("{} start <nul >nul 2>nul", quoted("rebase-mcpd"));
    // This returns only once those streams have closed.
    Run::of(&mut through_cmd(&sandbox.launch(), &line), b"").ok();
    assert!(sandbox.daemon_pid().is_some());
}

#[test]
fn the_shim_exits_with_its_parent_though_its_input_stays_open() {
    let sandbox = Sandbox::new();
    let launch = sandbox.launch();
    let mut session = launch.session_over(through_cmd(&launch, &quoted("rebase-mcp")));
    session.open();
    let shim = children_of(session.pid()).pop().unwrap();
    process::kill(session.pid());
    process::wait_for_exit(shim);
}

#[test]
fn a_killed_keeper_takes_its_whole_dev_server_along() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"stubborn": true}));
    project.session().call("rebase_dev_start", json!({})).ok();
    let port = project.wait_for("backend", 1).port.unwrap();
    let frontend = project.wait_for("frontend", 1).pid;

    process::kill(parent_of(project.wait_for("manager", 1).pid));
    process::wait_for_exit(frontend);
    wait_until("the port to be free", || !is_listening(port));
}
