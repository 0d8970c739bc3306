//! The log of changes, refusals and approvals: one JSON object a line, in files of bounded size.

mod reader;
mod summary;

use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use rebase_mcp_proto::Home;
use rebase_mcp_proto::frame::json_line;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use reader::Reader;
pub use summary::summarise;

use crate::rotating_file::RotatingFile;

const FORMAT: u32 = 1;
const FILE_SIZE: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Change,
    Refusal,
    Approval,
    Policy,
}

/// A change is written twice under one id: before it is sent, and again with its outcome.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub id: String,
    pub time: Timestamp,
    pub event: Event,
    pub client: String,
    pub workspace: Option<PathBuf>,
    pub project: Option<String>,
    pub host: Option<String>,
    pub tool: String,
    pub arguments: Value,
    /// The code of the approval that it asked for or spent.
    pub approval: Option<String>,
    /// Absent until it is known, and for good after a crash.
    pub outcome: Option<String>,
}

impl Record {
    pub fn new(event: Event, client: String, tool: &str, arguments: Value) -> Self {
        Self {
            format: FORMAT,
            id: uuid::Uuid::new_v4().simple().to_string()[..16].into(),
            time: Timestamp::now(),
            event,
            client,
            workspace: None,
            project: None,
            host: None,
            tool: tool.into(),
            arguments,
            approval: None,
            outcome: None,
        }
    }
}

pub struct ChangeLog(RotatingFile);

impl ChangeLog {
    pub fn new(home: &Home) -> Self {
        Self(RotatingFile::new(home.join("changes.jsonl"), FILE_SIZE))
    }

    pub fn write(&self, record: &Record) -> io::Result<()> {
        self.0.append(&json_line(record)?)
    }

    /// For a record whose loss must not undo or hide what has already happened.
    pub fn note(&self, record: &Record) {
        if let Err(error) = self.write(record) {
            crate::log::write(&format!("Cannot write the log of changes: {error}"));
        }
    }
}
