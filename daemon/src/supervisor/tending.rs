//! Telling keepers that their workspace still has sessions, and clearing up after killed ones.
//!
//! The keeper decides when its server has been deserted, so that holds even if no daemon runs.

use std::sync::Arc;
use std::time::Duration;

use super::Supervisor;
use super::slot::Slot;
use crate::daemon::Daemon;
use crate::session::Session;

/// Lets a new daemon serve the session that is waiting for it before any record is read.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_ROUND: Duration = Duration::from_secs(15);

/// Tends the dev servers for as long as there are any. Call it when there may be a new one.
pub fn tend(daemon: &Arc<Daemon>) {
    let task = tokio::spawn(rounds(daemon.clone()));
    if let Some(earlier) = daemon.supervisor.tending.lock().unwrap().replace(task) {
        earlier.abort();
    }
}

async fn rounds(daemon: Arc<Daemon>) {
    if Slot::of_dev_servers(&daemon.home).is_empty() && Slot::of_commands(&daemon.home).is_empty() {
        return;
    }
    tokio::time::sleep(FIRST_PAUSE).await;
    daemon.supervisor.remove_obsolete_command_folders().await;
    loop {
        let mut pause = None;
        for slot in Slot::of_dev_servers(&daemon.home) {
            let _ = slot.end_abandoned_run().await;
            let Some(record) = slot.live_record() else {
                slot.remove_if_workspace_is_gone().await;
                continue;
            };
            if daemon
                .sessions()
                .iter()
                .any(|session| session.uses(&record.workspace))
            {
                slot.renew_lease();
            }
            let wanted = record.linger.map_or(LONGEST_ROUND, |linger| linger / 8);
            pause = Some(wanted.min(pause.unwrap_or(LONGEST_ROUND)));
        }
        match pause {
            Some(pause) => tokio::time::sleep(pause).await,
            None => return,
        }
    }
}

impl Supervisor {
    /// Whether there was a dev server at the last round.
    pub fn is_tending(&self) -> bool {
        let task = self.tending.lock().unwrap();
        task.as_ref().is_some_and(|task| !task.is_finished())
    }

    /// Counts the wait from now, also for a session that came and went between two rounds.
    pub fn note_departure(&self, session: &Session) {
        if self.is_tending() {
            for workspace in session.workspaces() {
                Slot::of_dev_server(&self.home, &workspace).renew_lease();
            }
        }
    }
}
