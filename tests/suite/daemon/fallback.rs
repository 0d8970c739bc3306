//! Where the socket cannot be had, the shim runs a private daemon under the same guards.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rebase_mcp_tests::programs::VERSION;
use rebase_mcp_tests::{
    Launch, MockServer, Run, Sandbox, Session, assert_contains, json, write_file,
};

use super::{assert_works, backend, daemons_started};

fn assert_private(session: &mut Session, reason: &str) {
    assert_contains!(session.wait_for_stderr("private"), reason);
    assert_contains!(
        session.opening()["instructions"],
        "only the default project"
    );
    assert_works(session);
    session.call("delete_user", json!({"uid": "a"})).ok();
    assert!(session.close().success());
}

#[test]
fn a_socket_that_cannot_be_bound_gives_a_private_daemon_and_the_reason() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    fs::create_dir_all(sandbox.state().join("daemon.sock")).unwrap();
    assert_private(&mut sandbox.session(mock.environment()), "cannot listen");
}

#[test]
fn a_state_directory_that_cannot_exist_gives_a_private_daemon_with_the_same_gate() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    write_file(sandbox.home().join(".rebase"), "a file");
    assert_private(&mut sandbox.session(mock.environment()), ".rebase");
    sandbox
        .launch()
        .envs(mock.environment())
        .run(&["call", "list_roles"])
        .ok();

    mock.take_requests();
    let remote = sandbox.launch().envs(mock.proxy_environment());
    let mut session = remote
        .env("REBASE_BASE_URL", "http://shop.invalid")
        .session();
    assert_contains!(
        session.call("delete_user", json!({"uid": "a"})).failed(),
        "not local"
    );
    session
        .call("list_roles", json!({"project": "other"}))
        .failed();
    assert!(mock.requests().is_empty());
}

#[test]
fn a_read_only_state_directory_gives_a_private_daemon() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let user = OrdinaryUser::of(&sandbox, &mock);
    set_mode(&sandbox.state(), 0o500);
    assert_private(&mut user.session(), "state directory");
}

#[test]
fn a_denied_connection_is_not_taken_for_a_dead_daemon() {
    let (mock, sandbox) = (backend(), Sandbox::new());
    let user = OrdinaryUser::of(&sandbox, &mock);
    user.run("start").ok();
    let socket = sandbox.state().join("daemon.sock");
    let inode = socket.metadata().unwrap().ino();

    set_mode(&socket, 0);
    let mut session = user.session();
    set_mode(&socket, 0o600);
    assert_private(&mut session, "sandbox");
    assert_eq!(
        (socket.metadata().unwrap().ino(), daemons_started(&sandbox)),
        (inode, 1)
    );
    user.run("status").ok();
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// File modes do not bind root, so when root runs the tests, the sandbox is handed to `nobody`.
struct OrdinaryUser {
    launch: Launch,
    id: Option<u32>,
}

impl OrdinaryUser {
    fn of(sandbox: &Sandbox, mock: &MockServer) -> OrdinaryUser {
        let is_root = sandbox.root().metadata().unwrap().uid() == 0;
        let id = is_root.then_some(65534);
        fs::create_dir_all(sandbox.state()).unwrap();
        for directory in sandbox
            .state()
            .ancestors()
            .take_while(|path| path.starts_with(sandbox.root()))
        {
            chown(directory, id, id).unwrap();
        }
        // The build directory may be closed to other users.
        let launch = sandbox.launch().binaries(sandbox.install_release(VERSION));
        OrdinaryUser {
            launch: launch.envs(mock.environment()),
            id,
        }
    }

    fn demoted(&self, mut command: Command) -> Command {
        if let Some(id) = self.id {
            command.uid(id).gid(id);
        }
        command
    }

    fn run(&self, argument: &str) -> Run {
        Run::of(
            self.demoted(self.launch.daemon_command()).arg(argument),
            b"",
        )
    }

    fn session(&self) -> Session {
        let mut session = self
            .launch
            .session_over(self.demoted(self.launch.shim_command()));
        session.open();
        session
    }
}

impl Drop for OrdinaryUser {
    fn drop(&mut self) {
        self.run("stop");
    }
}
