//! Dev servers and CLI commands.
//!
//! Each runs under a keeper, a detached process of this same binary. The daemon holds no state
//! about them that it cannot read again from their [`slot`], which is all that adopting one takes.

mod command;
mod dev;
mod keeper;
mod launch;
pub(crate) mod lines;
mod log;
mod platform;
mod pocketbase;
mod programs;
mod rebase;
mod record;
mod signs;
mod slot;
mod start;
mod status;
mod tending;
mod terminal;
mod tree;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rebase_mcp_proto::Home;

pub use command::Finished;
pub use dev::{Presence, stop_all};
pub use keeper::keep;
pub use log::Position;
pub use pocketbase::program as pocketbase_program;
pub use rebase::{
    cli as rebase_cli, cli_root, declared_manager_name, dev_server as rebase_dev_server, manifest,
    root as rebase_root,
};
pub use record::Phase;
pub use slot::Slot;
pub use start::{Outset, Start};
pub use status::{DevServerRow, status};
pub use tending::tend;
pub use terminal::{Foreign, variables_of};

use crate::backend::Kind;
use crate::environment::Environment;
use crate::projects::Workspace;
use crate::results::Failure;
use crate::session::Local;

pub struct Supervisor {
    home: Home,
    /// For each slot, this daemon's calls that wait to launch a keeper there.
    queues: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
    tending: Mutex<Option<tokio::task::JoinHandle<()>>>,
}

impl Supervisor {
    pub fn new(home: &Home) -> Self {
        Self {
            home: home.clone(),
            queues: Mutex::default(),
            tending: Mutex::default(),
        }
    }

    fn queue(&self, slot: &Slot) -> Arc<tokio::sync::Mutex<()>> {
        let mut queues = self.queues.lock().unwrap();
        queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        queues.entry(slot.folder().to_owned()).or_default().clone()
    }
}

/// Where a call's child runs, and with whose environment.
#[derive(Clone)]
pub struct Site {
    pub workspace: Arc<Workspace>,
    pub kind: Kind,
    pub environment: Arc<Environment>,
    secrets: Vec<String>,
}

impl Site {
    pub fn of(local: &Local) -> Result<Self, Failure> {
        let (project, session) = (local.project()?, &local.session);
        let environment = session.context.environment.clone();
        let mut secrets = session.context.secrets(&session.daemon, Some(project));
        let values = environment.iter().chain(project.files.env.iter());
        secrets.extend(values.filter_map(|(_, value)| password_in(value)));
        // Output is masked as its lines come, so a key in PEM form is never seen whole.
        let lines = secrets.iter().flat_map(|secret| secret.lines());
        let workspace = project.workspace.clone();
        Ok(Self {
            workspace: workspace.ok_or_else(|| Failure::new("The project has no directory."))?,
            kind: project.kind,
            secrets: lines.map(|line| line.trim().to_owned()).collect(),
            environment,
        })
    }

    pub fn directory(&self) -> &Path {
        &self.workspace.directory
    }
}

/// The password of a connection string, unless hiding it would hide an everyday word.
fn password_in(value: &str) -> Option<String> {
    let url = url::Url::parse(value).ok()?;
    let password = percent_encoding::percent_decode_str(url.password()?).decode_utf8_lossy();
    let is_stock = [url.username(), "postgres", "password"].contains(&&*password);
    (!is_stock).then(|| password.into_owned())
}

/// Pauses between looks at something that is usually quick and sometimes takes minutes.
#[derive(Default)]
struct Patience(Duration);

impl Patience {
    async fn pause(&mut self) {
        self.0 = (self.0 + Duration::from_millis(2)).min(Duration::from_millis(100));
        tokio::time::sleep(self.0).await;
    }
}
