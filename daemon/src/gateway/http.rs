//! What every route needs from a request: its body within limits, its form, its credentials.

use std::time::Duration;

use axum::{
    body::{Body, Bytes, HttpBody},
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
};

use super::refusal::Refusal;

pub const LARGEST_FORM: usize = 64 << 10;
const BODY_DEADLINE: Duration = Duration::from_secs(60);

pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let too_large = || {
        let description = format!("The body is over the limit of {limit} bytes.");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", description)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_DEADLINE, axum::body::to_bytes(body, limit)).await {
        Ok(bytes) => bytes.map_err(|_| too_large()),
        Err(_) => Err(Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "invalid_request",
            "The body did not arrive within a minute.",
        )),
    }
}

/// What follows `scheme` in the `Authorization` header.
pub fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let value = value.trim();
    (given.eq_ignore_ascii_case(scheme) && !value.is_empty()).then_some(value)
}

/// The fields of a query or a posted form.
#[derive(Default)]
pub struct Form(Vec<(String, String)>);

impl Form {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub async fn read(body: Body) -> Result<Self, Refusal> {
        Ok(Self::parse(&read_body(body, LARGEST_FORM).await?))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.0.iter().filter(move |(key, _)| key == name);
        named.map(|(_, value)| value.as_str())
    }

    /// OAuth reads an empty value as an absent one.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).find(|value| !value.is_empty())
    }

    pub fn require(&self, name: &str) -> Result<&str, Refusal> {
        let missing = || Refusal::bad_request("invalid_request", format!("{name} is required."));
        self.get(name).ok_or_else(missing)
    }

    /// OAuth forbids repeating a parameter, since two readers could each take a different one.
    pub fn refuse_repeats(&self, names: &[&str]) -> Result<(), Refusal> {
        match names.iter().find(|name| self.all(name).count() > 1) {
            Some(name) => Err(Refusal::bad_request(
                "invalid_request",
                format!("{name} is given more than once."),
            )),
            None => Ok(()),
        }
    }
}
