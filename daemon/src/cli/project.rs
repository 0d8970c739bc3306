//! `project`: the registry and its policies.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::{Map, Value};

use super::terminal::{self, print_json, say, short_path, table};
use super::{Exit, Listing, call, client};
use crate::backend::{BaseUrl, Kind};
use crate::control::{PolicyPlan, ProjectRow, Request};
use crate::policy::Level;
use crate::projects::{NewProject, NewToken};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Register a project, or replace one of the same name
    Add(Add),
    /// Sign in to PocketBase, and keep the token renewed
    Login(super::login::Options),
    /// List the projects
    List(Listing),
    /// Change the active project of this workspace, for all its agents
    Switch { name: String },
    /// Forget a project, and delete its token from the keychain
    Remove { name: String },
    /// Take over ~/.rebase/projects.json, the registry of @rebasepro/mcp
    Import {
        /// Remove each token from that file, once it has been read back from the keychain
        #[arg(long)]
        scrub: bool,
    },
    /// Set what agents may change in a project. Loosening asks on a terminal
    Policy {
        /// A project's name, a workspace's absolute path, or a backend's URL
        name: String,
        level: Level,
        /// Go back to the lasting policy after this long, such as 15m
        #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
        duration: Option<Duration>,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("place").required(true).multiple(true))]
pub struct Add {
    /// What agents and commands will call it
    name: String,
    /// The backend's URL. Without one, the directory's dev server is used
    #[arg(long, visible_alias = "base-url", group = "place")]
    url: Option<String>,
    /// The project's directory
    #[arg(long, visible_alias = "project-dir", group = "place")]
    dir: Option<PathBuf>,
    /// By default what the directory shows, else rebase
    #[arg(long)]
    kind: Option<Kind>,
    /// Ask for a token, or read it from standard input, and keep it in the keychain. Takes no value
    #[arg(long, visible_alias = "token-stdin", group = "credential")]
    token: bool,
    /// Take the token from this variable of each calling session
    #[arg(long, value_name = "VARIABLE", group = "credential")]
    token_env: Option<String>,
    /// Take the token from what this shell command prints
    #[arg(long, value_name = "COMMAND", group = "credential")]
    token_command: Option<String>,
}

pub fn run(command: Command) -> Exit {
    match command {
        Command::Add(add) => say_lines(&Request::AddProject(new_project(add)?))?,
        Command::Login(options) => super::login::run(options)?,
        Command::List(listing) => list(listing)?,
        Command::Switch { name } => switch(name)?,
        Command::Remove { name } => say(&call_with_name("rebase_project_remove", name)?),
        Command::Import { scrub } => say_lines(&Request::Import { scrub })?,
        Command::Policy {
            name,
            level,
            duration,
        } => return policy(name, level, duration),
    }
    Ok(ExitCode::SUCCESS)
}

pub fn show(projects: &[ProjectRow]) {
    let rows = projects.iter().map(|project| {
        [
            format!(
                "{} {}",
                if project.active { '*' } else { ' ' },
                project.name
            ),
            project.kind.to_string(),
            project.base_url.clone().unwrap_or("its dev server".into()),
            project
                .project_dir
                .as_deref()
                .map(short_path)
                .unwrap_or_default(),
            project.policy.clone(),
            project.token.clone().unwrap_or("-".into()),
        ]
    });
    table(
        ["  NAME", "KIND", "BACKEND", "DIRECTORY", "POLICY", "TOKEN"],
        rows,
    );
}

fn say_lines(request: &Request) -> anyhow::Result<()> {
    client::ask::<Vec<String>>(request)?
        .iter()
        .for_each(|line| say(line));
    Ok(())
}

fn new_project(add: Add) -> anyhow::Result<NewProject> {
    // Parsed here and not by clap, whose error would repeat a password in the URL.
    let url = add
        .url
        .as_deref()
        .map(BaseUrl::parse)
        .transpose()
        .map_err(anyhow::Error::msg);
    let url = url.context("--url is not usable")?;
    // A token given here by mistake would be stored and shown in plain text.
    let is_variable = |name: &String| {
        let is_usual = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        !name.is_empty() && (name.chars().all(is_usual) || std::env::var_os(name).is_some())
    };
    ensure!(
        add.token_env.iter().all(is_variable),
        "--token-env takes a variable's name, such as PROD_TOKEN, and not its value"
    );
    let secret = add
        .token
        .then(|| terminal::read_secret("Token"))
        .transpose()?
        .map(NewToken::Secret);
    Ok(NewProject {
        name: add.name,
        kind: add.kind,
        directory: add.dir.map(std::path::absolute).transpose()?,
        url,
        token: secret
            .or(add.token_env.map(NewToken::Variable))
            .or(add.token_command.map(NewToken::Command)),
    })
}

fn list(listing: Listing) -> anyhow::Result<()> {
    let projects: Vec<ProjectRow> = client::ask(&Request::Projects)?;
    match projects.is_empty() {
        _ if listing.json => print_json(&projects)?,
        true => say("No projects. Add one with `rebase-mcpd project add NAME --url URL --token`."),
        false => show(&projects),
    }
    Ok(())
}

fn switch(name: String) -> anyhow::Result<()> {
    let report: Value =
        serde_json::from_str(&call_with_name("rebase_project_switch", name.clone())?)?;
    let projects: Vec<ProjectRow> = client::ask(&Request::Projects)?;
    let default = projects
        .iter()
        .find(|project| project.name == crate::projects::DEFAULT);
    let workspace = default.and_then(|project| project.project_dir.as_deref());
    let is_kept = workspace.is_some()
        || projects
            .iter()
            .any(|project| project.active && project.name == name);
    ensure!(
        is_kept,
        "this directory is in no workspace, so there is nothing to switch. Run it in a project's directory"
    );
    let place = workspace.map_or("the sessions with no workspace".into(), short_path);
    let url = report["project"]["baseUrl"]
        .as_str()
        .filter(|url| !url.is_empty())
        .unwrap_or("no dev server yet");
    say(&format!("Switched {place} to project {name:?} ({url})."));
    Ok(())
}

fn call_with_name(tool: &str, name: String) -> anyhow::Result<String> {
    let result = call::call(tool, Map::from_iter([("name".into(), name.into())]))?;
    ensure!(
        !result.is_error,
        "{}",
        result.text.trim_start_matches("Error: ")
    );
    Ok(result.text)
}

fn policy(project: String, level: Level, duration: Option<Duration>) -> Exit {
    let set = |confirmed| {
        client::ask::<PolicyPlan>(&Request::Policy {
            project: project.clone(),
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
