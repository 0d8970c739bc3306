//! What the tests of projects and policies set up and look for.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{
    Launch, MockServer, Sandbox, Session, ToolResult, Value, json, programs, write_file,
};

/// Reachable only through a test's own proxy.
pub const REMOTE: &str = "http://api.invalid";
#[cfg(unix)]
pub const OTHER_REMOTE: &str = "http://other.invalid";
pub const TOKEN: &str = "made-up-narrow-token-0123456789";
pub const ENV_KEY: &str = "made-up-service-key-in-env-0123456789";
pub const STATE_KEY: &str = "made-up-service-key-in-state-0123456789";

/// A backend, or a proxy for remote ones, that says yes to everything.
pub fn backend() -> MockServer {
    MockServer::answering(Response::json(200, json!({"data": []})))
}

/// The calls that most of these tests make. A `project` of `None` is the active one.
pub trait Calls {
    fn read(&mut self, project: Option<&str>) -> ToolResult;
    fn write(&mut self, project: Option<&str>) -> ToolResult;
    fn add(&mut self, name: &str, url: &str) -> ToolResult;
    fn switch(&mut self, name: &str) -> ToolResult;
    fn current(&mut self) -> Value;
}

impl Calls for Session {
    #[track_caller]
    fn read(&mut self, project: Option<&str>) -> ToolResult {
        let arguments = json!({"collection": "books", "project": project});
        self.call("list_documents", arguments)
    }

    #[track_caller]
    fn write(&mut self, project: Option<&str>) -> ToolResult {
        self.call("create_document", new_row(project))
    }

    #[track_caller]
    fn add(&mut self, name: &str, url: &str) -> ToolResult {
        let arguments = json!({"name": name, "baseUrl": url});
        self.call("rebase_project_add", arguments).ok()
    }

    #[track_caller]
    fn switch(&mut self, name: &str) -> ToolResult {
        self.call("rebase_project_switch", json!({"name": name}))
    }

    #[track_caller]
    fn current(&mut self) -> Value {
        self.call("rebase_project_current", json!({})).json()
    }
}

pub fn new_row(project: Option<&str>) -> Value {
    json!({"collection": "books", "data": {"title": "Emma"}, "project": project})
}

/// The token that a successful read carries to `server`.
#[track_caller]
pub fn token_sent(session: &mut Session, project: Option<&str>, to: &MockServer) -> Option<String> {
    to.take_requests();
    session.read(project).ok();
    to.last_request().bearer().map(String::from)
}

/// How many requests that could change something have arrived since the last look.
pub fn changes(server: &MockServer) -> usize {
    let requests = server.take_requests().into_iter();
    requests.filter(|request| request.method != "GET").count()
}

/// The row of `project list --json` for `name`, or null.
#[track_caller]
pub fn listed(launch: &Launch, name: &str) -> Value {
    let rows = launch.run(&["project", "list", "--json"]).ok().json();
    let mut rows = rows.as_array().unwrap().iter();
    rows.find(|row| row["name"] == name)
        .cloned()
        .unwrap_or_default()
}

/// A dev server as a workspace sees one: a listener, a process, and a `state.json` that names both.
pub struct DevServer {
    pub server: MockServer,
    process: Child,
}

impl DevServer {
    pub fn start(sandbox: &Sandbox, workspace: &Path, key: &str) -> Self {
        let mut idle = sandbox.launch().daemon_command();
        let idle = idle.args(["log", "--follow"]).stdout(Stdio::null());
        let started = Self {
            server: backend(),
            process: idle.spawn().unwrap(),
        };
        write_state(workspace, &started.state(key));
        started
    }

    pub fn state(&self, key: &str) -> Value {
        let (port, pid) = (self.server.port(), self.process.id());
        json!({"port": port, "baseUrl": self.url(), "pid": pid, "serviceKey": key})
    }

    pub fn url(&self) -> String {
        format!("http://localhost:{}", self.server.port())
    }

    /// Ends the process. The file stays, and something still listens on the port.
    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for DevServer {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn write_state(workspace: &Path, state: &Value) {
    write_file(workspace.join(".rebase/state.json"), format!("{state:#}"));
}

/// Every regular file below `directory`, with its bytes.
pub fn files_in(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => files.extend(files_in(&entry.path())),
            kind if kind.is_file() => {
                files.extend(fs::read(entry.path()).map(|bytes| (entry.path(), bytes)))
            }
            _ => {}
        }
    }
    files
}

#[track_caller]
pub fn assert_on_no_disk(sandbox: &Sandbox, secret: &str) {
    let pattern = regex::bytes::Regex::new(&regex::escape(secret)).unwrap();
    for (path, bytes) in files_in(sandbox.root()) {
        assert!(!pattern.is_match(&bytes), "{} has it", path.display());
    }
}

/// Gives the sandbox the state directory that the first release wrote.
pub fn install_first_format(sandbox: &Sandbox) {
    sandbox.run(&["start"]).ok();
    sandbox.run(&["stop"]).ok();
    let fixture = programs::repository().join("tests/fixtures/format-1");
    for (path, bytes) in files_in(&fixture) {
        let below = path.strip_prefix(&fixture).unwrap();
        write_file(sandbox.state().join(below), bytes);
    }
}
