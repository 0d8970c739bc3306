//! The `rebase-mcpd` command. Each subcommand has a file of its name.

mod approve;
mod call;
pub mod client;
mod completions;
mod dev;
mod doctor;
mod init;
mod lifecycle;
mod log;
mod login;
mod policy;
mod project;
mod serve;
mod service;
mod status;
pub mod terminal;
mod tools;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use rebase_mcp_proto::Home;

use crate::daemon::Options;
use crate::projects::keychain;

/// Safe MCP tools over Rebase and PocketBase backends, from one daemon for each user.
#[derive(Parser)]
#[command(name = "rebase-mcpd", version = rebase_mcp_proto::version())]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add the rebase server to your editors, for this project
    Init(init::Arguments),
    /// Check the set-up, and say how to fix what is wrong (exit 1 on a problem)
    Doctor(Listing),
    /// Show the daemon, its sessions, projects and dev servers (exit 3 when none runs)
    Status(Listing),
    /// List the tools that an agent in this directory would see
    Tools(Listing),
    /// Call a tool as an agent in this directory would (exit 1 on a tool error)
    Call(call::Arguments),
    /// Register projects, switch between them, and set what may be changed
    #[command(subcommand)]
    Project(project::Command),
    /// Start, stop or read this workspace's dev server
    #[command(subcommand)]
    Dev(dev::Command),
    /// Let one refused call through, or list those that are waiting
    Approve(approve::Arguments),
    /// Show who changed what, and what was refused or approved
    Log(log::Arguments),
    /// Start the daemon in the background
    Start,
    /// Stop the daemon and its dev servers
    Stop,
    /// Restart the daemon, keeping its sessions and dev servers
    Restart,
    /// Run the daemon in the foreground
    Run(Options),
    /// Have the system run the daemon, from logon
    Service(service::Arguments),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Serve /mcp with OAuth beside a backend, for the application's own users
    Serve(Box<serve::Arguments>),
    #[command(hide = true)]
    Keep,
    #[command(hide = true)]
    Keychain {
        operation: keychain::Operation,
        account: String,
    },
}

#[derive(clap::Args)]
pub struct Listing {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub type Exit = anyhow::Result<ExitCode>;

pub fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        terminal::complain(&format!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Exit {
    let done = |()| ExitCode::SUCCESS;
    match command {
        Command::Init(arguments) => init::run(arguments),
        Command::Doctor(listing) => doctor::run(listing),
        Command::Service(arguments) => service::run(arguments).map(done),
        Command::Completions { shell } => completions::run(shell).map(done),
        Command::Status(listing) => status::run(listing),
        Command::Tools(listing) => tools::run(listing).map(done),
        Command::Call(arguments) => call::run(arguments),
        Command::Project(command) => project::run(command),
        Command::Dev(command) => dev::run(command),
        Command::Keep => Ok(crate::supervisor::keep().map(done)?),
        Command::Approve(arguments) => approve::run(arguments),
        Command::Log(arguments) => log::run(arguments).map(done),
        Command::Start => lifecycle::start().map(done),
        Command::Stop => lifecycle::stop().map(done),
        Command::Restart => lifecycle::restart().map(done),
        Command::Run(options) => crate::ipc::run(Home::from_environment()?, options).map(done),
        Command::Serve(arguments) => serve::run(*arguments).map(done),
        Command::Keychain { operation, account } => keychain::serve(operation, &account).map(done),
    }
}
