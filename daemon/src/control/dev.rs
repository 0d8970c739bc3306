//! The daemon's side of `rebase-mcpd dev`: the dev-server tools, for a person.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::projects::DEFAULT;
use crate::results::Failure;
use crate::session::Session;
use crate::tools::dev::tools_for_a_person;
use crate::tools::{Progress, dispatch};

#[derive(Serialize, Deserialize)]
pub struct DevReply {
    pub text: String,
    pub is_error: bool,
    pub workspace: Option<PathBuf>,
}

/// A person waits for as long as it takes, so the call never becomes a job.
pub async fn call(
    session: &Arc<Session>,
    name: &str,
    mut arguments: Map<String, Value>,
) -> Result<DevReply, Failure> {
    let tool = tools_for_a_person().into_iter().find(|it| it.name == name);
    let tool = Arc::new(tool.ok_or_else(|| Failure::new("That is no dev-server tool."))?);
    // The command is about this directory, whichever project its agents have switched to.
    let project = session
        .settings
        .pinned_project
        .as_deref()
        .unwrap_or(DEFAULT);
    arguments.insert("project".into(), project.into());
    let result = dispatch(session, tool, name, arguments, Progress::default()).await;
    Ok(DevReply {
        text: without_fence(&result.text),
        is_error: result.is_error,
        workspace: session
            .project(Some(project))?
            .directory()
            .map(PathBuf::from),
    })
}

/// Drops the markers and the notice before them. No line of the data can look like a marker.
fn without_fence(text: &str) -> String {
    let mut lines = Vec::new();
    for line in text.lines() {
        if line.starts_with("<<<UNTRUSTED_DATA ") {
            lines.pop();
        } else if !line.starts_with("<<<END_UNTRUSTED_DATA ") {
            lines.push(line);
        }
    }
    lines.join("\n")
}
