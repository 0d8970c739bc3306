//! A backend's reply, and what a failed one should tell the agent.

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::{AsHeaderName, CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use serde::Deserialize;

use crate::results::{Body, Failure, File, Outcome, Output};

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Deserialize)]
struct RebaseError<'a> {
    #[serde(borrow)]
    error: RebaseErrorCode<'a>,
}

#[derive(Deserialize)]
struct RebaseErrorCode<'a> {
    code: &'a str,
}

impl Reply {
    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn successful(self) -> Result<Self, Failure> {
        if self.status.is_success() {
            Ok(self)
        } else {
            Err(self.failure())
        }
    }

    /// Fails unless a change was accepted. A web app that answers every path with its page has
    /// changed nothing.
    pub fn acknowledged(self) -> Result<(), Failure> {
        let reply = self.successful()?;
        if !reply.body.trim_ascii().is_empty() {
            serde_json::from_slice::<serde::de::IgnoredAny>(&reply.body)
                .map_err(|_| Failure::not_json(&reply.body))?;
        }
        Ok(())
    }

    pub fn into_file(self, name: &str) -> Outcome {
        let reply = self.successful()?;
        if reply.body.len() > super::MAX_FILE {
            return Err(super::file_too_large(name));
        }
        Ok(Output::new(Body::File(File {
            name: name.into(),
            media_type: reply
                .header(CONTENT_TYPE)
                .unwrap_or("application/octet-stream")
                .into(),
            bytes: reply.body,
        })))
    }

    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Failure> {
        crate::json::check_size(&self.body)
            .map_err(|why| Failure::new(format!("The backend's reply {why}.")))?;
        serde_json::from_slice(&self.body).map_err(|_| Failure::not_json(&self.body))
    }

    /// Rebase's error code, if it is plain enough to stand outside the fence.
    pub fn code(&self) -> Option<&str> {
        let code = serde_json::from_slice::<RebaseError>(&self.body)
            .ok()?
            .error
            .code;
        let is_plain = |c: u8| c.is_ascii_uppercase() || c.is_ascii_digit() || c == b'_';
        (code.len() <= 40 && code.bytes().all(is_plain)).then_some(code)
    }

    pub fn failure(&self) -> Failure {
        let status = self.status.as_u16();
        let code = self
            .code()
            .map(|code| format!(" ({code})"))
            .unwrap_or_default();
        let detail = match self.header(LOCATION) {
            Some(location) if self.status.is_redirection() => format!("Location: {location}"),
            _ => String::from_utf8_lossy(&self.body).into(),
        };
        let mut failure = Failure::new(format!("The backend answered HTTP {status}{code}."))
            .with_detail(detail)
            .advise(self.next_step());
        failure.status = Some(status);
        failure
    }

    fn next_step(&self) -> String {
        let seconds = self
            .header(RETRY_AFTER)
            .and_then(|value| value.parse::<u32>().ok());
        match (self.status.as_u16(), seconds) {
            (429, Some(seconds)) => return format!("Rate limited: try again in {seconds} s."),
            (429, None) => "Rate limited: wait, then try again.",
            (300..=399, _) => {
                "Redirects are not followed. Give the project the backend's final URL."
            }
            (401, _) => {
                "The credential is missing or was refused. A person has to supply a valid one."
            }
            (403, _) => {
                "This credential may not do that. Ask a person rather than working around it."
            }
            (404, _) => {
                "Check the names and ids. A row that the rules hide looks like a missing one."
            }
            (409 | 412, _) => "It conflicts with what is stored. Read that first.",
            (400..=499, _) => "Correct the arguments and call again.",
            (502..=504, _) => "The backend is down or slow. A change may still have been applied.",
            _ => "The backend failed. Its logs should say why.",
        }
        .into()
    }
}
