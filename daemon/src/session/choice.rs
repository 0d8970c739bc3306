//! Which project a session's call reaches, and whether the session has been told of it.

use std::path::Path;
use std::sync::Arc;

use super::{Memory, Session, place};
use crate::backend::Kind;
use crate::projects::{Change, DEFAULT, Given, Project, State, Workspace, named_token, variables};
use crate::results::{Failure, quoted};

/// Something about a project that its session does not know yet.
pub enum Surprise {
    /// Someone else switched the workspace away from this project.
    SwitchedFrom(String),
    /// The name pointed at this before.
    MovedFrom(String),
}

impl Session {
    /// The project that a call with no `project` reaches.
    pub fn active_name(&self) -> String {
        if let Some(pinned) = &self.settings.pinned_project {
            return pinned.clone();
        }
        let follows =
            self.recall(|memory| memory.follows_workspace) && !self.daemon.options.private;
        follows
            .then(|| self.workspace_choice())
            .flatten()
            .unwrap_or(DEFAULT.into())
    }

    fn workspace_choice(&self) -> Option<String> {
        let state = self.daemon.projects.registry.state();
        match self.workspace() {
            Some(workspace) => state.active.get(&workspace.directory).cloned(),
            None => self
                .daemon
                .homeless_choice
                .lock()
                .unwrap()
                .clone()
                .filter(|name| state.projects.contains_key(name)),
        }
    }

    /// The project that `requested` names, or else the active one.
    pub fn project(&self, requested: Option<&str>) -> Result<Project, Failure> {
        self.check_pin(requested)?;
        let name = requested.map_or_else(|| self.active_name(), String::from);
        let environment = Given::Environment(&self.context.environment);
        if name == DEFAULT {
            return Project::resolve(DEFAULT, environment, self.workspace(), self.is_narrow());
        }
        if self.daemon.options.private {
            self.daemon.projects.registry.check_writable()?;
        }
        if Path::new(&name).is_absolute() {
            let missing = || Failure::new(format!("{} is not a directory.", quoted(&name)));
            let directory = place::from_root(Path::new(&name), &self.context.environment)
                .ok_or_else(missing)?;
            let name = directory.to_string_lossy();
            return Project::resolve(
                &name,
                Given::Nothing,
                Some(self.visit(&directory)),
                self.is_narrow(),
            );
        }
        let entry = self.daemon.projects.registry.state().entry(&name)?.clone();
        let workspace = entry
            .directory
            .as_deref()
            .map(|directory| self.visit(directory));
        Project::resolve(&name, Given::Entry(&entry), workspace, self.is_narrow())
    }

    /// Makes `name` the active project of this session's workspace.
    pub async fn switch(&self, name: &str) -> Result<Project, Failure> {
        self.check_pin(Some(name))?;
        if self.settings.pinned_project.is_none()
            && !(self.daemon.options.private && name == DEFAULT)
        {
            let choice = (name != DEFAULT).then(|| name.to_owned());
            let (directory, chosen) = (self.directory(), choice.clone());
            let decide = move |state: &State| {
                chosen
                    .as_deref()
                    .map(|name| state.entry(name))
                    .transpose()?;
                Ok((
                    Vec::from_iter(directory.map(|directory| Change::Active(directory, chosen))),
                    (),
                ))
            };
            // Going back to `default` must work even when the registry does not.
            if choice != self.workspace_choice() {
                self.daemon.projects.registry.update(decide).await?;
            }
            if self.workspace().is_none() {
                *self.daemon.homeless_choice.lock().unwrap() = choice;
            }
        }
        let project = self.project(Some(name))?;
        self.remember(|memory| {
            (memory.follows_workspace, memory.active) = (true, project.name.clone());
            memory
                .identities
                .insert(project.name.clone(), project.identity());
        });
        Ok(project)
    }

    /// What the session does not know about `project`, which it `named` or else got as the active one.
    pub fn surprise(&self, project: &Project, named: bool) -> Option<Surprise> {
        let identity = project.identity();
        let (believed, known) = self.recall(|memory| {
            (
                memory.active.clone(),
                memory.identities.get(&project.name).cloned(),
            )
        });
        if believed != project.name {
            if !named {
                return Some(Surprise::SwitchedFrom(believed));
            }
            if project.name == self.active_name() {
                self.remember(|memory| memory.active = project.name.clone());
            }
        }
        match known {
            Some(before) if before != identity => return Some(Surprise::MovedFrom(before)),
            Some(_) => {}
            None => self.learn(project),
        }
        None
    }

    /// Notes that the session now knows where `project` points.
    pub fn learn(&self, project: &Project) {
        self.remember(|memory| {
            drop(
                memory
                    .identities
                    .insert(project.name.clone(), project.identity()),
            )
        });
    }

    pub(super) fn learn_launch_project(&self) {
        let environment = &self.context.environment;
        let files = self
            .workspace()
            .map(|workspace| workspace.files())
            .unwrap_or_default();
        let kind = Given::Environment(environment).kind(&files);
        let names_backend = environment.get(variables(kind)[0]).is_some()
            || named_token(environment, kind, &files).is_some();
        self.memory.lock().unwrap().follows_workspace = !names_backend;
        let (name, active) = (self.active_name(), self.project(None).ok());
        let pinned_kind = active
            .as_ref()
            .map(|project| project.kind)
            .filter(|_| self.settings.pinned_project.is_some());
        self.remember(|memory| {
            memory.workspace = self.directory();
            memory.kinds = [pinned_kind.unwrap_or(kind)]
                .into_iter()
                .chain(active.as_ref().map(|p| p.kind))
                .collect();
            memory.active = active.as_ref().map_or(name, |project| project.name.clone());
            memory.identities = active
                .iter()
                .map(|project| (project.name.clone(), project.identity()))
                .collect();
        });
    }

    pub(super) fn resume(&self, memory: Memory) {
        // That choice was only in the last daemon's memory, and its sessions never left.
        if memory.workspace.is_none() && memory.follows_workspace && memory.active != DEFAULT {
            self.daemon
                .homeless_choice
                .lock()
                .unwrap()
                .get_or_insert(memory.active.clone());
        }
        *self.memory.lock().unwrap() = memory;
    }

    fn check_pin(&self, requested: Option<&str>) -> Result<(), Failure> {
        match (&self.settings.pinned_project, requested) {
            (Some(pinned), Some(other)) if pinned != other => Err(Failure::new(format!(
                "REBASE_MCP_PROJECT pins this session to project {}, so it cannot use {}.",
                quoted(pinned),
                quoted(other)
            ))),
            _ => Ok(()),
        }
    }

    /// Whether it was launched with a Rebase token, which a discovered key must never widen.
    fn is_narrow(&self) -> bool {
        let files = self
            .workspace()
            .map(|workspace| workspace.files())
            .unwrap_or_default();
        let environment = &*self.context.environment;
        let has_token = |environment| named_token(environment, Kind::Rebase, &files).is_some();
        // With a URL of its own, the session is not using what `.env` describes.
        has_token(environment)
            || (has_token(&files.env) && environment.get("REBASE_BASE_URL").is_none())
    }

    fn visit(&self, directory: &Path) -> Arc<Workspace> {
        let mut visited = self.visited.lock().unwrap();
        let open = || self.daemon.projects.workspaces.open(directory);
        visited.entry(directory.into()).or_insert_with(open).clone()
    }
}
