//! Setting a policy, which only a person's command line can ask for.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};

use crate::backend::BaseUrl;
use crate::policy::changes::{Event, Record};
use crate::policy::{self, Binding, Level};
use crate::projects::{Change, DEFAULT, Project, State};
use crate::results::Failure;
use crate::session::Session;

#[derive(Serialize, Deserialize)]
pub struct PolicyPlan {
    pub targets: Vec<String>,
    pub is_applied: bool,
}

/// `confirmed` holds the targets that the person was shown, in case the project has moved since.
pub async fn set(
    session: &Session,
    name: &str,
    level: Level,
    duration: Option<Duration>,
    confirmed: Option<Vec<String>>,
) -> Result<PolicyPlan, Failure> {
    let until = duration
        .map(|duration| Timestamp::now().checked_add(duration))
        .transpose();
    let until = until.map_err(|_| Failure::new("That duration is too long."))?;
    let bindings = bindings(session, name)?;
    let targets: Vec<_> = bindings.iter().map(ToString::to_string).collect();
    let is_confirmed = confirmed.as_ref() == Some(&targets);
    let decide = move |state: &State| {
        let mut changes = Vec::new();
        for binding in bindings {
            let old = state.policies.get(&binding).copied().unwrap_or_default();
            let new = old.with(level, until);
            if new.is_looser_than(&old) && !is_confirmed {
                return Ok((Vec::new(), false));
            }
            let kept = Some(new).filter(|new| *new != Default::default());
            changes.push(Change::Policy(binding, kept));
        }
        Ok((changes, true))
    };
    let is_applied = session.daemon.projects.registry.update(decide).await?;
    if is_applied {
        let mut arguments = Map::from_iter([("level".into(), json!(level))]);
        arguments.extend(until.map(|until| ("until".into(), json!(format!("{until:.0}")))));
        let project = session.project(Some(name)).ok();
        let mut record = session.record(
            Event::Policy,
            project.as_ref(),
            "project policy",
            &arguments,
        );
        record.project.get_or_insert(name.into());
        session.daemon.changes.note(&Record {
            outcome: Some("ok".into()),
            ..record
        });
    }
    Ok(PolicyPlan {
        targets,
        is_applied,
    })
}

/// The targets that `name` stands for.
fn bindings(session: &Session, name: &str) -> Result<BTreeSet<Binding>, Failure> {
    let project = match (session.project(Some(name)), BaseUrl::parse(name)) {
        (Err(_), Ok(url)) => return Ok([Binding::Origin(url.origin().into())].into()),
        (project, _) => project?,
    };
    let mut bindings = BTreeSet::from_iter(bindings_in(session, &project));
    if name == DEFAULT {
        // An editor gives its sessions a URL that the person's terminal does not have.
        for other in session.daemon.sessions() {
            if other.directory() == session.directory()
                && let Ok(theirs) = other.project(Some(DEFAULT))
            {
                bindings.extend(bindings_in(&other, &theirs));
            }
        }
    }
    if bindings.is_empty() {
        return Err(
            Failure::new("There is no default project here: no workspace, and no URL.")
                .advise("Run this in the project's directory, or give its name or URL."),
        );
    }
    Ok(bindings)
}

fn bindings_in(session: &Session, project: &Project) -> Vec<Binding> {
    if project.url().is_none() && project.directory().is_none() {
        return Vec::new();
    }
    policy::lasting_bindings(session, project)
}
