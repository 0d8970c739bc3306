//! Running one CLI command under a keeper, so that neither a departing client nor a dying daemon
//! can interrupt a migration.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::runtime::Handle;
use tokio::sync::OwnedMutexGuard;

use super::launch::{Invocation, Launched, Plan};
use super::record::{Phase, Record, Role};
use super::slot::Slot;
use super::{Patience, Site, Supervisor};
use crate::blocking;
use crate::tools::Progress;

/// How many commands that only read may run in one workspace at once.
const READERS: usize = 4;

/// The right to run one command. Dropping it stops the command.
pub struct Turn {
    slot: Slot,
    running: Option<String>,
    queue: Arc<OwnedMutexGuard<()>>,
    /// A command whose daemon went away before it had finished.
    pub uncollected: Option<Record>,
}

pub struct Finished {
    pub record: Record,
    pub output: String,
}

impl Supervisor {
    /// Waits until no other changing command runs in the workspace, this daemon's or an earlier one's.
    pub async fn turn_to_change(&self, workspace: &Path, progress: &Progress) -> Result<Turn> {
        let slot = Slot::of_command(&self.home, workspace, "");
        progress.report("Waiting for another command in this project");
        let queue = self.queue(&slot).lock_owned().await;
        self.take_turn(slot, queue).await
    }

    pub async fn turn_to_read(&self, workspace: &Path) -> Result<Turn> {
        let mut patience = Patience::default();
        loop {
            for reader in 0..READERS {
                let slot = Slot::of_command(&self.home, workspace, &format!("-read-{reader}"));
                if let (false, Ok(queue)) = (slot.has_keeper(), self.queue(&slot).try_lock_owned())
                {
                    let mut turn = self.take_turn(slot, queue).await?;
                    turn.uncollected = None;
                    return Ok(turn);
                }
            }
            patience.pause().await;
        }
    }

    pub(super) async fn remove_obsolete_command_folders(&self) {
        for slot in Slot::of_commands(&self.home) {
            slot.remove_if_workspace_is_gone().await;
        }
    }

    async fn take_turn(&self, slot: Slot, queue: OwnedMutexGuard<()>) -> Result<Turn> {
        // A daemon under a service manager may see many worktrees between two starts.
        if !slot.folder().exists() {
            self.remove_obsolete_command_folders().await;
        }
        slot.until_vacant().await;
        slot.end_abandoned_run().await?;
        Ok(Turn {
            uncollected: slot.record()?,
            slot,
            running: None,
            queue: queue.into(),
        })
    }
}

impl Turn {
    pub async fn run(
        mut self,
        site: &Site,
        invocation: Invocation,
        deadline: Duration,
        progress: &Progress,
    ) -> Result<Finished> {
        let plan = Plan {
            deadline: Some(deadline),
            ..Plan::new(self.slot.clone(), site, Role::Command, invocation)
        };
        progress.report(format!("Running {}", plan.invocation.describe()));
        self.running = Some(plan.run.clone());
        // A cancelled call keeps its turn until the keeper has the slot.
        let queue = self.queue.clone();
        match blocking(move || plan.launch().inspect(|_| drop(queue))).await? {
            Launched::Started => {}
            Launched::Occupied => {
                bail!("Another daemon has just started a command here. Try again.")
            }
            Launched::Failed(reason) => {
                self.slot.forget();
                bail!("Error spawning command: {reason}");
            }
        }
        self.slot.until_vacant().await;
        self.slot.end_abandoned_run().await?;
        let run = self.running.take();
        let slot = self.slot.clone();
        blocking(move || {
            let Some(record) = slot
                .record()?
                .filter(|record| Some(&record.run) == run.as_ref())
            else {
                bail!("The command ran, but its record is gone, so its outcome is unknown.");
            };
            let excerpt = slot.log().read_from(0);
            slot.forget();
            let gap = if excerpt.has_gap {
                "[earlier output dropped]\n"
            } else {
                ""
            };
            let output = format!("{gap}{}", excerpt.text.trim());
            Ok(Finished { record, output })
        })
        .await
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let (Some(run), Ok(runtime)) = (self.running.take(), Handle::try_current()) {
            // A daemon that is forced out drops its calls too. It runs no further task, so only a
            // cancellation gets as far as stopping the command.
            let slot = self.slot.clone();
            runtime.spawn(async move { slot.ask_to_stop(&run) });
        }
    }
}

impl Record {
    /// How a command ended, to follow its name in a sentence.
    pub fn ending(&self) -> String {
        match (self.phase, self.exit_code) {
            (Phase::Exited, Some(code)) => format!("exited with code {code}"),
            (Phase::Exited, None) => "could not be started".to_owned(),
            (Phase::TimedOut, _) => "was stopped at its deadline".to_owned(),
            (Phase::Stopped, _) => "was stopped".to_owned(),
            _ => "was cut short when its keeper was killed".to_owned(),
        }
    }
}
