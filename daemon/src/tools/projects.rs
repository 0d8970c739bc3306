//! The project registry, as tools.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Effect::{Destructive, Read, Select};
use super::Shape::{Choice, Number, String as Text};
use super::{Action, Call, Target, Tool, group, optional, required};
use crate::backend::BaseUrl;
use crate::policy;
use crate::projects::{Credential, DEFAULT, Entry, NewProject, NewToken, Project};
use crate::results::{Body, Failure, Outcome, Output, Paging};
use crate::session::{Local, Session};

pub const PROJECT_LIST: &str = "rebase_project_list";

pub fn tools() -> Vec<Tool> {
    let tool =
        |name, effect, action| Tool::new(name, effect, Target::Daemon, Action::Local(action));
    let name = || required("name", Text);
    let status = Action::Local(|_, local| Box::pin(super::health::status(local)));
    let tools = [
        tool(PROJECT_LIST, Read, |call, local| {
            Box::pin(list(call, local))
        })
        .describe("List the projects.")
        .takes([optional("offset", Number)]),
        tool("rebase_project_switch", Select, |call, local| {
            Box::pin(switch(call, local))
        })
        .describe("Change the active project, for every agent in this workspace.")
        .takes([name()]),
        tool("rebase_project_add", Destructive, |call, local| {
            Box::pin(add(call, local))
        })
        .describe("Register or replace a project. Does not switch.")
        .takes([
            name(),
            optional("projectDir", Text),
            optional("baseUrl", Text),
            optional("token", Text),
            optional("kind", Choice(&["rebase", "pocketbase"])),
        ]),
        tool("rebase_project_remove", Destructive, |call, local| {
            Box::pin(remove(call, local))
        })
        .describe("Forget a project and its token.")
        .takes([name()]),
        tool("rebase_project_current", Read, |_, local| {
            Box::pin(current(local))
        })
        .describe("The active project, and where its URL and credential come from."),
        Tool::new("rebase_project_status", Read, Target::Backend(None), status)
            .describe("Check the backend's health.")
            .source("the health check"),
    ];
    group("project_registry", tools)
}

async fn list(call: &Call, local: &Local) -> Outcome {
    let session = &local.session;
    let offset = call.arguments.count("offset")?;
    if let Ok(active) = session.project(None) {
        session.follow(&active.name);
    }
    let projects = Value::from_iter(listing(session).into_iter().skip(offset.unwrap_or(0)));
    let mut report = json!({"projects": projects, "activeProject": session.active_name()});
    if let Some(offset) = offset {
        report["offset"] = offset.into();
    }
    if let Some(problem) = &session.daemon.projects.registry.state().problem {
        report["problem"] = problem.as_str().into();
    }
    Ok(Output::new(Body::Report(
        report,
        Paging::Offset("projects"),
    )))
}

/// `default` and the registered projects that `session` may use, as they were registered.
fn listing(session: &Session) -> Vec<Value> {
    let active = session.active_name();
    let default = session.project(Some(DEFAULT)).ok().map(|project| {
        session.meet(&project);
        let mut row = summary(&project);
        (row["active"], row["addedAt"]) = ((active == DEFAULT).into(), Value::Null);
        row
    });
    let row = |entry: &Entry| {
        json!({
            "name": entry.name,
            "kind": entry.kind,
            "projectDir": entry.directory.as_ref().map(|directory| directory.to_string_lossy()),
            "baseUrl": entry.url.as_ref().map_or("", BaseUrl::as_str),
            "hasToken": entry.token.is_some(),
            "active": entry.name == active,
            "addedAt": entry.added_at,
        })
    };
    let mut entries = Vec::from_iter(
        session
            .daemon
            .projects
            .registry
            .state()
            .projects
            .values()
            .cloned(),
    );
    entries.retain(|entry| {
        !session.daemon.options.private
            && (session.settings.pinned_project.is_none() || entry.name == active)
    });
    // From here on the session believes that each name means what it was shown.
    let resolved = entries
        .iter()
        .flat_map(|entry| session.daemon.projects.resolve(entry));
    session.meet_all(resolved);
    default
        .into_iter()
        .chain(entries.iter().map(|entry| row(entry)))
        .collect()
}

async fn switch(call: &Call, local: &Local) -> Outcome {
    let name = call.arguments.text("name");
    let project = local.session.switch(name).await?;
    let project = local.session.with_dev_server(name, project).await;
    let mut notes = Vec::new();
    if !local
        .session
        .recall(|memory| memory.kinds.contains(&project.kind))
        && local.session.settings.tools.is_none()
    {
        notes.push(format!(
            "The {} tools are listed once this MCP server is restarted.",
            project.kind
        ));
    }
    Ok(confirmation(
        format!("Switched to project {:?}", project.name),
        &project,
        notes,
    ))
}

