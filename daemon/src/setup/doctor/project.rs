//! The checks that run in the daemon, which alone knows what a call from this directory would reach.

use super::Finding;
use crate::backend::{Backend, Kind, Request};
use crate::projects::{Credential, Project, TokenPlace, upstream, variables};
use crate::results::bare;
use crate::session::Session;
use crate::supervisor;

pub async fn diagnose(session: &Session) -> Vec<Finding> {
    let (daemon, context) = (&session.daemon, &session.context);
    let warnings = session.warnings.iter();
    let mut findings =
        Vec::from_iter(warnings.map(|warning| {
            Finding::warning("settings", warning, "Correct or unset the variable.")
        }));
    let name = session.active_name();
    let project = match session.project(Some(&name)) {
        Ok(project) => Ok(session.with_dev_server(&name, project).await),
        failure => failure,
    };
    match &project {
        Ok(project) => {
            findings.extend(workspace(project));
            findings.extend(launcher(session, project).await);
            findings.extend(backend(session, project).await);
        }
        Err(failure) => findings.push(Finding::problem(
            "project",
            failure.to_string(),
            "Correct that, or choose another project with `rebase-mcpd project switch`.",
        )),
    }
    findings.push(keychain(session).await);
    findings.extend(tokens(session).await);

    let project = project.ok();
    let masker = context.masker(daemon, project.as_ref());
    let remote = project
        .as_ref()
        .and_then(Project::url)
        .filter(|url| !url.is_loopback());
    let host =
        remote.and_then(|url| Some(url::Url::parse(url.as_str()).ok()?.host_str()?.to_owned()));
    let anonymous = |text: &str| {
        host.iter().fold(masker.apply(text), |text, host| {
            text.replace(host, "[remote host]")
        })
    };
    findings
        .into_iter()
        .map(|finding| finding.reworded(anonymous))
        .collect()
}

fn workspace(project: &Project) -> Vec<Finding> {
    let described = format!("{} project {:?}", project.kind, project.name);
    let first = match project.directory() {
        Some(directory) => Finding::ok(
            "workspace",
            format!("{described}, in {}", directory.display()),
        ),
        None if project.url().is_some() => {
            Finding::ok("workspace", format!("{described}, with no directory."))
        }
        None => Finding::warning(
            "workspace",
            "No directory at or above this one has rebase.json, pb_data, pb_migrations or pb_hooks.",
            "Run this in your project, or set REBASE_PROJECT_DIR.",
        ),
    };
    let problems = project.files.problems.iter();
    let problems = problems
        .map(|problem| Finding::problem("workspace", problem, "Correct or delete the file."));
    [first].into_iter().chain(problems).collect()
}

/// The program that would start the dev server.
async fn launcher(session: &Session, project: &Project) -> Option<Finding> {
    let (directory, kind) = (project.directory()?.to_owned(), project.kind);
    let environment = session.context.environment.clone();
    let found = crate::blocking(move || match kind {
        Kind::Rebase => supervisor::rebase_dev_server(&directory, &environment)
            .map(|invocation| invocation.program),
        Kind::PocketBase => {
            supervisor::pocketbase_program(&directory, &environment).map(|(program, _)| program)
        }
    });
    let topic = if kind == Kind::Rebase {
        "package manager"
    } else {
        "pocketbase"
    };
    Some(match found.await {
        Ok(program) => Finding::ok(topic, program.display().to_string()),
        Err(error) => Finding::warning(
            topic,
            "No dev server can be started here.",
            format!("{error:#}"),
        ),
    })
}

