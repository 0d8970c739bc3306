//! One client of the daemon: its own directory and environment, and what it has been told.

mod aside;
mod catalog;
mod choice;
mod context;
mod knowledge;
mod local;
mod memory;
mod own_tools;
mod place;
mod settings;
mod turns;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, RwLock};

use futures_util::FutureExt;
use jiff::Timestamp;
use rebase_mcp_proto::handshake::Hello;
use serde_json::{Map, Value};
use tokio_util::sync::DropGuard;

pub use catalog::Catalog;
pub use context::Context;
pub use local::Local;
pub use memory::Memory;
pub use settings::Settings;

use crate::daemon::Daemon;
use crate::environment::Environment;
use crate::jobs::Reporter;
use crate::projects::{Workspace, upstream};
use crate::results::{Failure, ToolResult};
use crate::supervisor::Position;
use crate::tools::projects::PROJECT_LIST;
use crate::tools::{Effect, Progress, Target, Tool, dispatch, plain_text};

pub struct Session {
    pub daemon: Arc<Daemon>,
    pub context: Context,
    pub settings: Settings,
    pub connected_at: Timestamp,
    /// For the person who reads the shim's stderr.
    pub warnings: Vec<String>,
    /// For each workspace, how far it has read the dev server's log.
    pub log_positions: Mutex<HashMap<PathBuf, Position>>,
    /// Set once more only if the client's root turns out to be the workspace.
    workspace: RwLock<Option<Arc<Workspace>>>,
    catalog: RwLock<Arc<Catalog>>,
    /// Other workspaces that its calls have reached, which stay watched while it lasts.
    visited: Mutex<HashMap<PathBuf, Arc<Workspace>>>,
    memory: Mutex<Memory>,
    /// Hands the memory to the shim, for the next daemon.
    publish: Box<dyn Fn(String) + Send + Sync>,
    turns: turns::Turns,
    has_left: AtomicBool,
}

impl Session {
    /// Needs neither the network nor the keychain.
    pub async fn open(
        daemon: &Arc<Daemon>,
        hello: Hello,
        publish: impl Fn(String) + Send + Sync + 'static,
    ) -> Result<Arc<Self>, Failure> {
        let environment: Environment = hello.environment.into_iter().collect();
        let settings = Settings::read(&environment)?;
        let mut warnings = settings::unexpanded(&environment);
        let projects = &daemon.projects;
        projects.registry.load().await;
        let may_import =
            !projects.registry.state().has_imported && projects.registry.check_writable().is_ok();
        if let Some(path) = upstream::path(&environment).filter(|_| may_import) {
            warnings.extend(
                projects
                    .import(&path)
                    .await
                    .err()
                    .map(|failure| failure.to_string()),
            );
        }
        warnings.extend(projects.registry.state().problem.clone());

        let memory = hello
            .resume
            .and_then(|value| serde_json::from_str::<Memory>(&value).ok());
        let directory = match memory.as_ref().and_then(|memory| memory.workspace.clone()) {
            Some(known) => Some(known),
            None => place::find(&environment, &hello.directory, &mut warnings),
        };
        let session = Arc::new(Self {
            daemon: daemon.clone(),
            context: Context {
                environment: environment.into(),
                directory: hello.directory.into(),
                pid: hello.pid,
                deadline: settings.deadline,
            },
            settings,
            connected_at: Timestamp::now(),
            warnings,
            workspace: directory
                .map(|directory| projects.workspaces.open(&directory))
                .into(),
            catalog: RwLock::default(),
            visited: Mutex::default(),
            log_positions: Mutex::default(),
            memory: Mutex::default(),
            publish: Box::new(publish),
            turns: turns::Turns::default(),
            has_left: AtomicBool::new(false),
        });
        match memory {
            Some(memory) => session.resume(memory),
            None => session.learn_launch_project(),
        }
        *session.catalog.write().unwrap() = Catalog::build(&session)?.into();
        daemon.renewals.attend(&session);
        Ok(session)
    }

    pub fn workspace(&self) -> Option<Arc<Workspace>> {
        self.workspace.read().unwrap().clone()
    }

    /// The workspace's directory.
    pub fn directory(&self) -> Option<PathBuf> {
        Some(self.workspace()?.directory.clone())
    }

    /// Its own workspace, and the others that its calls have reached.
    pub fn workspaces(&self) -> Vec<PathBuf> {
        let visited = self.visited.lock().unwrap();
        visited.keys().cloned().chain(self.directory()).collect()
    }

    pub fn uses(&self, workspace: &Path) -> bool {
        self.workspaces().iter().any(|own| own == workspace)
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.read().unwrap().clone()
    }

