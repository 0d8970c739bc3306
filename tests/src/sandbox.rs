//! A throw-away user account: its home, state directory, workspaces and daemon.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::{self, Signal};
use crate::wait::poll;
use crate::{Launch, Run, Session, programs, wait_for};

/// The only variables of whoever runs the tests that a sandbox passes on. All but `PATH` are Windows'.
const INHERITED: [&str; 4] = ["PATH", "PATHEXT", "SystemRoot", "ComSpec"];

/// Stops its daemon and dev servers, and deletes its files, when dropped.
pub struct Sandbox {
    _directory: TempDir,
    root: PathBuf,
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

    /// Copies both binaries into a new directory, as a release of the given version. That must be
    /// as long as the real one, since it is patched into the files. See [`Launch::binaries`].
    pub fn install_release(&self, version: &str) -> PathBuf {
        let stamp = |version| format!("rebase-mcpd-release:{version}");
        let (real, wanted) = (stamp(programs::VERSION), stamp(version));
        assert_eq!(real.len(), wanted.len());
        let directory = self.root.join(version);
        for name in ["rebase-mcp", "rebase-mcpd"] {
            let original = programs::binary(name);
            let mut bytes = fs::read(&original).unwrap();
            let start = memchr::memmem::find(&bytes, real.as_bytes()).expect("no version stamp");
            bytes[start..][..wanted.len()].copy_from_slice(wanted.as_bytes());
            let copy = directory.join(original.file_name().unwrap());
            write_file(&copy, bytes);
            fs::set_permissions(&copy, original.metadata().unwrap().permissions()).unwrap();
            if cfg!(target_os = "macos") {
                // The patch has broken the signature that the linker made.
                Run::of(Command::new("codesign").args(["-fs", "-"]).arg(&copy), b"").ok();
            }
            // A process that another test forked just now may still hold the file open for writing.
            let printed = wait_for("the copy to be runnable", || {
                self.launch().command(&copy).arg("--version").output().ok()
            });
            crate::assert_contains!(String::from_utf8_lossy(&printed.stdout), version);
        }
        directory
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
        process::kill(pid);
        pid
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if !self.state().exists() {
            return;
        }
        let daemon = self.daemon_pid();
        // Not `run`, whose panic at a daemon that will not stop would abort a test that has failed.
        let mut stop = self.launch().daemon_command();
        stop.arg("stop").stdout(Stdio::null()).stderr(Stdio::null());
        if let Ok(mut stop) = stop.spawn()
            && poll(|| stop.try_wait().ok()?).is_none()
        {
            let _ = stop.kill();
            daemon.inspect(|&pid| process::signal(pid, Signal::Kill));
        }
    }
}

/// Writes a file, creating the directories above it.
pub fn write_file(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    let path = path.as_ref();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}