async fn backend(session: &Session, project: &Project) -> Vec<Finding> {
    let [url_variable, _] = variables(project.kind);
    let Some(address) = &project.address else {
        let fix = format!("Run `rebase-mcpd dev start`, or set {url_variable}.");
        let absent = Finding::warning(
            "backend",
            "There is no URL, and no dev server is running.",
            fix,
        );
        return Vec::from_iter(project.directory().map(|_| absent));
    };
    let (daemon, context) = (&session.daemon, &session.context);
    let place = format!("{}, from {},", address.url, address.source);
    let health = async {
        context
            .guest(daemon, project.kind, &address.url)
            .await?
            .send(Request::get("/api/health"))
            .await
    };
    let fix = "Start the backend, or correct the URL.";
    let reached = match health.await.map(|reply| reply.status) {
        Err(failure) => {
            return vec![Finding::problem(
                "backend",
                format!("{place} is unreachable. {}", failure.message),
                fix,
            )];
        }
        Ok(status) if status.is_success() => Finding::ok("backend", format!("{place} is healthy.")),
        Ok(status) => Finding::warning(
            "backend",
            format!("{place} answers /api/health with {status}."),
            "Check the URL, and read the backend's log.",
        ),
    };
    let renew = how_to_renew(project);
    let credential = match (context.backend(daemon, project).await, &project.credential) {
        (Err(failure), _) => Finding::problem("credential", failure.message, renew),
        (_, Credential::None) => Finding::warning(
            "credential",
            "There is none, so calls are made as a guest.",
            renew,
        ),
        (Ok(backend), credential) => {
            verdict(&backend, &credential.describe().unwrap_or_default(), renew).await
        }
    };
    vec![reached, credential]
}

/// Only PocketBase has a login, and only `default` takes its token from the session's variable.
fn how_to_renew(project: &Project) -> String {
    let [_, variable] = variables(project.kind);
    match (project.kind, &project.entry) {
        (Kind::Rebase, Some(_)) => {
            "Add the project again, with `rebase-mcpd project add --token`.".into()
        }
        (Kind::Rebase, None) => format!("Set {variable} to an API key."),
        (Kind::PocketBase, Some(entry)) => {
            format!("Run `rebase-mcpd project login {}`.", bare(&entry.name))
        }
        (Kind::PocketBase, None) => format!(
            "Run `rebase-mcpd project login NAME` and switch to that project, or set {variable}."
        ),
    }
}

/// Both routes answer 401 to a guest, where most would serve a dead token as one.
async fn verdict(backend: &Backend, described: &str, renew: String) -> Finding {
    let request = match backend.kind {
        Kind::Rebase => Request::get("/api/auth/scopes"),
        Kind::PocketBase => Request::get("/api/collections").query("perPage", 1),
    };
    let topic = "credential";
    match backend
        .send(request)
        .await
        .map(|reply| reply.status.as_u16())
    {
        Ok(200..300) => Finding::ok(topic, format!("The {described} is accepted.")),
        Ok(403) if backend.kind == Kind::PocketBase => Finding::ok(
            topic,
            format!("The {described} is accepted, and is not a superuser's."),
        ),
        Ok(401 | 403) => Finding::problem(topic, format!("The {described} is refused."), renew),
        _ => Finding::warning(
            topic,
            format!("The backend would not say whether it accepts the {described}."),
            "Try a read with `rebase-mcpd call`.",
        ),
    }
}

async fn keychain(session: &Session) -> Finding {
    match session.context.keychain().get("doctor").await {
        Ok(_) => Finding::ok("keychain", "It answers."),
        Err(error) => Finding::warning(
            "keychain",
            format!("A registered token would last only as long as the daemon, because {error:#}."),
            "Unlock or install a keychain, or give `rebase-mcpd project add` --token-env or --token-command. \
             A local dev server needs none of these.",
        ),
    }
}

/// Where each registered token is, and what is left in plain text.
async fn tokens(session: &Session) -> Vec<Finding> {
    let path = upstream::path(&session.context.environment);
    let leftover = crate::blocking(move || upstream::warning(&path?)).await;
    let state = session.daemon.projects.registry.state();
    let stores = state.projects.values().filter_map(|entry| {
        let place = entry.token.as_ref()?;
        let message = format!("Project {:?}: {place}.", entry.name);
        Some(match place {
            TokenPlace::Memory(_) => Finding::warning(
                "tokens",
                match session.daemon.projects.vault.peek(place) {
                    Some(_) => message,
                    None => format!(
                        "Project {:?}: lost with an earlier daemon's memory.",
                        entry.name
                    ),
                },
                "Add the project again once a keychain answers, or with --token-env.",
            ),
            _ => Finding::ok("tokens", message),
        })
    });
    let damaged = state.problem.iter().map(|problem| {
        Finding::problem(
            "registry",
            problem,
            "Correct that, then run `rebase-mcpd restart`.",
        )
    });
    let leftover = leftover.map(|warning| match warning.split_once(" Run ") {
        Some((message, command)) => Finding::warning("tokens", message, format!("Run {command}")),
        None => Finding::warning("tokens", warning, "Correct or delete the file."),
    });
    stores.chain(damaged).chain(leftover).collect()
}
