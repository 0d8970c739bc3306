//! Everything that a call would change, and which of it is not on this machine.

use std::sync::Arc;

use super::Binding;
use super::database::{self, Remote, Verdict};
use crate::backend::{BaseUrl, Kind};
use crate::projects::{Project, Workspace};
use crate::results::Failure;
use crate::session::Session;
use crate::tools::dev::DEV_STOP;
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

    fn database(project: &Project, Remote { url, source }: Remote) -> Self {
        let name = &project.name;
        Self {
            remote: Some(format!(
                "DATABASE_URL for project {name:?} points at {url} (from {source}), which is not local."
            )),
            binding: Binding::Database(url),
        }
    }
}

/// Fails when it cannot tell, which no policy or approval overrides.
pub fn of_call(session: &Session, project: &Project, call: &Call) -> Result<Vec<Reach>, Failure> {
    let mut reaches = vec![Reach::local(name(project))];
    let environment = &session.context.environment;
    let databases = |remotes: Vec<Remote>| {
        let remotes = remotes.into_iter();
        remotes.map(|remote| Reach::database(project, remote))
    };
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
            reaches.extend(local_workspace(project).map(Reach::local));
            for workspace in workspaces_served_at(session, project, url) {
                reaches.push(Reach::local(Binding::Workspace(
                    workspace.directory.clone(),
                )));
                if project.kind == Kind::Rebase {
                    reaches.extend(databases(database::behind(&workspace, environment)));
                }
            }
        }
        Target::Database => {
            reaches.extend(workspace(project).map(Reach::local));
            match project
                .directory()
                .map(|at| database::judge(at, environment))
            {
                Some(Verdict::Local) => {}
                Some(Verdict::Remote(remotes)) => reaches.extend(databases(remotes)),
                Some(Verdict::Managed) if session.settings.allows_remote_writes => {}
                Some(Verdict::Unreadable(problem)) => {
                    return Err(database::unknown_refusal(call.name(), &problem));
                }
                Some(Verdict::Managed) | None => {
                    return Err(database::managed_refusal(call.name(), &project.name));
                }
            }
        }
        Target::DevServer => {
            reaches.extend(workspace(project).map(Reach::local));
            // Booting applies the schema.
            let boots = project.kind == Kind::Rebase && call.tool.name != DEV_STOP;
            if let Some(directory) = project.directory().filter(|_| boots) {
                reaches.extend(databases(database::known_remotes(directory, environment)));
            }
        }
        Target::Files => reaches.extend(workspace(project).map(Reach::local)),
        Target::Daemon => {}
    }
    Ok(reaches)
}

/// Where the policies that hold for `project` now are, apart from its databases.
pub fn bindings(project: &Project) -> Vec<Binding> {
    bindings_at(project, project.url())
}

/// What a new policy for `project` is bound to: not a dev server's port, which moves, but each
/// remote database that `session` would reach there.
pub fn lasting_bindings(session: &Session, project: &Project) -> Vec<Binding> {
    let mut bindings = bindings_at(project, project.configured_url());
    if let Some(directory) = project.directory().filter(|_| project.kind == Kind::Rebase) {
        let environment = &session.context.environment;
        let mut remotes = database::known_remotes(directory, environment);
        if let Verdict::Remote(of_commands) = database::judge(directory, environment) {
            remotes.extend(of_commands);
        }
        remotes.retain(Remote::is_understood);
        bindings.extend(remotes.into_iter().map(|it| Binding::Database(it.url)));
    }
    bindings
}

fn bindings_at(project: &Project, url: Option<&BaseUrl>) -> Vec<Binding> {
    let origin = url.map(|url| Binding::Origin(url.origin().into()));
    let bindings = [Some(name(project)), origin, local_workspace(project)];
    bindings.into_iter().flatten().collect()
}

/// Production may share its directory with development, which has a policy of its own.
fn local_workspace(project: &Project) -> Option<Binding> {
    workspace(project).filter(|_| project.url().is_none_or(BaseUrl::is_loopback))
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
    if let Some(directory) = session.daemon.supervisor.workspace_served_at(url) {
        return vec![projects.workspaces.open(&directory)];
    }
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
            .or_else(|| workspace.pocketbase())
            .is_some_and(|server| server.url.origin() == url.origin())
    });
    known
}
