//! The life of the daemon and its shims.

mod commands;
mod crashes;
#[cfg(unix)]
mod fallback;
mod hand_over;
mod help;
mod leaving;
#[cfg(target_os = "linux")]
mod orphans;
mod starting;

use std::fs;
use std::process::{Child, Stdio};

use rebase_mcp_tests::http::{Latch, Response};
use rebase_mcp_tests::{Launch, MockServer, Sandbox, Session, json, wait_for, wait_until};

const WRITE_ROUTE: &str = "POST /api/data/books";

/// A backend that answers reads at once, and writes when the latch opens.
fn slow_writes() -> (MockServer, Latch) {
    let (mock, latch) = (backend(), Latch::default());
    mock.on(
        WRITE_ROUTE,
        Response::json(201, json!({"id": 1})).after(&latch),
    );
    (mock, latch)
}

fn backend() -> MockServer {
    MockServer::answering(Response::json(200, json!({})))
}

/// For sessions whose requests do not time out, so that only the test can end them.
fn patient(sandbox: &Sandbox, mock: &MockServer) -> Launch {
    let launch = sandbox.launch().envs(mock.environment());
    launch.env("REBASE_MCP_TIMEOUT", "600")
}

/// Returns the call's id once its request has reached the backend.
fn start_write(session: &mut Session, mock: &MockServer) -> u64 {
    let id = session.start_call(
        "create_document",
        json!({"collection": "books", "data": {}}),
    );
    mock.wait_for_request(WRITE_ROUTE);
    id
}

fn writes_received(mock: &MockServer) -> usize {
    mock.routes()
        .iter()
        .filter(|route| *route == WRITE_ROUTE)
        .count()
}

#[track_caller]
fn assert_works(session: &mut Session) {
    session.call("list_roles", json!({})).ok();
}

fn log(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.state().join("daemon.log")).unwrap_or_default()
}

/// How many daemons have ever served this sandbox.
fn daemons_started(sandbox: &Sandbox) -> usize {
    log(sandbox).matches("is listening").count()
}

fn wait_for_sessions(sandbox: &Sandbox, count: usize) {
    wait_until(&format!("{count} sessions"), || {
        let status = sandbox.run(&["status", "--json"]);
        status.code == 0 && status.json()["sessions"].as_array().unwrap().len() == count
    });
}

/// A daemon that the test runs by itself, as a person or a service manager would.
struct Foreground(Child);

impl Foreground {
    fn spawn(launch: &Launch, flags: &[&str]) -> Foreground {
        let mut command = launch.daemon_command();
        Foreground(
            command
                .arg("run")
                .args(flags)
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    fn start(sandbox: &Sandbox, launch: &Launch, flags: &[&str]) -> Foreground {
        let earlier = daemons_started(sandbox);
        let daemon = Foreground::spawn(launch, flags);
        wait_until("the daemon to listen", || {
            daemons_started(sandbox) > earlier
        });
        daemon
    }

    fn exit_code(&mut self) -> Option<i32> {
        wait_for("the daemon to exit", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Foreground {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
