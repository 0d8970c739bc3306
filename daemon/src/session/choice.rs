//! Which project a session's call reaches.

use std::path::Path;
use std::sync::Arc;

use super::{Session, place};
use crate::projects::{Change, DEFAULT, Files, Given, Project, State, Workspace, upstream};
use crate::results::{Failure, quoted};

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
            let missing = || {
                Failure::new(format!(
                    "{} is not a directory of a project.",
                    quoted(&name)
                ))
            };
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
        let entry = self.daemon.projects.registry.state().entry(&name).cloned();
        let entry = entry.map_err(|mut failure| {
            failure
                .advice
                .extend(upstream::problem(&self.context.environment));
            failure
        })?;
        let workspace = entry
            .directory
            .as_deref()
            .map(|directory| self.visit(directory));
        Project::resolve(&name, Given::Entry(&entry), workspace, self.is_narrow())
    }

    /// `project`, which was resolved as `name`, with its PocketBase dev server. That is unknown until it
    /// is looked for.
    pub async fn with_dev_server(&self, name: &str, project: Project) -> Project {
        if !self.daemon.supervisor.look_for_pocketbase(&project).await {
            return project;
        }
        // A later switch or addition may finish during the search, and must not retarget the caller.
        let is_same = |now: &Project| now.identity() == project.identity();
        let again = self.project(Some(name)).ok().filter(is_same);
        again.unwrap_or(project)
    }

    /// Makes `name` the active project of this session's workspace.
    pub async fn switch(&self, name: &str) -> Result<Project, Failure> {
        // A project that cannot be resolved must not become everyone's.
        let project = self.project(Some(name))?;
        if self.settings.pinned_project.is_none() && !self.daemon.options.private {
            self.choose((name != DEFAULT).then(|| name.to_owned()))
                .await?;
        }
        self.remember(|memory| memory.follows_workspace = true);
        self.confirm_active(&project.name);
        self.learn(&project);
        Ok(project)
    }

    async fn choose(&self, choice: Option<String>) -> Result<(), Failure> {
        // Going back to `default` must work even when the registry does not.
        if choice == self.workspace_choice() {
            return Ok(());
        }
        let (directory, chosen) = (self.directory(), choice.clone());
        let decide = move |state: &State| {
            if let Some(name) = &chosen {
                state.entry(name)?;
            }
            let change = directory.map(|directory| Change::Active(directory, chosen));
            Ok((Vec::from_iter(change), ()))
        };
        self.daemon.projects.registry.update(decide).await?;
        if self.workspace().is_none() {
            *self.daemon.homeless_choice.lock().unwrap() = choice;
        }
        Ok(())
    }

    /// What its workspace's files say.
    pub fn files(&self) -> Arc<Files> {
        let files = self.workspace().map(|workspace| workspace.files());
        files.unwrap_or_default()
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

    fn visit(&self, directory: &Path) -> Arc<Workspace> {
        let mut visited = self.visited.lock().unwrap();
        let open = || self.daemon.projects.workspaces.open(directory);
        visited.entry(directory.into()).or_insert_with(open).clone()
    }
}
