//! What a tool gives back, and how that becomes text: our words outside the fence, others' inside.

mod compact;
mod cut;
mod fence;
mod mask;
mod paging;
mod render;
mod split;

use bytes::Bytes;
use serde_json::Value;

pub use cut::{contains_marker, marker};
pub use mask::{Masker, is_secret_name};
pub use paging::Paging;
pub use render::{Framing, ToolResult, render};

pub type Outcome = Result<Output, Failure>;

pub struct Output {
    pub body: Body,
    /// Our own words, which follow the body.
    pub advice: Vec<String>,
    pub is_error: bool,
}

pub enum Body {
    /// Our own words.
    Message(String),
    /// JSON that we made and that names its project itself.
    Report(Value, Paging),
    /// A backend's JSON, not yet checked.
    Json(Bytes, Paging),
    /// What a backend or a child process wrote. Known secrets are masked.
    Text(String),
    File(File),
    /// A job's result, which was rendered when it finished.
    Finished(ToolResult),
}

/// Passed on unchanged, outside the result cap.
#[derive(Clone)]
pub struct File {
    pub name: String,
    pub media_type: String,
    pub bytes: Bytes,
}

impl Output {
    pub fn new(body: Body) -> Self {
        Self {
            body,
            advice: Vec::new(),
            is_error: false,
        }
    }

    pub fn message(message: impl Into<String>) -> Self {
        Self::new(Body::Message(message.into()))
    }

    pub fn report(value: Value) -> Self {
        Self::new(Body::Report(value, Paging::Single))
    }

    /// JSON that we put together from what a backend sent.
    pub fn json(value: &Value, paging: Paging) -> Self {
        Self::new(Body::Json(value.to_string().into(), paging))
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Body::Text(text.into()))
    }

    pub fn advise(mut self, advice: impl Into<String>) -> Self {
        self.advice.push(advice.into());
        self
    }

    pub fn failed(self) -> Self {
        Self {
            is_error: true,
            ..self
        }
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    /// Our own words. Text from an agent goes in through [`quoted`].
    pub message: String,
    /// What a backend or a child process wrote.
    pub detail: Option<String>,
    pub advice: Vec<String>,
    /// The backend's HTTP status, if it answered.
    pub status: Option<u16>,
    /// A change may have been applied all the same.
    pub is_outcome_unknown: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            detail: None,
            advice: Vec::new(),
            status: None,
            is_outcome_unknown: false,
        }
    }

    pub fn not_json(body: &[u8]) -> Self {
        Self::new(
            "The backend's answer is not the JSON that this route gives (INVALID_JSON_RESPONSE).",
        )
        .with_detail(String::from_utf8_lossy(body))
        .advise("Check that the project's URL is the backend's, and not its web app's.")
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: Some(detail.into()),
            ..self
        }
    }

    pub fn with_unknown_outcome(self) -> Self {
        Self {
            is_outcome_unknown: true,
            ..self
        }
        .advise("The outcome is unknown: check whether the change was applied before repeating it.")
    }

    pub fn advise(mut self, advice: impl Into<String>) -> Self {
        self.advice.push(advice.into());
        self
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)?;
        self.advice
            .iter()
            .try_for_each(|advice| write!(formatter, " {advice}"))
    }
}

impl std::error::Error for Failure {}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|error| Self::new(format!("{error:#}")))
    }
}

/// Someone else's short text within ours: in quotes, on one line, unable to pose as a marker.
pub fn quoted(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(200)];
    let ellipsis = if kept.len() < text.len() { "…" } else { "" };
    format!("{:?}", fence::break_markers(&format!("{kept}{ellipsis}")))
}

/// Like [`quoted`], but a plain word goes without its quotes.
pub fn bare(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./@:".contains(c);
    if (1..=200).contains(&text.len()) && text.chars().all(is_plain) {
        text.into()
    } else {
        quoted(text)
    }
}
