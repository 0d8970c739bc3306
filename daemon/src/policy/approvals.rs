//! Refused calls that a person may let through once. They live only in the daemon's memory.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::Binding;
use crate::backend::Request;
use crate::projects::Project;
use crate::results::Failure;
use crate::session::{Context, Session};
use crate::tools::Call;

/// For the person to answer, and then again for the agent to repeat its call.
const LIFE: Duration = Duration::from_secs(600);
const MAX_WAITING: usize = 100;
const MAX_WAITING_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Waiting {
    pub code: String,
    pub client: String,
    pub workspace: Option<PathBuf>,
    pub project: Project,
    /// The remote things that it would change.
    pub targets: Vec<Binding>,
    pub tool: String,
    pub arguments: Arc<Value>,
    /// The method and path that would be sent.
    pub route: Option<String>,
    /// Reads the one row that it would change, as the refused session would.
    pub row: Option<(Request, Context)>,
    pub expires_at: Timestamp,
    pub is_approved: bool,
    /// A custom tool can be edited between the approval and the call, so the request counts too.
    request: Arc<str>,
    size: usize,
}

impl Waiting {
    pub fn new(session: &Session, project: &Project, call: &Call, targets: Vec<Binding>) -> Self {
        let arguments = Value::Object(call.arguments.0.clone());
        let request = format!("{:?}", call.request);
        let row = call.request.as_ref().filter(|_| call.tool.changes_one_row);
        Self {
            code: uuid::Uuid::new_v4().simple().to_string()[..8].to_uppercase(),
            client: session.client(),
            workspace: session.directory(),
            project: project.clone(),
            targets,
            tool: call.name().into(),
            size: arguments.to_string().len() + request.len(),
            arguments: arguments.into(),
            route: call
                .request
                .as_ref()
                .map(|request| format!("{} {}", request.method, request.path)),
            row: row.map(|request| (Request::get(&request.path), session.context.clone())),
            expires_at: Timestamp::now() + LIFE,
            is_approved: false,
            request: request.into(),
        }
    }

    fn is_same_call(&self, other: &Self) -> bool {
        (&self.tool, &self.workspace, &self.targets)
            == (&other.tool, &other.workspace, &other.targets)
            && (&self.project.name, self.project.identity())
                == (&other.project.name, other.project.identity())
            && (&self.arguments, &self.request) == (&other.arguments, &other.request)
    }
}

#[derive(Default)]
pub struct Approvals(Mutex<VecDeque<Waiting>>);

impl Approvals {
    /// Spends the approval of this very call and returns its code, or returns the code to approve.
    pub fn redeem_or_wait(&self, call: Waiting) -> Result<String, String> {
        let mut all = self.current();
        if let Some(index) = all.iter().position(|known| known.is_same_call(&call)) {
            let code = all[index].code.clone();
            if !all[index].is_approved {
                return Err(code);
            }
            all.remove(index);
            return Ok(code);
        }
        let code = call.code.clone();
        all.push_back(call);
        while all.len() > MAX_WAITING
            || all.iter().map(|call| call.size).sum::<usize>() > MAX_WAITING_BYTES
        {
            all.pop_front();
        }
        Err(code)
    }

    pub fn waiting(&self) -> Vec<Waiting> {
        self.current()
            .iter()
            .filter(|call| !call.is_approved)
            .cloned()
            .collect()
    }

    pub fn find(&self, code: &str) -> Result<Waiting, Failure> {
        let all = self.current();
        Ok(all[position(&all, code)?].clone())
    }

    pub fn decide(&self, code: &str, is_approved: bool) -> Result<(), Failure> {
        let mut all = self.current();
        let index = position(&all, code)?;
        if is_approved {
            (all[index].is_approved, all[index].expires_at) = (true, Timestamp::now() + LIFE);
        } else {
            all.remove(index);
        }
        Ok(())
    }

    fn current(&self) -> std::sync::MutexGuard<'_, VecDeque<Waiting>> {
        let mut all = self.0.lock().unwrap();
        all.retain(|call| call.expires_at > Timestamp::now());
        all
    }
}

fn position(all: &VecDeque<Waiting>, code: &str) -> Result<usize, Failure> {
    all.iter()
        .position(|call| call.code.eq_ignore_ascii_case(code) && !call.is_approved)
        .ok_or_else(|| {
            Failure::new(
                "No call is waiting under that code: it has been answered, or has expired.",
            )
            .advise("Have the agent repeat its call.")
        })
}
