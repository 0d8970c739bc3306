//! The directory, environment and client identity that a command or session starts with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use url::Url;

use crate::programs::{binary, executable_name};
use crate::{Run, Session};

/// Which generation of MCP a session speaks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    /// Opens with `initialize`, asking for this revision.
    Legacy(&'static str),
    /// Revision 2026-07-28: no handshake, and `_meta` on every request.
    Modern,
}

impl Era {
    pub const LEGACY: Era = Era::Legacy("2025-11-25");
    pub const BOTH: [Era; 2] = [Era::LEGACY, Era::Modern];
}

/// How a session introduces itself.
#[derive(Clone)]
pub(crate) struct Client {
    pub era: Era,
    pub name: String,
    pub capabilities: Value,
    pub roots: Option<Vec<Value>>,
}

/// Made by [`crate::Sandbox::launch`]. Each setter returns a changed copy, so one can be reused.
#[derive(Clone)]
pub struct Launch {
    directory: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    binaries: Option<PathBuf>,
    input: Vec<u8>,
    is_capped: bool,
    client: Client,
}

impl Launch {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Launch {
            directory,
            variables: BTreeMap::new(),
            binaries: None,
            input: Vec::new(),
            is_capped: false,
            client: Client {
                era: Era::LEGACY,
                name: "test-client".into(),
                capabilities: json!({}),
                roots: None,
            },
        }
    }

    fn with(&self, change: impl FnOnce(&mut Launch)) -> Launch {
        let mut copy = self.clone();
        change(&mut copy);
        copy
    }

    /// The working directory.
    pub fn dir(&self, directory: impl AsRef<Path>) -> Launch {
        self.with(|launch| launch.directory = directory.as_ref().into())
    }

    pub fn env(&self, name: &str, value: impl AsRef<OsStr>) -> Launch {
        self.envs([(name, value)])
    }

    pub fn envs(
        &self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Launch {
        let owned = variables
            .into_iter()
            .map(|(name, value)| (name.as_ref().into(), value.as_ref().into()));
        self.with(|launch| launch.variables.extend(owned))
    }

    pub fn without_env(&self, name: &str) -> Launch {
        self.with(|launch| drop(launch.variables.remove(OsStr::new(name))))
    }

    /// Puts `directory` first on `PATH`.
    pub fn path_first(&self, directory: impl AsRef<Path>) -> Launch {
        let rest = self.variables.get(OsStr::new("PATH"));
        let directories = std::iter::once(directory.as_ref().to_owned())
            .chain(rest.into_iter().flat_map(std::env::split_paths));
        self.env("PATH", std::env::join_paths(directories).unwrap())
    }

    /// Takes `rebase-mcp` and `rebase-mcpd` from another directory.
    pub fn binaries(&self, directory: impl AsRef<Path>) -> Launch {
        self.with(|launch| launch.binaries = Some(directory.as_ref().into()))
    }

    /// On Linux, ends any process of the product that passes 256 MiB of data or 40 s of processor time.
    /// It starts with room for 1,024 open files, as a service does.
    pub fn capped(&self) -> Launch {
        // Each thread's stack counts as data, so their number must not follow the machine's cores.
        self.env("TOKIO_WORKER_THREADS", "2")
            .with(|launch| launch.is_capped = cfg!(target_os = "linux"))
    }

    /// What a command reads on its stdin.
    pub fn stdin(&self, input: impl AsRef<[u8]>) -> Launch {
        self.with(|launch| launch.input = input.as_ref().into())
    }

    pub fn era(&self, era: Era) -> Launch {
        self.with(|launch| launch.client.era = era)
    }

    pub fn client_name(&self, name: &str) -> Launch {
        self.with(|launch| launch.client.name = name.into())
    }

    /// Declares a client capability, such as `elicitation`.
    pub fn capability(&self, name: &str, value: Value) -> Launch {
        self.with(|launch| launch.client.capabilities[name] = value)
    }

    /// Declares roots, and answers `roots/list` with these whenever the session is waiting.
    pub fn roots(&self, directories: &[&Path]) -> Launch {
        let roots = directories
            .iter()
            .map(|directory| json!({"uri": Url::from_file_path(directory).unwrap().as_str()}));
        self.capability("roots", json!({"listChanged": true}))
            .with(|launch| launch.client.roots = Some(roots.collect()))
    }

    /// Any program, with this directory and exactly these variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.directory)
            .env_clear()
            .envs(&self.variables);
        command
    }

    fn product(&self, name: &str) -> Command {
        let program = match &self.binaries {
            Some(directory) => directory.join(executable_name(name)),
            None => binary(name),
        };
        if !self.is_capped {
            return self.command(program);
        }
        let mut shell = self.command("/bin/sh");
        let script = r#"ulimit -d 262144 && ulimit -t 40 && ulimit -Sn 1024 && exec "$0" "$@""#;
        shell.args(["-c", script]).arg(program);
        shell
    }

    /// `rebase-mcpd`, for a test that spawns it by itself.
    pub fn daemon_command(&self) -> Command {
        self.product("rebase-mcpd")
    }

    /// `rebase-mcp`, for a test that spawns it by itself.
    pub fn shim_command(&self) -> Command {
        self.product("rebase-mcp")
    }

    /// Runs `rebase-mcpd` with these arguments to its end.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(self.daemon_command().args(arguments), &self.input)
    }

    /// Starts a shim and completes the opening exchange of its era.
    #[track_caller]
    pub fn session(&self) -> Session {
        let mut session = self.unopened_session();
        session.open();
        session
    }

    /// Starts a shim and sends nothing.
    pub fn unopened_session(&self) -> Session {
        self.session_over(self.shim_command())
    }

    /// An unopened session with any MCP server that speaks on its stdio.
    pub fn session_over(&self, command: Command) -> Session {
        Session::spawn(command, self.client.clone())
    }
}
