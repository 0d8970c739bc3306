//! A process that outlives its launcher: the daemon, or the keeper of a dev server.

use std::io::{self, PipeReader, PipeWriter};
use std::path::Path;
use std::process::Command;

use crate::{Home, platform};

/// Who is harmed if the process ends with its launcher, which a Windows job object can enforce.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// It is not started unless it is independent.
    EverySession,
    /// It is as independent as it can be.
    Launcher,
}

pub struct Detached {
    pub(crate) command: Command,
    pub audience: Audience,
}

/// The child's ends of its two pipes.
pub struct Streams {
    pub(crate) input: PipeReader,
    /// Both standard output and standard error.
    pub(crate) output: PipeWriter,
}

impl Detached {
    /// The arguments are plain words, with no space or quote.
    pub fn new(program: &Path, arguments: &[&str], audience: Audience) -> Self {
        let mut command = Command::new(program);
        // It must hold none of the secrets of the session that happened to start it.
        command.args(arguments).env_clear();
        for name in platform::SYSTEM_VARIABLES {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        Self { command, audience }
    }

    /// Has it work in this state directory.
    pub fn in_home(mut self, home: &Home) -> Self {
        let directory = home.path();
        self.command.env(Home::VARIABLE, directory);
        self.command.current_dir(directory);
        self
    }

    /// Starts it, and gives its input and its output.
    pub fn spawn(self) -> io::Result<(PipeWriter, PipeReader)> {
        let ((input, to_child), (from_child, output)) = (io::pipe()?, io::pipe()?);
        platform::spawn_detached(self, Streams { input, output })?;
        Ok((to_child, from_child))
    }
}
