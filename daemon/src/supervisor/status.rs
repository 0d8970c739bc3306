//! The dev servers' part of `rebase-mcpd status`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Presence;
use super::record::{Phase, Record};
use super::slot::Slot;
use crate::backend::{BaseUrl, Kind};
use crate::daemon::Daemon;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DevServerRow {
    pub workspace: PathBuf,
    /// `starting`, `running`, `failing`, `restarting`, `stopping`, `crashed`, or `terminal`.
    pub state: String,
    pub url: Option<BaseUrl>,
    pub pid: Option<u32>,
    pub keeper_pid: Option<u32>,
    pub restarts: u32,
    pub exit_code: Option<i32>,
}

/// Every server that runs or has crashed, and those in terminals of workspaces that are in use.
pub async fn status(daemon: &Daemon) -> Vec<DevServerRow> {
    let mut servers = Vec::new();
    for workspace in daemon.projects.workspaces.all() {
        let kind = workspace.files().kind.unwrap_or(Kind::Rebase);
        if let Ok(Presence::Foreign(foreign)) = Presence::of(&daemon.home, &workspace, kind).await {
            servers.push(DevServerRow {
                workspace: workspace.directory.clone(),
                state: "terminal".into(),
                url: foreign.url,
                pid: Some(foreign.pid),
                ..DevServerRow::default()
            });
        }
    }
    for slot in Slot::of_dev_servers(&daemon.home) {
        let _ = slot.end_abandoned_run().await;
        let kept = slot.record().ok().flatten().and_then(DevServerRow::of);
        let is_new = |kept: &DevServerRow| {
            servers
                .iter()
                .all(|known| known.workspace != kept.workspace)
        };
        servers.extend(kept.filter(is_new));
    }
    servers.sort_by(|one, other| one.workspace.cmp(&other.workspace));
    servers
}

impl DevServerRow {
    fn of(record: Record) -> Option<Self> {
        let state = match record.phase {
            Phase::Starting => "starting",
            Phase::Running => "running",
            Phase::Failing => "failing",
            Phase::Restarting => "restarting",
            Phase::Stopping => "stopping",
            Phase::Exited if record.workspace.exists() => "crashed",
            _ => return None,
        };
        let is_live = !record.phase.is_final();
        Some(Self {
            workspace: record.workspace,
            state: state.into(),
            url: record.url.filter(|_| record.phase == Phase::Running),
            pid: record.pid.filter(|_| is_live),
            keeper_pid: is_live.then_some(record.keeper_pid),
            restarts: record.restarts,
            exit_code: record.exit_code,
        })
    }
}
