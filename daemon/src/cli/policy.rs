//! `project policy`. Tightening takes effect at once, and loosening asks a person first.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;

use super::terminal::{self, say, table};
use super::{Exit, client};
use crate::control::{PolicyPlan, Request};
use crate::policy::Level;

#[derive(clap::Args)]
pub struct Arguments {
    /// A project's name, a workspace's absolute path, or a backend's URL
    name: String,
    /// What agents may change there
    level: Level,
    /// Go back to the lasting policy after this long, such as 15m
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

pub fn run(arguments: Arguments) -> Exit {
    let Arguments {
        name,
        level,
        duration,
    } = arguments;
    let set = |confirmed| {
        client::ask::<PolicyPlan>(&Request::Policy {
            project: name.clone(),
            level,
            duration,
            confirmed,
        })
    };
    let term = duration
        .map(|duration| format!(" for {}", humantime::format_duration(duration)))
        .unwrap_or_default();
    let list_targets =
        |plan: &PolicyPlan| table([""], plan.targets.iter().map(|target| [target.clone()]));
    let plan = set(None)?;
    if plan.is_applied {
        say(&format!("The policy is now {level}{term}, on:"));
        list_targets(&plan);
        return Ok(ExitCode::SUCCESS);
    }
    terminal::require_person("Loosening a policy")?;
    say(match level {
        Level::Allow => "Agents will be able to change and delete anything here, without asking:",
        _ => "This gives agents more than they have now, on:",
    });
    list_targets(&plan);
    if !terminal::confirm(&format!("Set the policy to {level}{term}?"))? {
        say("Nothing was changed.");
        return Ok(ExitCode::FAILURE);
    }
    ensure!(
        set(Some(plan.targets))?.is_applied,
        "the project changed in the meantime, so nothing was set"
    );
    say(&format!("The policy is now {level}{term}."));
    Ok(ExitCode::SUCCESS)
}
