//! Checks of the whole set-up. Each finding has its fix, and none holds a secret.

mod editors;
mod machine;
mod project;

use serde::{Deserialize, Serialize};

use super::Surroundings;
use crate::cli::client;
use crate::control::Request;
use crate::environment::Environment;
use crate::results::Masker;
pub use project::diagnose;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub level: Level,
    pub topic: String,
    pub message: String,
    pub fix: Option<String>,
}

impl Finding {
    fn ok(topic: &str, message: impl Into<String>) -> Self {
        Self {
            level: Level::Ok,
            topic: topic.into(),
            message: message.into(),
            fix: None,
        }
    }

    fn warning(topic: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Warning,
            fix: Some(fix.into()),
            ..Self::ok(topic, message)
        }
    }

    pub(super) fn problem(topic: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Problem,
            ..Self::warning(topic, message, fix)
        }
    }

    fn reworded(self, reword: impl Fn(&str) -> String) -> Self {
        Self {
            message: reword(&self.message),
            fix: self.fix.as_deref().map(&reword),
            ..self
        }
    }
}

/// Every finding. This starts the daemon, since that it can start is one of them.
pub fn examine(surroundings: &Surroundings) -> Vec<Finding> {
    let mut findings = vec![machine::program(), machine::shim(surroundings)];
    let daemon = client::start().map(|link| link.welcome);
    findings.push(machine::daemon(surroundings, daemon.as_ref()));
    findings.extend(machine::service(surroundings, daemon.as_ref().ok()));
    findings.extend(editors::examine(surroundings));
    if daemon.is_ok() {
        findings.extend(client::ask(&Request::Diagnose).unwrap_or_else(|error| {
            let fix = "Correct that, then run `rebase-mcpd doctor` again.";
            vec![Finding::problem("project", format!("{error:#}"), fix)]
        }));
    }

    let environment = Environment::of_this_process();
    let masker = Masker::new(environment.secrets());
    let homes = [
        Some(surroundings.user_home.clone()),
        environment.user_home(),
    ];
    let homes = homes
        .iter()
        .flatten()
        .filter(|home| home.parent().is_some());
    let anonymous = |text: &str| {
        homes.clone().fold(masker.apply(text), |text, home| {
            text.replace(&*home.to_string_lossy(), "~")
        })
    };
    findings
        .into_iter()
        .map(|finding| finding.reworded(anonymous))
        .collect()
}
