//! A refused HTTP request, answered in OAuth's error format.

use axum::{
    Json,
    http::{
        HeaderName, HeaderValue, StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use serde_json::json;

use super::{limits::Exhausted, log};

pub struct Refusal {
    pub status: StatusCode,
    pub code: &'static str,
    pub description: String,
    pub header: Option<(HeaderName, HeaderValue)>,
}

impl Refusal {
    pub fn new(status: StatusCode, code: &'static str, description: impl Into<String>) -> Self {
        Self {
            status,
            code,
            description: description.into(),
            header: None,
        }
    }

    pub fn bad_request(code: &'static str, description: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, description)
    }

    /// Adds a `WWW-Authenticate` challenge. No value can end its quotes or the header.
    pub fn challenging(mut self, scheme: &str, parameters: &[(&str, &str)]) -> Self {
        let is_safe = |it: &char| matches!(it, ' '..='~') && !matches!(it, '"' | '\\');
        let quote = |(name, value): &(&str, &str)| {
            let value: String = value.chars().filter(is_safe).collect();
            format!("{name}=\"{value}\"")
        };
        let parameters: Vec<_> = parameters.iter().map(quote).collect();
        let challenge = format!("{scheme} {}", parameters.join(", "));
        self.header = challenge.parse().ok().map(|it| (WWW_AUTHENTICATE, it));
        self
    }
}

/// The cause goes to the operator's log: it may name hosts that a stranger should not learn.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        log(format_args!("a request failed: {error:#}"));
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "temporarily_unavailable",
            "The service cannot answer just now. Try again in a moment.",
        )
    }
}

impl From<Exhausted> for Refusal {
    fn from(exhausted: Exhausted) -> Self {
        let seconds = exhausted.retry_after.as_secs() + 1;
        let minutes = seconds.div_ceil(60);
        let description = format!("Too many requests. Try again in {minutes} min.");
        Self {
            header: Some((RETRY_AFTER, seconds.into())),
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", description)
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({"error": self.code, "error_description": self.description});
        let mut response = (self.status, Json(body)).into_response();
        response.headers_mut().extend(self.header);
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_can_end_its_quotes_or_the_header() {
        let refusal = Refusal::bad_request("invalid_token", "")
            .challenging("Bearer", &[("scope", "a\", b=\\\r\nc")]);
        assert_eq!(refusal.header.unwrap().1, r#"Bearer scope="a, b=c""#);
    }
}
