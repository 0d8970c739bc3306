//! Which server a `project login` signs in to. The password never passes through the daemon.

use serde::{Deserialize, Serialize};

use crate::backend::{BaseUrl, Kind};
use crate::projects::{DEFAULT, NewProject, Source, check_name};
use crate::results::{Failure, bare};
use crate::session::Session;

#[derive(Serialize, Deserialize)]
pub struct LoginTarget {
    pub url: BaseUrl,
    /// What to register once there is a token.
    pub project: NewProject,
    pub last_collection: Option<String>,
}

/// A name that is new, and comes with no URL, takes the workspace's own PocketBase.
pub async fn target(
    session: &Session,
    name: String,
    url: Option<BaseUrl>,
) -> Result<LoginTarget, Failure> {
    check_name(&name)?;
    let registry = &session.daemon.projects.registry;
    registry.check_writable()?;
    let entry = registry.state().projects.get(&name).cloned();
    if entry
        .as_ref()
        .is_some_and(|entry| entry.kind != Kind::PocketBase)
    {
        return Err(Failure::new(format!(
            "Project {} is a Rebase project, which takes an API key.",
            bare(&name)
        ))
        .advise("Give it one with `rebase-mcpd project add --token`."));
    }
    let known_as = if entry.is_some() { &name } else { DEFAULT };
    let known = match session.project(Some(known_as)) {
        Ok(project) if project.kind == Kind::PocketBase => {
            Some(session.with_dev_server(known_as, project).await)
        }
        _ => None,
    };
    let known = known.filter(|_| entry.is_some() || url.is_none());
    let address = known.as_ref().and_then(|project| project.address.as_ref());
    // A dev server's port moves, so its token is bound to the directory.
    let lasting_url = address
        .filter(|it| it.source != Source::DevServer)
        .map(|it| it.url.clone());
    let Some(server) = url.clone().or(address.map(|it| it.url.clone())) else {
        return Err(Failure::new(format!(
            "There is no running PocketBase known for {}.",
            bare(&name)
        ))
        .advise("Give its address with --url."));
    };
    Ok(LoginTarget {
        url: server,
        last_collection: entry.and_then(|it| it.account.clone()?.collection),
        project: NewProject {
            name,
            kind: Some(Kind::PocketBase),
            directory: known.as_ref().and_then(|it| it.directory()).map(Into::into),
            url: url.or(lasting_url),
            token: None,
        },
    })
}
