//! The registry requests that only a person's command line can make.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, json};

use crate::backend::Kind;
use crate::daemon::Daemon;
use crate::policy::changes::{Event, Record};
use crate::policy::{self, Binding};
use crate::projects::{DEFAULT, Entry, NewProject, upstream};
use crate::results::Failure;
use crate::session::Session;
use crate::tools::projects::register;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectRow {
    pub name: String,
    pub kind: Kind,
    pub base_url: Option<String>,
    pub project_dir: Option<PathBuf>,
    /// Where the token is.
    pub token: Option<String>,
    pub policy: String,
    /// Whether it is the active one where the command was run.
    pub active: bool,
}

/// The registered projects, after `session`'s own `default` if that amounts to anything.
pub async fn rows(daemon: &Daemon, session: Option<&Session>) -> Vec<ProjectRow> {
    let active = session.map(Session::active_name).unwrap_or_default();
    let mut default = None;
    if let Some(session) = session
        && let Ok(project) = session.project(Some(DEFAULT))
    {
        default = Some(session.with_dev_server(DEFAULT, project).await);
    }
    let default =
        default.filter(|project| project.url().is_some() || project.directory().is_some());
    let default = default.map(|project| ProjectRow {
        name: DEFAULT.into(),
        kind: project.kind,
        base_url: project.url().map(ToString::to_string),
        project_dir: project.directory().map(Into::into),
        token: project.credential.describe(),
        policy: policy::describe(daemon, &policy::bindings(&project)),
        active: active == DEFAULT,
    });
    let entries: Vec<_> = daemon
        .projects
        .registry
        .state()
        .projects
        .values()
        .cloned()
        .collect();
    let row = |entry: &Arc<Entry>| {
        // Its `.env` may give the URL, and its policy is then bound to that.
        let project = daemon.projects.resolve(entry).ok();
        let by_name = || vec![Binding::Name(entry.name.clone())];
        let bindings = project.as_ref().map_or_else(by_name, policy::bindings);
        ProjectRow {
            name: entry.name.clone(),
            kind: entry.kind,
            base_url: project.and_then(|project| Some(project.configured_url()?.to_string())),
            project_dir: entry.directory.clone(),
            token: entry.token.as_ref().map(ToString::to_string),
            policy: policy::describe(daemon, &bindings),
            active: active == entry.name,
        }
    };
    default.into_iter().chain(entries.iter().map(row)).collect()
}

pub async fn add(session: &Session, new: NewProject) -> Result<Vec<String>, Failure> {
    let arguments = Map::from_iter([("name".into(), json!(new.name))]);
    let (project, notes) = register(session, new).await?;
    let record = session.record(Event::Change, Some(&project), "project add", &arguments);
    session.daemon.changes.note(&Record {
        outcome: Some("ok".into()),
        ..record
    });
    let done = format!("Registered {} project {}.", project.kind, project.label());
    Ok([vec![done], notes].concat())
}

pub async fn import(session: &Session, scrub: bool) -> Result<Vec<String>, Failure> {
    let (projects, keychain) = (&session.daemon.projects, session.context.keychain());
    let path = upstream::path(&session.context.environment).filter(|path| path.exists());
    let path =
        path.ok_or_else(|| Failure::new("There is no ~/.rebase/projects.json to import."))?;
    let mut lines = projects.import(&path).await?;
    if lines.is_empty() {
        return Ok(vec![format!("{} lists no projects.", path.display())]);
    }
    match projects.move_tokens(&keychain).await {
        Ok(()) if scrub => lines.extend(projects.scrub(&path, &keychain).await?),
        Ok(()) => lines.extend(upstream::warning(&path)),
        Err(error) if scrub => {
            return Err(Failure::new(format!(
                "No token was removed from the file: {error:#}."
            )));
        }
        Err(error) => lines.push(format!(
            "The tokens keep working from the file, as {error:#}."
        )),
    }
    Ok(lines)
}
