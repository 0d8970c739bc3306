//! The command line's end of a control connection.

use std::io::{BufRead, Write};

use anyhow::{Context, bail, ensure};
use rebase_mcp_proto::Home;
use rebase_mcp_proto::frame::{MAX_FRAME, json_line};
use rebase_mcp_proto::handshake::{Hello, Purpose};
use rebase_mcp_proto::launch::{self, Link};
use serde::de::DeserializeOwned;

use super::terminal;
use crate::control::Request;

/// Asks the daemon, which is started if need be.
pub fn ask<T: DeserializeOwned>(request: &Request) -> anyhow::Result<T> {
    exchange(start()?, request)
}

/// Like [`ask`], but a private daemon will do where a sandbox forbids the socket.
pub fn ask_any<T: DeserializeOwned>(request: &Request) -> anyhow::Result<T> {
    let link = start().or_else(|error| {
        if error.downcast_ref().map(std::io::Error::kind) == Some(launch::CONFLICT) {
            return Err(error);
        }
        terminal::complain(&format!(
            "{error:#}. Using a private daemon, for the default project only."
        ));
        Ok(launch::start_private(&Hello::new(Purpose::Control))?)
    })?;
    exchange(link, request)
}

/// Asks the daemon if one runs, and never starts one.
pub fn ask_running<T: DeserializeOwned>(request: &Request) -> anyhow::Result<Option<T>> {
    let home = Home::from_environment()?;
    // One that is starting or leaving holds the lock and no socket.
    let attempt = || match home.has_daemon() {
        true => launch::connect(&home, &Hello::new(Purpose::Control))
            .ok()
            .map(Some),
        false => Some(None),
    };
    let link = match launch::poll(std::time::Duration::from_secs(3), attempt) {
        Some(link) => link,
        None => Some(
            launch::connect(&home, &Hello::new(Purpose::Control))
                .context("a daemon runs, but cannot be reached")?,
        ),
    };
    link.map(|link| exchange(link, request)).transpose()
}

pub fn start() -> anyhow::Result<Link> {
    launch::connect_or_start(&Home::from_environment()?, &Hello::new(Purpose::Control))
        .context("cannot reach the daemon")
}

fn exchange<T: DeserializeOwned>(mut link: Link, request: &Request) -> anyhow::Result<T> {
    if let Some(refusal) = link.welcome.refusal {
        bail!(refusal);
    }
    let line = json_line(request)?;
    ensure!(
        line.len() <= MAX_FRAME,
        "the request is over the limit of 16 MiB a frame"
    );
    link.writer.write_all(&line)?;
    let mut reply = String::new();
    let lost = "the connection to the daemon was lost, so the outcome is unknown";
    ensure!(link.reader.read_line(&mut reply).context(lost)? > 0, lost);
    serde_json::from_str::<Result<T, String>>(&reply)?.map_err(anyhow::Error::msg)
}
