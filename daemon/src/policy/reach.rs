//! Everything that a call would change, and which of it is not on this machine.

use std::path::Path;
use std::sync::Arc;

use super::Binding;
use crate::backend::BaseUrl;
use crate::projects::{Entry, Project, Workspace};
use crate::results::Failure;
use crate::session::Session;
use crate::tools::{Call, Target};

pub struct Reach {
    pub binding: Binding,
    /// For a remote target, the gate's sentence about it.
    pub remote: Option<String>,
}

impl Reach {
    fn local(binding: Binding) -> Self {
        Self {
            binding,
            remote: None,
        }
    }
}

/// Fails when it cannot tell, which no policy or approval overrides.
pub fn of_call(session: &Session, project: &Project, call: &Call) -> Result<Vec<Reach>, Failure> {
    let mut reaches = vec![Reach::local(name(project))];
    match call.tool.target {
        Target::Backend(_) => {
            let url = project.required_url()?;
            let remote = format!(
                "project {:?} points at {url}, which is not local.",
                project.name
            );
            let remote = (!url.is_loopback()).then_some(remote);
            reaches.push(Reach {
                binding: Binding::Origin(url.origin().into()),
                remote,
            });
            let served = workspaces_served_at(session, project, url).into_iter();
            reaches
                .extend(served.map(|workspace| {
                    Reach::local(Binding::Workspace(workspace.directory.clone()))
                }));
        }
        Target::Database => {
            return Err(Failure::new(
                "There is no telling which database it would use.",
            ));
        }
        Target::Files | Target::DevServer => reaches.extend(workspace(project).map(Reach::local)),
        Target::Daemon => {}
    }
    Ok(reaches)
}

/// What a policy for `project` is bound to.
pub fn bindings(project: &Project) -> Vec<Binding> {
    bind(name(project), project.configured_url(), project.directory())
}

/// The same for a project that is only being listed, without reading its files.
pub fn bindings_of_entry(entry: &Entry) -> Vec<Binding> {
    bind(
        Binding::Name(entry.name.clone()),
        entry.url.as_ref(),
        entry.directory.as_deref(),
    )
}

fn bind(name: Binding, url: Option<&BaseUrl>, directory: Option<&Path>) -> Vec<Binding> {
    let origin = url.map(|url| Binding::Origin(url.origin().into()));
    // Production may share its directory with development, which has a policy of its own.
    let workspace = directory.filter(|_| url.is_none_or(BaseUrl::is_loopback));
    [
        Some(name),
        origin,
        workspace.map(|at| Binding::Workspace(at.into())),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn name(project: &Project) -> Binding {
    match (&project.entry, project.directory()) {
        (None, Some(directory)) => Binding::Name(format!("default in {}", directory.display())),
        (None, None) => Binding::Name(format!("default at {}", project.identity())),
        (Some(entry), _) => Binding::Name(entry.name.clone()),
    }
}

fn workspace(project: &Project) -> Option<Binding> {
    Some(Binding::Workspace(project.directory()?.into()))
}

/// A dev server stays its workspace's when a project names it by its port alone.
fn workspaces_served_at(
    session: &Session,
    project: &Project,
    url: &BaseUrl,
) -> Vec<Arc<Workspace>> {
    if project.is_on_dev_server() {
        return project.workspace.iter().cloned().collect();
    }
    if !url.is_loopback() {
        return Vec::new();
    }
    let projects = &session.daemon.projects;
    let with_policy = |binding: &Binding| match binding {
        Binding::Workspace(directory) => Some(projects.workspaces.open(directory)),
        _ => None,
    };
    let _held_open: Vec<_> = projects
        .registry
        .state()
        .policies
        .keys()
        .filter_map(with_policy)
        .collect();
    let mut known = projects.workspaces.all();
    known.retain(|workspace| {
        workspace
            .dev_server()
            .is_some_and(|server| server.url.origin() == url.origin())
    });
    known
}
