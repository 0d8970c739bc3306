//! Everything that `rebase-mcpd status` shows. It is also the shape of `status --json`.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use rebase_mcp_proto::handshake::Hello;
use serde::{Deserialize, Serialize};

use super::{ProjectRow, projects};
use crate::daemon::Daemon;
use crate::environment::Environment;
use crate::projects::{TokenPlace, upstream};
use crate::session::Session;
use crate::supervisor::{self, DevServerRow};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub daemon: Option<DaemonRow>,
    pub sessions: Vec<SessionRow>,
    pub projects: Vec<ProjectRow>,
    pub dev_servers: Vec<DevServerRow>,
    pub warnings: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DaemonRow {
    pub pid: u32,
    pub version: String,
    pub started_at: Timestamp,
    pub socket: PathBuf,
    pub managed: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SessionRow {
    pub client: String,
    pub pid: u32,
    pub workspace: Option<PathBuf>,
    pub project: String,
    pub base_url: Option<String>,
    pub connected_at: Timestamp,
    /// Its own limits and liberties, such as `read-only`.
    pub modes: Vec<String>,
}

pub async fn report(daemon: &Arc<Daemon>, hello: Hello) -> Status {
    let environment: Environment = hello.environment.iter().cloned().collect();
    let own = super::open_session(daemon, hello).await;
    daemon.projects.registry.load().await;
    let dev_servers = supervisor::status(daemon).await;
    let mut warnings = warnings(daemon, &environment);
    warnings.extend(own.as_ref().err().map(ToString::to_string));
    warnings.extend(
        own.as_ref()
            .ok()
            .and_then(|session| session.catalog().problem.clone()),
    );
    Status {
        daemon: Some(DaemonRow {
            pid: std::process::id(),
            version: rebase_mcp_proto::version().into(),
            started_at: daemon.started_at,
            socket: daemon.home.socket(),
            managed: daemon.options.managed,
        }),
        sessions: daemon
            .sessions()
            .iter()
            .map(|session| session_row(session))
            .collect(),
        projects: projects::rows(daemon, own.as_deref().ok()).await,
        dev_servers,
        warnings,
    }
}

fn session_row(session: &Session) -> SessionRow {
    let settings = &session.settings;
    let modes = [
        (settings.is_read_only, "read-only"),
        (settings.allows_remote_writes, "remote writes"),
        (settings.pinned_project.is_some(), "pinned"),
    ];
    SessionRow {
        client: session.client(),
        pid: session.context.pid,
        workspace: session.directory(),
        project: session.active_name(),
        base_url: session
            .project(None)
            .ok()
            .and_then(|project| Some(project.url()?.to_string())),
        connected_at: session.connected_at,
        modes: modes
            .into_iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, name)| name.into())
            .collect(),
    }
}

fn warnings(daemon: &Daemon, environment: &Environment) -> Vec<String> {
    let mut warnings = crate::policy::open_targets(daemon);
    let state = daemon.projects.registry.state();
    warnings.extend(state.problem.clone());
    if let Some(newer) = &*daemon.newer_shim.lock().unwrap() {
        warnings.push(format!(
            "Release {newer} is installed, and this daemon is older. Run `rebase-mcpd restart`."
        ));
    }
    for entry in state.projects.values() {
        if let Some(place @ TokenPlace::Memory(_)) = &entry.token {
            let fate = match daemon.projects.vault.peek(place) {
                Some(_) => "is only in the daemon's memory, as no keychain would take it",
                None => "was only in the memory of an earlier daemon. Add the project again",
            };
            warnings.push(format!("The token of project {:?} {fate}.", entry.name));
        }
    }
    warnings.extend(upstream::path(environment).and_then(|path| upstream::warning(&path)));
    match daemon.approvals.waiting().len() {
        0 => {}
        1 => warnings.push("1 refused call awaits an answer. See `rebase-mcpd approve`.".into()),
        count => warnings.push(format!(
            "{count} refused calls await an answer. See `rebase-mcpd approve`."
        )),
    }
    warnings
}
