//! Rebase's error envelope.

use serde_json::{Map, Value, json};

use crate::http::{Request, Response};

pub type Answer = Result<Response, ApiError>;

#[derive(Debug)]
pub struct ApiError {
    status: u16,
    code: &'static str,
    message: String,
    details: Option<Value>,
}

impl ApiError {
    pub fn new(status: u16, code: &'static str, message: impl Into<String>) -> ApiError {
        ApiError {
            status,
            code,
            message: message.into(),
            details: None,
        }
    }

    pub fn bad(code: &'static str, message: impl Into<String>) -> ApiError {
        ApiError::new(400, code, message)
    }

    pub fn unauthorized(code: &'static str) -> ApiError {
        ApiError::new(401, code, "The credential was refused.")
    }

    pub fn not_found(what: &str) -> ApiError {
        ApiError::new(404, "NOT_FOUND", format!("No such {what}."))
    }

    pub fn with_details(mut self, details: Value) -> ApiError {
        self.details = Some(details);
        self
    }

    pub fn into_response(self, request_id: &str) -> Response {
        let mut error = json!({"message": self.message, "code": self.code});
        if let Some(details) = self.details {
            error["details"] = details;
        }
        error["requestId"] = json!(request_id);
        Response::json(self.status, json!({"error": error}))
    }
}

pub fn ok(body: Value) -> Answer {
    Ok(Response::json(200, body))
}

pub fn object_body(request: &Request) -> Result<Map<String, Value>, ApiError> {
    match request.json() {
        Value::Object(body) => Ok(body),
        _ => Err(ApiError::bad("INVALID_INPUT", "Expected a JSON object.")),
    }
}

/// The text under `key` in the request's body.
pub fn text_field(request: &Request, key: &str) -> Result<String, ApiError> {
    match object_body(request)?.remove(key) {
        Some(Value::String(text)) if !text.is_empty() => Ok(text),
        _ => Err(ApiError::bad("INVALID_INPUT", format!("Expected {key}."))),
    }
}

/// A whole number in `range`, if one was given. Out of range is refused, never clamped.
pub fn bounded(
    text: Option<&str>,
    range: std::ops::RangeInclusive<usize>,
    code: &'static str,
) -> Result<Option<usize>, ApiError> {
    text.map(|text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| ApiError::bad(code, format!("{text} is out of range.")))
    })
    .transpose()
}

pub fn limit(text: Option<&str>, default: usize) -> Result<usize, ApiError> {
    Ok(bounded(text, 1..=1000, "INVALID_LIMIT")?.unwrap_or(default))
}

pub fn offset(text: Option<&str>) -> Result<Option<usize>, ApiError> {
    bounded(text, 0..=usize::MAX / 2, "INVALID_OFFSET")
}
