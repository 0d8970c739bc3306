//! What a session has been told about its projects. A write goes only where its session expects.

use super::{Memory, Session};
use crate::backend::Kind;
use crate::projects::{DEFAULT, Given, Project, named_token, variables};

/// Something about a project that its session has not confirmed.
pub enum Surprise {
    /// Someone else switched the workspace away from this project.
    SwitchedFrom(String),
    /// The name pointed at this before.
    MovedFrom(String),
}

impl Session {
    /// What the session does not know about `project`, which it `named` or else got as the active one.
    pub fn surprise(&self, project: &Project, named: bool) -> Option<Surprise> {
        let moved_from = self.meet(project);
        if named && project.name == self.active_name() {
            self.confirm_active(&project.name);
        }
        let switched_from = (!named).then(|| self.follow(&project.name)).flatten();
        switched_from
            .map(Surprise::SwitchedFrom)
            .or(moved_from.map(Surprise::MovedFrom))
    }

    /// Notes that the session is being shown `active` as the active project. Returns the one that
    /// it was switched away from. A switch back counts too, as the session has seen the other since.
    pub fn follow(&self, active: &str) -> Option<String> {
        if self.recall(|memory| memory.active != active) {
            self.remember(|memory| {
                memory.switched_from = Some(std::mem::replace(&mut memory.active, active.into()));
            });
        }
        self.recall(|memory| memory.switched_from.clone())
    }

    /// Notes that the session itself has named the active project.
    pub fn confirm_active(&self, name: &str) {
        if self.recall(|memory| memory.active != name || memory.switched_from.is_some()) {
            self.remember(|memory| (memory.active, memory.switched_from) = (name.into(), None));
        }
    }

    /// Notes where a name points on first sight. Later, returns its old target if it has moved.
    pub fn meet(&self, project: &Project) -> Option<String> {
        let known = self.recall(|memory| memory.identities.get(&project.name).cloned());
        if known.is_none() {
            self.learn(project);
        }
        known.filter(|before| *before != project.identity())
    }

    /// Like [`Self::meet`] for a listing, with one copy for the shim however long it is.
    pub fn meet_all(&self, projects: impl Iterator<Item = Project>) {
        let identities: Vec<_> = projects
            .map(|project| (project.identity(), project.name))
            .collect();
        self.remember(|memory| {
            for (identity, name) in identities {
                memory.identities.entry(name).or_insert(identity);
            }
        });
    }

    /// Notes that the session has asked where `project` points, or has said so itself.
    pub fn learn(&self, project: &Project) {
        let (name, identity) = (project.name.clone(), project.identity());
        self.remember(|memory| drop(memory.identities.insert(name, identity)));
    }

    pub(super) fn learn_launch_project(&self) {
        let environment = &self.context.environment;
        let files = self.files();
        let kind = Given::Environment(environment).kind(&files);
        let names_backend = environment.get(variables(kind)[0]).is_some()
            || named_token(environment, kind, &files).is_some();
        self.memory.lock().unwrap().follows_workspace = !names_backend;
        let (name, active) = (self.active_name(), self.project(None).ok());
        let active_kind = active.as_ref().map(|project| project.kind);
        let pinned_kind = active_kind.filter(|_| self.settings.pinned_project.is_some());
        self.remember(|memory| {
            memory.workspace = self.directory();
            memory.kinds = vec![pinned_kind.unwrap_or(kind)];
            memory.kinds.extend(active_kind);
            memory.active = active.as_ref().map_or(name, |project| project.name.clone());
            memory.identities = active
                .iter()
                .map(|project| (project.name.clone(), project.identity()))
                .collect();
        });
    }

    pub(super) fn resume(&self, memory: Memory) {
        let is_shared = memory.follows_workspace && self.settings.pinned_project.is_none();
        // That choice was only in the last daemon's memory, and its sessions never left.
        if memory.workspace.is_none() && is_shared && memory.active != DEFAULT {
            let mut choice = self.daemon.homeless_choice.lock().unwrap();
            choice.get_or_insert(memory.active.clone());
        }
        *self.memory.lock().unwrap() = memory;
    }

    /// Whether it has had a Rebase token of its own, which a discovered key must never widen. That
    /// lasts, since a `.env` is empty for a moment whenever it is saved.
    pub(super) fn is_narrow(&self) -> bool {
        if self.recall(|memory| memory.is_narrow) {
            return true;
        }
        let (environment, files) = (&*self.context.environment, self.files());
        let has_token = |environment| named_token(environment, Kind::Rebase, &files).is_some();
        let [url, _] = variables(Kind::Rebase);
        // With a URL of its own, the session is not using another one's token.
        let is_for_other_url = Option::zip(environment.get(url), files.env.get(url))
            .is_some_and(|(own, in_file)| origin(own) != origin(in_file));
        let is_narrow = has_token(environment) || (has_token(&files.env) && !is_for_other_url);
        if is_narrow {
            self.remember(|memory| memory.is_narrow = true);
        }
        is_narrow
    }
}

fn origin(url: &str) -> Option<String> {
    Some(crate::backend::BaseUrl::parse(url).ok()?.origin().into())
}
