//! `dev`: this workspace's dev server.

use std::process::ExitCode;
use std::time::Duration;

use rebase_mcp_proto::Home;
use serde_json::Map;

use super::terminal::{complain, say};
use super::{Exit, client};
use crate::control::{DevReply, Request};
use crate::supervisor::{Position, Slot};
use crate::tools::dev::{DEV_LOGS, DEV_START, DEV_STOP};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start it, and wait until it answers. It runs until it is stopped
    Start,
    /// Stop it, with all its processes
    Stop,
    /// Show its output
    Logs {
        /// Go on printing until the server stops
        #[arg(short, long)]
        follow: bool,
        /// How many of the last lines to show
        #[arg(short = 'n', long, default_value_t = 50)]
        lines: usize,
    },
}

pub fn run(command: Command) -> Exit {
    let (tool, arguments) = match command {
        Command::Start => (DEV_START, Map::new()),
        Command::Stop => (DEV_STOP, Map::new()),
        Command::Logs { lines, .. } => (DEV_LOGS, Map::from_iter([("lines".into(), lines.into())])),
    };
    let tool = tool.into();
    let reply: DevReply = client::ask_any(&Request::Dev { tool, arguments })?;
    if reply.is_error {
        complain(&reply.text);
        return Ok(ExitCode::FAILURE);
    }
    let home = Home::from_environment()?;
    let slot = reply
        .workspace
        .map(|workspace| Slot::of_dev_server(&home, &workspace));
    match (command, slot.filter(Slot::has_keeper)) {
        (
            Command::Logs {
                follow: true,
                lines,
            },
            Some(slot),
        ) => follow(&slot, lines),
        _ => say(&reply.text),
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads the log's files itself, so it goes on through a restart of the daemon.
fn follow(slot: &Slot, mut count: usize) {
    let mut position = Position::default();
    loop {
        let is_last_read = !slot.has_keeper();
        let (excerpt, end) = slot.read_log(&position);
        if excerpt.has_gap && position.run.is_some() {
            complain("[some output was lost: it came faster than it was read]");
        }
        if !excerpt.text.is_empty() {
            say(&excerpt.last_lines(count, usize::MAX, |_| true).0);
        }
        if is_last_read {
            return complain("The dev server has stopped.");
        }
        (position, count) = (end, usize::MAX);
        std::thread::sleep(FOLLOW_INTERVAL);
    }
}
