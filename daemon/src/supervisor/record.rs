//! What a keeper writes down about its run. It holds no environment and no secret.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::backend::{BaseUrl, Kind};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: u32,
    /// New for each keeper. Restarts after a crash stay within one run.
    pub run: String,
    pub workspace: PathBuf,
    pub role: Role,
    /// The command, as a person would type it.
    pub command: String,
    pub started_at: jiff::Timestamp,
    pub phase: Phase,
    pub keeper_pid: u32,
    pub pid: Option<u32>,
    /// Where the server said that it listens.
    pub url: Option<BaseUrl>,
    pub restarts: u32,
    /// How the child last ended: its exit code, or -1 for a signal.
    pub exit_code: Option<i32>,
    /// After how long without a session the server stops. A person's server has none.
    pub linger: Option<Duration>,
}

impl Record {
    pub fn is_of(&self, kind: Kind) -> bool {
        self.role == kind.into()
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Rebase,
    PocketBase,
    Command,
}

impl From<Kind> for Role {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Rebase => Self::Rebase,
            Kind::PocketBase => Self::PocketBase,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Starting,
    Running,
    /// Alive, but it has said that its backend is down.
    Failing,
    /// Waiting to be started again after a crash.
    Restarting,
    /// Its processes are being ended.
    Stopping,
    /// Ended by itself: a command has finished, or a server has crashed for the last time.
    Exited,
    Stopped,
    TimedOut,
    /// Its keeper was killed, or the machine went down.
    Lost,
}

impl Phase {
    pub fn is_final(self) -> bool {
        matches!(
            self,
            Self::Exited | Self::Stopped | Self::TimedOut | Self::Lost
        )
    }
}
