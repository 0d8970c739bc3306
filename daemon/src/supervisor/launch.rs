//! Starting a keeper, and what it is told.

use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::time::Duration;

use rebase_mcp_proto::detached::{Audience, Detached};
use serde::{Deserialize, Serialize};

use super::record::Role;
use super::slot::Slot;
use super::{Site, platform};

/// The hidden subcommand of `rebase-mcpd` that is a keeper.
const SUBCOMMAND: &str = "keep";

/// A program to run, with no shell between.
#[derive(Clone, Deserialize, Serialize)]
pub struct Invocation {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    /// The whole environment. A later entry replaces an earlier one.
    pub variables: Vec<(String, String)>,
}

impl Invocation {
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn describe(&self) -> String {
        let name = self.program.file_stem().unwrap_or_default();
        format!("{} {}", name.display(), self.arguments.join(" "))
    }
}

/// Holds secrets, so it has no `Debug` and travels only through the keeper's standard input.
#[derive(Clone, Deserialize, Serialize)]
pub struct Plan {
    pub slot: Slot,
    pub run: String,
    pub workspace: PathBuf,
    pub role: Role,
    pub invocation: Invocation,
    pub secrets: Vec<String>,
    pub linger: Option<Duration>,
    pub deadline: Option<Duration>,
}

/// The one line that a keeper answers with.
#[derive(Deserialize, Serialize)]
pub enum Launched {
    Started,
    /// Another keeper has the slot.
    Occupied,
    Failed(String),
}

impl Plan {
    pub fn new(slot: Slot, site: &Site, role: Role, invocation: Invocation) -> Self {
        Self {
            slot,
            run: uuid::Uuid::new_v4().to_string(),
            workspace: site.directory().to_owned(),
            role,
            invocation,
            secrets: site.secrets.clone(),
            linger: None,
            deadline: None,
        }
    }

    /// Blocks until the keeper has started the child and written its record.
    pub fn launch(&self) -> io::Result<Launched> {
        let keeper = Detached::new(&platform::own_program()?, &[SUBCOMMAND], Audience::Launcher);
        let (input, output) = keeper.spawn()?;
        serde_json::to_writer(io::BufWriter::new(input), self)?;
        let mut answer = String::new();
        BufReader::new(output).read_line(&mut answer)?;
        serde_json::from_str(&answer).map_err(|_| {
            io::Error::other("its keeper ended without a word; try `rebase-mcpd restart`")
        })
    }
}
