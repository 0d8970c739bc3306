//! Finding and stopping a workspace's dev server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rebase_mcp_proto::Home;

use super::record::{Phase, Record};
use super::slot::Slot;
use super::terminal::{self, Foreign};
use super::{Site, Supervisor};
use crate::backend::{BaseUrl, Kind};
use crate::blocking;
use crate::projects::{DevServer, Project, Workspace};

/// A keeper needs at most ten seconds to end its tree.
const TIME_TO_STOP: Duration = Duration::from_secs(20);

pub enum Presence {
    /// Under a keeper, whichever daemon started that.
    Kept(Record),
    /// Someone else's. It is used, and never signalled.
    Foreign(Foreign),
    Absent,
}

impl Presence {
    /// May read the whole process table, so it stays off the path of ordinary calls.
    pub async fn of(home: &Home, workspace: &Arc<Workspace>, kind: Kind) -> Result<Self> {
        let slot = Slot::of_dev_server(home, &workspace.directory);
        // Otherwise the orphans of a killed keeper would pass for someone else's server.
        slot.end_abandoned_run().await?;
        if let Some(record) = slot.live_record() {
            return Ok(Self::Kept(record));
        }
        let workspace = workspace.clone();
        let foreign = blocking(move || foreign(&workspace, kind)).await;
        // A keeper may have started while we looked.
        let kept = slot.live_record().map(Self::Kept);
        Ok(kept.or(foreign.map(Self::Foreign)).unwrap_or(Self::Absent))
    }
}

fn foreign(workspace: &Workspace, kind: Kind) -> Option<Foreign> {
    workspace.forget();
    let in_state = (kind == Kind::Rebase).then(|| workspace.dev_server());
    let in_state = in_state.flatten().filter(terminal::accepts_connections);
    let in_state = in_state.map(|server| Foreign {
        pid: server.pid,
        url: Some(server.url),
    });
    in_state.or_else(|| terminal::find(&workspace.directory, kind, None))
}

impl Supervisor {
    /// Stops the server if it is ours, and returns what there was.
    pub async fn stop(&self, site: &Site) -> Result<Presence> {
        let slot = Slot::of_dev_server(&self.home, site.directory());
        let _queue = self.queue(&slot).lock_owned().await;
        let presence = Presence::of(&self.home, &site.workspace, site.kind).await?;
        if let Presence::Kept(record) = &presence {
            stop(&slot, &record.run).await?;
        }
        site.workspace.forget();
        site.workspace.set_pocketbase(None);
        Ok(presence)
    }

    /// Brings a PocketBase project's workspace up to date with its server, whoever started that.
    /// Returns whether the project has to be resolved again.
    pub async fn look_for_pocketbase(&self, project: &Project) -> bool {
        let has_no_url = project.kind == Kind::PocketBase && project.configured_url().is_none();
        match &project.workspace {
            Some(workspace) if has_no_url && !workspace.has_recent_pocketbase() => {
                workspace.set_pocketbase(self.pocketbase(workspace).await);
                true
            }
            _ => false,
        }
    }

    /// The workspace whose server, under a keeper, listens at `url`.
    pub fn workspace_served_at(&self, url: &BaseUrl) -> Option<PathBuf> {
        let slots = self
            .is_tending()
            .then(|| Slot::of_dev_servers(&self.home))?;
        let mut records = slots.iter().filter_map(Slot::live_record);
        let is_there = |record: &Record| {
            record
                .url
                .as_ref()
                .is_some_and(|own| own.origin() == url.origin())
        };
        Some(records.find(is_there)?.workspace)
    }

    async fn pocketbase(&self, workspace: &Workspace) -> Option<DevServer> {
        // The last one is cheaper to confirm than to find again.
        let last = workspace.pocketbase().map(|server| server.pid);
        let directory = workspace.directory.clone();
        let (pid, url) = match Slot::of_dev_server(&self.home, &directory).live_record() {
            Some(record) if record.phase == Phase::Running && record.is_of(Kind::PocketBase) => {
                (record.pid?, record.url?)
            }
            Some(_) => return None,
            None => {
                let find = move |only| terminal::find(&directory, Kind::PocketBase, only);
                let found = blocking(move || last.and_then(|_| find(last)).or_else(|| find(None)));
                found
                    .await
                    .and_then(|found| Some((found.pid, found.url?)))?
            }
        };
        Some(DevServer {
            url,
            pid,
            service_key: None,
            running_at: jiff::Timestamp::now(),
        })
    }
}

/// Returns when the run's whole tree is gone.
pub(super) async fn stop(slot: &Slot, run: &str) -> Result<()> {
    slot.ask_to_stop(run)?;
    let stopped = tokio::time::timeout(TIME_TO_STOP, slot.until_over(run)).await;
    stopped.context(
        "The dev server's keeper does not answer; `rebase-mcpd status --json` has its pid",
    )?;
    slot.end_abandoned_run().await?;
    Ok(())
}

/// Stops every dev server that a keeper has. Needs no daemon.
pub async fn stop_all(home: &Home) -> Result<usize> {
    let stops = Slot::of_dev_servers(home)
        .into_iter()
        .map(async |slot| match slot.live_record() {
            Some(record) => stop(&slot, &record.run).await.map(|()| true),
            None => Ok(slot.end_abandoned_run().await?),
        });
    let outcomes = futures_util::future::join_all(stops).await;
    outcomes
        .into_iter()
        .map(|stopped| stopped.map(usize::from))
        .sum()
}
