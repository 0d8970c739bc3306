//! The state that all sessions share.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use rebase_mcp_proto::Home;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::backend::Clients;
use crate::jobs::Jobs;
use crate::policy::Approvals;
use crate::policy::changes::ChangeLog;
use crate::projects::Projects;
use crate::renewal::Renewals;
use crate::session::Session;
use crate::supervisor::Supervisor;
use crate::tools::pocketbase::DeadTokens;

#[derive(Clone, clap::Args)]
pub struct Options {
    /// Leave after this long with nothing to hold, such as 30m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub idle_exit: Option<Duration>,
    /// Stop an agent's dev server this long after its workspace's last session has left
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, default_value = "30m")]
    pub linger: Duration,
    /// Run under a service manager: take its socket, and leave upgrades to it
    #[arg(long, conflicts_with = "idle_exit")]
    pub managed: bool,
    /// Serve one shim on the standard streams, for when the socket is out of reach
    #[arg(long, hide = true)]
    pub private: bool,
}

pub struct Daemon {
    pub home: Home,
    pub options: Options,
    pub started_at: Timestamp,
    pub projects: Projects,
    /// The active project of the sessions that have no workspace.
    pub homeless_choice: Mutex<Option<String>>,
    pub clients: Clients,
    pub dead_tokens: DeadTokens,
    pub renewals: Renewals,
    pub approvals: Approvals,
    pub changes: ChangeLog,
    pub jobs: Jobs,
    pub supervisor: Supervisor,
    /// Calls in flight, which a leaving daemon finishes.
    pub calls: TaskTracker,
    /// The latest release that a shim has had, when that is later than ours.
    pub newer_shim: Mutex<Option<String>>,
    asked_to_leave: CancellationToken,
    sessions: Mutex<Vec<Arc<Session>>>,
}

impl Daemon {
    /// Opens nothing: the store, the keychain, TLS and the watcher all wait for their first use.
    pub fn new(home: Home, options: Options) -> Arc<Self> {
        Arc::new(Self {
            projects: Projects::new(&home, options.private),
            changes: ChangeLog::new(&home),
            supervisor: Supervisor::new(&home),
            home,
            options,
            started_at: Timestamp::now(),
            homeless_choice: Mutex::default(),
            clients: Clients::default(),
            dead_tokens: DeadTokens::default(),
            renewals: Renewals::default(),
            approvals: Approvals::default(),
            jobs: Jobs::default(),
            calls: TaskTracker::new(),
            newer_shim: Mutex::default(),
            asked_to_leave: CancellationToken::new(),
            sessions: Mutex::default(),
        })
    }

    /// The MCP sessions, oldest first. A command from a terminal is not among them.
    pub fn sessions(&self) -> Vec<Arc<Session>> {
        self.sessions.lock().unwrap().clone()
    }

    pub fn add_session(&self, session: Arc<Session>) {
        self.sessions.lock().unwrap().push(session);
    }

    pub fn remove_session(&self, session: &Session) {
        let mut sessions = self.sessions.lock().unwrap();
        sessions.retain(|other| !std::ptr::eq(&**other, session));
        if sessions.iter().all(|other| other.workspace().is_some()) {
            *self.homeless_choice.lock().unwrap() = None;
        }
    }

    /// Whether leaving now would cost anyone something.
    pub fn is_needed(&self) -> bool {
        !self.sessions.lock().unwrap().is_empty()
            || !self.calls.is_empty()
            || !self.jobs.is_empty()
            || self.supervisor.is_tending()
            || self.renewals.is_running()
            || self.projects.vault.holds_only_copy()
    }

    /// Has the daemon finish its calls and exit. Sessions go on with the next one.
    pub fn leave(&self, reason: &str) {
        crate::log::write(&format!("Leaving: {reason}"));
        self.asked_to_leave.cancel();
    }

    pub async fn asked_to_leave(&self) {
        self.asked_to_leave.cancelled().await;
    }
}
