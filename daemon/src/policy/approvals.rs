//! Refused calls that a person may let through once. They live only in the daemon's memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Binding;
use super::changes::Record;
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
    /// The call as the log has it, masked with the secrets of the session that made it.
    pub record: Record,
    pub project: Project,
    /// The remote things that it would change.
    pub targets: Vec<Binding>,
    /// As JSON text, since a tree can take fifty times the memory.
    pub arguments: Arc<str>,
    /// The method and path that would be sent.
    pub route: Option<String>,
    /// The rest of a custom tool's request, which its arguments need not resemble.
    pub content: Option<Arc<str>>,
    /// Reads the one row that it would change, as the refused session would.
    pub row: Option<(Request, Context)>,
    pub expires_at: Timestamp,
    pub is_approved: bool,
    /// Of everything that the person is shown, and of the request, since a custom tool can be edited.
    fingerprint: [u8; 32],
    size: usize,
}

impl Waiting {
    pub fn new(
        session: &Session,
        project: &Project,
        call: &Call,
        targets: Vec<Binding>,
        record: &Record,
    ) -> Self {
        let text = serde_json::to_string(&call.arguments.0).expect("arguments are plain data");
        let caller = (&record.client, &record.workspace);
        let target = (&project.name, project.identity(), &targets);
        let whole = format!("{:?}", (caller, target, call.name(), &text, &call.request));
        let row = call.request.as_ref().filter(|_| call.tool.changes_one_row);
        let custom = call.request.as_ref().filter(|_| call.tool.custom.is_some());
        let content = custom.map(|request| content_of(request).to_string());
        let size = text.len() + content.as_ref().map_or(0, String::len);
        Self {
            code: uuid::Uuid::new_v4().simple().to_string()[..8].to_uppercase(),
            record: record.clone(),
            project: project.clone(),
            targets,
            arguments: text.into(),
            route: call
                .request
                .as_ref()
                .map(|request| format!("{} {}", request.method, request.path)),
            content: content.map(Arc::from),
            row: row.map(|request| (Request::get(&request.path), session.context.clone())),
            expires_at: Timestamp::now() + LIFE,
            is_approved: false,
            fingerprint: Sha256::digest(whole).into(),
            size,
        }
    }
}

fn content_of(request: &Request) -> Value {
    let query = request.query.iter();
    let query = query.map(|(name, value)| format!("{name}={value}"));
    let headers = request.headers.iter();
    let headers = headers
        .map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())));
    let (body, files) = request.payload.parts();
    let files = files
        .iter()
        .map(|file| format!("{}: {}", file.field, file.name));
    let parts = [
        ("query", Value::from_iter(query)),
        ("headers", headers.collect()),
        ("body", body.clone()),
        ("files", files.collect()),
    ];
    let is_sent = |part: &Value| !part.is_null() && *part != json!([]);
    parts
        .into_iter()
        .filter(|(_, part)| is_sent(part))
        .collect()
}

#[derive(Default)]
pub struct Approvals(Mutex<VecDeque<Waiting>>);

impl Approvals {
    /// Spends the approval of this very call, or else has it wait. Returns its code, and which it did.
    pub fn redeem_or_wait(&self, mut call: Waiting) -> (String, bool) {
        let mut all = self.current();
        let known = all
            .iter()
            .position(|known| known.fingerprint == call.fingerprint);
        match known.and_then(|index| all.remove(index)) {
            Some(known) if known.is_approved => return (known.code, true),
            // The code that the person has been given stays good, for another ten minutes.
            Some(known) => call.code = known.code,
            None => {}
        }
        let code = call.code.clone();
        all.push_back(call);
        while all.len() > MAX_WAITING
            || all.iter().map(|call| call.size).sum::<usize>() > MAX_WAITING_BYTES
        {
            all.pop_front();
        }
        (code, false)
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

    /// Returns the call's record.
    pub fn decide(&self, code: &str, is_approved: bool) -> Result<Record, Failure> {
        let mut all = self.current();
        let index = position(&all, code)?;
        let record = Record {
            approval: Some(all[index].code.clone()),
            ..all[index].record.clone()
        };
        if is_approved {
            (all[index].is_approved, all[index].expires_at) = (true, Timestamp::now() + LIFE);
        } else {
            all.remove(index);
        }
        Ok(record)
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
            Failure::new("No call is waiting under that code: it is mistyped, answered or expired.")
                .advise("`rebase-mcpd approve` lists the ones that are.")
        })
}
