//! Showing a refused call to a person, and taking their answer.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::daemon::Daemon;
use crate::policy::changes::{Event, Record};
use crate::policy::{Binding, Waiting};
use crate::results::Failure;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitingCall {
    pub code: String,
    pub client: String,
    pub workspace: Option<PathBuf>,
    pub project: String,
    pub targets: Vec<String>,
    pub tool: String,
    pub expires_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct Review {
    pub call: WaitingCall,
    pub route: Option<String>,
    pub arguments: Value,
    /// What a custom tool makes of them.
    pub content: Option<Value>,
    /// The one row that the call would change, or why it could not be read.
    pub row: Option<Result<Value, String>>,
}

pub fn waiting(daemon: &Daemon) -> Vec<WaitingCall> {
    daemon.approvals.waiting().iter().map(summary).collect()
}

pub async fn review(daemon: &Daemon, code: &str) -> Result<Review, Failure> {
    let waiting = daemon.approvals.find(code)?;
    let mut row = None;
    if let Some((request, context)) = &waiting.row {
        let read = async {
            context
                .backend(daemon, &waiting.project)
                .await?
                .fetch(request.clone())
                .await?
                .json()
        };
        row = Some(read.await.map_err(|failure| failure.message));
    }
    let parse = |text: &str| serde_json::from_str(text).map_err(anyhow::Error::from);
    Ok(Review {
        call: summary(&waiting),
        route: waiting.route,
        arguments: parse(&waiting.arguments)?,
        content: waiting.content.as_deref().map(parse).transpose()?,
        row,
    })
}

pub fn decide(daemon: &Daemon, code: &str, is_approved: bool) -> Result<(), Failure> {
    let call = daemon.approvals.decide(code, is_approved)?;
    let answer = Record::new(Event::Approval, call.client, &call.tool, call.arguments);
    daemon.changes.note(&Record {
        workspace: call.workspace,
        project: call.project,
        host: call.host,
        approval: call.approval,
        outcome: Some(if is_approved { "approved" } else { "declined" }.into()),
        ..answer
    });
    Ok(())
}

fn summary(waiting: &Waiting) -> WaitingCall {
    let host = |target: &Binding| match (target, waiting.project.url()) {
        (Binding::Origin(_), Some(url)) => url.to_string(),
        _ => target.to_string(),
    };
    WaitingCall {
        code: waiting.code.clone(),
        client: waiting.record.client.clone(),
        workspace: waiting.record.workspace.clone(),
        project: waiting.project.name.clone(),
        targets: waiting.targets.iter().map(host).collect(),
        tool: waiting.record.tool.clone(),
        expires_at: waiting.expires_at,
    }
}
