//! A Rebase project on disk whose `rebase` CLI is the stand-in, and the journal that it keeps.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::programs::{binary, executable_name};
use crate::{Launch, RebaseStandIn, Sandbox, Session, process, wait_for, write_file};

/// What the stand-in does besides its job. Each of its processes reads this as it starts.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Behaviour {
    /// Lines for a command or the backend to print.
    pub say: Vec<String>,
    /// A command's exit code. `dev` exits with it at once, unless it is 0.
    pub exit: i32,
    /// A command does not finish, and the backend does not listen, until [`RebaseProject::release`].
    pub hold: bool,
    /// The backend throws while it boots, and `dev` stays alive.
    pub boot_fails: bool,
    /// The schema has a change that loses data.
    pub destructive: bool,
    /// The frontend leaves its parent, forgets its environment and ignores SIGTERM.
    pub stubborn: bool,
    /// The backend prints as fast as it can.
    pub flood: bool,
    /// Commands and `dev` start the managed database, which outlives them.
    pub managed_database: bool,
}

/// A line of the journal: a process of the stand-in has started, listens, or has finished.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Event {
    /// `manager`, `command`, `finished`, `dev`, `watcher`, `backend`, `frontend` or `database`.
    pub role: String,
    pub pid: u32,
    pub port: Option<u16>,
    /// The arguments, joined with spaces.
    pub words: String,
    pub directory: PathBuf,
    pub variables: BTreeMap<String, String>,
}

/// The stand-in's own files in a project.
pub struct Journal(pub PathBuf);

impl Journal {
    pub fn behaviour(&self) -> Behaviour {
        let text = fs::read(self.0.join("stand-in.json")).unwrap_or_else(|_| "{}".into());
        serde_json::from_slice(&text).unwrap()
    }

    pub fn is_released(&self) -> bool {
        self.0.join("stand-in.released").exists() || self.is_deleted()
    }

    /// Windows keeps the directory itself for as long as a process works in it.
    pub fn is_deleted(&self) -> bool {
        !self.0.join("package.json").exists()
    }

    pub fn append(&self, event: &Event) {
        let path = self.0.join("stand-in.journal");
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        let line = serde_json::to_string(event).unwrap() + "\n";
        file.write_all(line.as_bytes()).unwrap();
    }

    fn read(&self) -> Vec<Event> {
        let text = fs::read_to_string(self.0.join("stand-in.journal")).unwrap_or_default();
        let lines = text
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        lines
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

pub struct RebaseProject {
    pub directory: PathBuf,
    /// Starts programs in the project's directory.
    pub launch: Launch,
    journal: Journal,
}

impl RebaseProject {
    pub const LOCAL_DATABASE: &str = "postgres://app:local-password@localhost:5432/app";
    pub const REMOTE_DATABASE: &str = "postgres://app:remote-password@db.invalid:5432/app";

    /// A pnpm project with a local database. The stand-in is its pnpm too, which is quicker.
    pub fn new(sandbox: &Sandbox, name: &str) -> Self {
        let project = Self::without_manager(sandbox, name);
        project.write("pnpm-lock.yaml", "lockfileVersion: '9.0'\n");
        install_stand_in(&project.directory.join("node_modules/.bin"), "pnpm");
        project
    }

    /// The same with no lock file and no package manager of its own.
    pub fn without_manager(sandbox: &Sandbox, name: &str) -> Self {
        let directory = sandbox.workspace(name);
        let project = Self {
            launch: sandbox.launch().dir(&directory),
            journal: Journal(directory.clone()),
            directory,
        };
        let manifest = json!({"name": "app", "private": true, "scripts": {"dev": "rebase dev"}});
        project.write("package.json", &manifest.to_string());
        project.use_database(Self::LOCAL_DATABASE);
        install_stand_in(&project.directory.join("node_modules/.bin"), "rebase");
        project
    }

    pub fn write(&self, name: &str, contents: &str) {
        write_file(self.directory.join(name), contents);
    }

    /// Rewrites `.env`. An empty URL means the managed database.
    pub fn use_database(&self, url: &str) {
        let key = RebaseStandIn::SERVICE_KEY;
        self.write(
            ".env",
            &format!("REBASE_SERVICE_KEY={key}\nDATABASE_URL={url}\n"),
        );
    }

    /// Sets the [`Behaviour`] of later processes.
    pub fn behave(&self, behaviour: Value) {
        self.write("stand-in.draft", &behaviour.to_string());
        let path = |name| self.directory.join(name);
        fs::rename(path("stand-in.draft"), path("stand-in.json")).unwrap();
    }

    pub fn release(&self) {
        self.write("stand-in.released", "");
    }

    pub fn session(&self) -> Session {
        self.launch.session()
    }

    pub fn events(&self, role: &str) -> Vec<Event> {
        let mut events = self.journal.read();
        events.retain(|event| event.role == role);
        events
    }

    /// Waits for the `count`th event of this role, counting from 1.
    #[track_caller]
    pub fn wait_for(&self, role: &str, count: usize) -> Event {
        let what = format!("{role} number {count}");
        wait_for(&what, || self.events(role).into_iter().nth(count - 1))
    }

    /// The arguments of each command so far.
    pub fn commands(&self) -> Vec<String> {
        let events = self.events("command").into_iter();
        events.map(|event| event.words).collect()
    }

    /// Asserts that no process of the stand-in is left, and forgets them all.
    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        let events = self.journal.read();
        assert!(!events.is_empty(), "nothing was ever started");
        for Event { role, pid, .. } in events {
            assert!(!process::is_alive(pid), "the {role} ({pid}) is alive");
        }
        fs::remove_file(self.directory.join("stand-in.journal")).unwrap();
    }

    /// Runs `rebase dev` as a person would in a terminal.
    pub fn start_in_terminal(&self) -> Terminal {
        let program = self
            .directory
            .join("node_modules/.bin")
            .join(executable_name("rebase"));
        let mut command = self.launch.command(program);
        command
            .arg("dev")
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        Terminal(command.spawn().unwrap())
    }
}

/// A server of the test's own, which is interrupted when this is dropped.
pub struct Terminal(pub Child);

impl Drop for Terminal {
    fn drop(&mut self) {
        let signal = if cfg!(unix) {
            process::Signal::Term
        } else {
            process::Signal::Kill
        };
        process::signal(self.0.id(), signal);
        let _ = self.0.wait();
    }
}

/// Whether a server that a test started still listens on its port.
pub fn is_listening(port: u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
}

/// Puts the stand-in into `directory` as `rebase`, or as a package manager of any other name.
pub fn install_stand_in(directory: &Path, name: &str) {
    install_program(&binary("rebase-stand-in"), directory, name);
}

pub fn install_program(program: &Path, directory: &Path, name: &str) {
    fs::create_dir_all(directory).unwrap();
    let path = directory.join(executable_name(name));
    #[cfg(unix)]
    std::os::unix::fs::symlink(program, path).unwrap();
    #[cfg(windows)]
    fs::copy(program, path).unwrap();
}