async fn add(call: &Call, local: &Local) -> Outcome {
    let (session, arguments) = (&local.session, &call.arguments);
    let url = arguments
        .optional_text("baseUrl")
        .map(BaseUrl::parse)
        .transpose();
    let base = session
        .directory()
        .unwrap_or_else(|| session.context.directory.to_path_buf());
    let new = NewProject {
        name: arguments.text("name").into(),
        kind: arguments
            .get("kind")
            .and_then(|kind| serde_json::from_value(kind.clone()).ok()),
        directory: arguments
            .optional_text("projectDir")
            .map(|given| -> PathBuf { base.join(given) }),
        url: url.map_err(|error| Failure::new(format!("baseUrl is not usable: {error}.")))?,
        token: arguments
            .optional_text("token")
            .map(|token| NewToken::Secret(token.into())),
    };
    let (project, notes) = register(session, new).await?;
    Ok(confirmation(
        format!("Project {:?} registered", project.name),
        &project,
        notes,
    ))
}

/// Adds a project for `session`, which then knows where it points.
pub async fn register(
    session: &Session,
    new: NewProject,
) -> Result<(Project, Vec<String>), Failure> {
    check_not_pinned(session)?;
    let name = new.name.clone();
    let notes = session
        .daemon
        .projects
        .add(new, &session.context.keychain())
        .await?;
    let project = session
        .project(Some(&name))
        .map_err(|failure| failure.advise("The project is registered all the same."))?;
    session.learn(&project);
    Ok((session.with_dev_server(&name, project).await, notes))
}

async fn remove(call: &Call, local: &Local) -> Outcome {
    let (session, name) = (&local.session, call.arguments.text("name"));
    check_not_pinned(session)?;
    let was_active = session.active_name() == name;
    let note = session
        .daemon
        .projects
        .remove(name, &session.context.keychain())
        .await?;
    let mut output = Output::message(format!("Project {name:?} removed."));
    if was_active {
        session.confirm_active(DEFAULT);
        output = output.advise("The active project is now \"default\".");
    }
    output.advice.extend(note);
    Ok(output)
}

async fn current(local: &Local) -> Outcome {
    let session = &local.session;
    let project = session.project(None)?;
    session.follow(&project.name);
    session.meet(&project);
    let chosen_by = match (&session.settings.pinned_project, &project.entry) {
        (Some(_), _) => "REBASE_MCP_PROJECT",
        (None, Some(_)) => "the workspace's active project",
        (None, None) if session.recall(|memory| memory.follows_workspace) => {
            "no other project is active here"
        }
        (None, None) => "the session's environment names a URL or token",
    };
    let directory_source = if project.entry.is_some() {
        "the registry"
    } else {
        "the session's workspace"
    };
    let mut report = summary(&project);
    report["addedAt"] = json!(project.entry.as_ref().map(|entry| entry.added_at));
    report["policy"] = policy::describe(&session.daemon, &policy::bindings(&project)).into();
    report["sources"] = json!({
        "name": chosen_by,
        "projectDir": project.directory().map(|_| directory_source),
        "baseUrl": project.address.as_ref().map(|address| address.source.to_string()),
        "token": project.credential.describe(),
    });
    if !project.files.problems.is_empty() {
        report["problems"] = json!(project.files.problems);
    }
    Ok(Output::report(report))
}

fn summary(project: &Project) -> Value {
    json!({
        "name": project.name,
        "kind": project.kind,
        "projectDir": project.directory().map(|directory| directory.to_string_lossy()),
        "baseUrl": project.url().map_or("", BaseUrl::as_str),
        "hasToken": !matches!(project.credential, Credential::None | Credential::Withheld(_)),
    })
}

fn confirmation(message: String, project: &Project, notes: Vec<String>) -> Output {
    let mut report = json!({"message": message, "project": summary(project)});
    if !notes.is_empty() {
        report["notes"] = notes.into();
    }
    Output::report(report)
}

/// Re-registering the pinned name would be a way out of the pin.
fn check_not_pinned(session: &Session) -> Result<(), Failure> {
    match session.settings.pinned_project {
        Some(_) => Err(Failure::new(
            "REBASE_MCP_PROJECT pins this session, so it cannot change the registry.",
        )),
        None => Ok(()),
    }
}
