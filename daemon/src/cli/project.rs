//! `project`: the registry.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::builder::NonEmptyStringValueParser;
use serde_json::{Map, Value};

use super::terminal::{self, print_json, say, short_path, table};
use super::{Exit, Listing, call, client};
use crate::backend::{BaseUrl, Kind};
use crate::control::{ProjectRow, Request};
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
    Switch {
        /// A registered project, or default for this workspace's own
        name: String,
    },
    /// Forget a project, and delete its token from the keychain
    Remove {
        /// A registered project
        name: String,
    },
    /// Take over ~/.rebase/projects.json, the registry of @rebasepro/mcp
    Import {
        /// Remove each token from that file, once it has been read back from the keychain
        #[arg(long)]
        scrub: bool,
    },
    /// Set what agents may change in a project. Loosening asks on a terminal
    Policy(super::policy::Arguments),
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
    #[arg(long, value_name = "COMMAND", group = "credential", value_parser = NonEmptyStringValueParser::new())]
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
        Command::Policy(arguments) => return super::policy::run(arguments),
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

/// `--url` is not left to clap, whose error would repeat a password in it.
pub fn parse_url(given: Option<&str>) -> anyhow::Result<Option<BaseUrl>> {
    let url = given.map(BaseUrl::parse).transpose();
    url.map_err(anyhow::Error::msg)
        .context("--url is not usable")
}

fn new_project(add: Add) -> anyhow::Result<NewProject> {
    let url = parse_url(add.url.as_deref())?;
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