    /// The client's name for itself.
    pub fn client(&self) -> String {
        self.recall(|memory| memory.client.clone())
            .unwrap_or_else(|| "unknown client".into())
    }

    /// Whether the client's root would be its workspace. A mistyped directory is not replaced.
    pub fn wants_root(&self) -> bool {
        let given = self.context.environment.get("REBASE_PROJECT_DIR");
        self.workspace().is_none()
            && given.is_none_or(|given| Path::new(given).is_relative())
            && !self.recall(|memory| memory.has_called)
    }

    /// Takes the client's root as the workspace of a session that found none by itself.
    pub fn adopt_root(&self, root: &Path) {
        if let Some(directory) = place::from_root(root, &self.context.environment) {
            *self.workspace.write().unwrap() =
                Some(self.daemon.projects.workspaces.open(&directory));
            self.learn_launch_project();
            if let Ok(catalog) = Catalog::build(self) {
                *self.catalog.write().unwrap() = catalog.into();
            }
        }
    }

    /// Notes that the client is gone, which is not the same as its cancelling a call.
    pub fn leave(&self) {
        self.has_left.store(true, Ordering::Relaxed);
        self.daemon.remove_session(self);
        self.daemon.supervisor.note_departure(self);
    }

    pub fn has_left(&self) -> bool {
        self.has_left.load(Ordering::Relaxed)
    }

    /// Runs the tool called `name`, or returns `None` when there is no such tool.
    pub async fn call(
        self: &Arc<Self>,
        name: &str,
        arguments: Map<String, Value>,
        reporter: Reporter<'_>,
    ) -> Option<ToolResult> {
        let _running = self.daemon.calls.token();
        let tool = self.catalog().find(name)?;
        if let Some(refusal) = self.refuse_hidden(&tool, name, &arguments) {
            return Some(refusal);
        }
        if self.wants_root() {
            self.remember(|memory| memory.has_called = true);
        }
        self.tidy_keychain();
        let goes_aside = aside::is_needed(&tool, &arguments);
        let mut turn = self.take_turn(&tool, &arguments, goes_aside).await;
        let progress = Progress::default();
        if !tool.is_long && !goes_aside {
            return Some(dispatch(self, tool, name, arguments, progress).await);
        }
        let (session, name) = (self.clone(), name.to_owned());
        let (own_tool, own_progress) = (tool.clone(), progress.clone());
        let mut work =
            async move { dispatch(&session, own_tool, &name, arguments, own_progress).await }
                .boxed();
        if goes_aside {
            work = aside::run(work, turn.take()).boxed();
        }
        Some(if tool.is_long {
            let jobs = &self.daemon.jobs;
            jobs.run(self, &tool, progress, work, reporter).await
        } else {
            work.await
        })
    }

    /// Waits for this session's earlier changes to projects that the call depends on.
    async fn take_turn(
        &self,
        tool: &Tool,
        arguments: &Map<String, Value>,
        goes_aside: bool,
    ) -> Option<DropGuard> {
        let text = |name| {
            let given = arguments.get(name).map(plain_text);
            given.filter(|text| !text.is_empty())
        };
        let earlier = self.turns.open();
        let turn = match (tool.target, tool.effect) {
            (Target::Daemon, Effect::Select) => Some(self.turns.take(None)),
            (Target::Daemon, effect) if effect.changes() => {
                Some(self.turns.take(text("name").as_deref()))
            }
            _ => goes_aside.then(|| self.turns.take(None)),
        };
        let reached = || match tool.target {
            Target::Daemon if tool.name == PROJECT_LIST || tool.effect == Effect::Select => None,
            Target::Daemon => text("name").or_else(|| Some(self.active_name())),
            _ => text("project").or_else(|| Some(self.active_name())),
        };
        let _place = (!earlier.is_empty()).then(|| self.turns.hold_place());
        turns::wait(earlier, reached).await;
        turn
    }

    /// The daemon's first call catches up, in the background, with what a keychain still owes.
    fn tidy_keychain(&self) {
        if !self.daemon.options.private && self.daemon.projects.should_tidy_keychain() {
            let (daemon, keychain) = (self.daemon.clone(), self.context.keychain());
            self.daemon.calls.spawn(async move {
                if let Err(error) = daemon.projects.move_tokens(&keychain).await {
                    crate::log::write(&format!("Imported tokens stay in projects.json: {error:#}"));
                } else if let Some(note) = daemon.projects.delete_orphans(&keychain).await {
                    crate::log::write(&note);
                }
            });
        }
    }
}
