//! A throw-away user account: its home, state directory, workspaces and daemon.

use std::cell::Cell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::{self, Signal};
use crate::wait::poll;
use crate::{Launch, Run, Session};

/// The only variables of whoever runs the tests that a sandbox passes on. All but `PATH` are Windows'.
const INHERITED: [&str; 4] = ["PATH", "PATHEXT", "SystemRoot", "ComSpec"];

/// Stops its daemon and dev servers, and deletes its files, when dropped.
pub struct Sandbox {
    _directory: TempDir,
    root: PathBuf,
    daemon_was_killed: Cell<bool>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let directory = tempfile::Builder::new().prefix("mcpd").tempdir().unwrap();
        let sandbox = Sandbox {
            root: dunce::canonicalize(directory.path()).unwrap(),
            _directory: directory,
            daemon_was_killed: Cell::new(false),
        };
        sandbox.directory("");
        fs::create_dir(sandbox.root.join("tmp")).unwrap();
        sandbox
    }

    /// The directory that holds everything else.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// `HOME`, and where commands and sessions start unless told otherwise.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// `REBASE_MCPD_HOME`. It is also the default place, and the product creates it.
    pub fn state(&self) -> PathBuf {
        self.home().join(".rebase").join("mcpd")
    }

    /// Creates a plain directory under home.
    pub fn directory(&self, name: &str) -> PathBuf {
        let path = self.home().join(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    /// Creates a Rebase project directory under home.
    pub fn workspace(&self, name: &str) -> PathBuf {
        let path = self.directory(name);
        let manifest = json!({
            "rebase": "^1",
            "apps": {"backend": {"type": "backend", "runtime": "managed"}},
        });
        write_file(path.join("rebase.json"), manifest.to_string());
        path
    }

    /// Creates a PocketBase project directory under home.
    pub fn pocketbase_workspace(&self, name: &str) -> PathBuf {
        let path = self.directory(name);
        fs::create_dir_all(path.join("pb_migrations")).unwrap();
        path
    }

    /// A way to start programs in this sandbox, to be refined with a directory and variables.
    pub fn launch(&self) -> Launch {
        let temporary = self.root.join("tmp");
        // A bus address that leads nowhere keeps the real keychain out of reach.
        let mut no_bus = OsString::from("unix:path=");
        no_bus.push(self.root.join("no-bus"));
        Launch::new(self.home())
            .envs(
                INHERITED
                    .iter()
                    .filter_map(|name| Some((name, env::var_os(name)?))),
            )
            .envs(["HOME", "USERPROFILE"].map(|name| (name, self.home())))
            .envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, &temporary)))
            .env("REBASE_MCPD_HOME", self.state())
            .env("DBUS_SESSION_BUS_ADDRESS", no_bus)
    }

    /// Runs `rebase-mcpd` with these arguments, from home.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Run {
        self.launch().run(arguments)
    }

    /// Starts a session from home with these variables, such as a backend's `environment()`.
    #[track_caller]
    pub fn session(&self, variables: Vec<(&str, String)>) -> Session {
        self.launch().envs(variables).session()
    }

    /// `status --json`, of a daemon that must be running.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.run(&["status", "--json"]).ok().json()
    }

    /// The daemon's process id, if one answers.
    pub fn daemon_pid(&self) -> Option<u32> {
        let status: Value = serde_json::from_str(&self.run(&["status", "--json"]).stdout).ok()?;
        status["daemon"]["pid"].as_u64()?.try_into().ok()
    }

    /// Ends the daemon as `kill -9` does, and returns the process id that it had.
    #[track_caller]
    pub fn kill_daemon(&self) -> u32 {
        let pid = self.daemon_pid().expect("no daemon is running");
        self.daemon_was_killed.set(true);
        process::kill(pid);
        pid
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if !self.state().exists() {
            return;
        }
        if self.daemon_was_killed.get() {
            // Dev servers outlive a crash, and only a new daemon can find and stop them.
            self.run(&["start"]);
        }
        if let Some(pid) = self.daemon_pid() {
            self.run(&["stop"]);
            if poll(|| (!process::is_alive(pid)).then_some(())).is_none() {
                process::signal(pid, Signal::Kill);
            }
        }
    }
}

/// Writes a file, creating the directories above it.
pub fn write_file(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    let path = path.as_ref();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}
