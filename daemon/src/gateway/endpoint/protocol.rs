//! JSON-RPC over HTTP.
//!
//! rmcp's HTTP service starts a session's worth of tasks for each post, and has no batches and no
//! way for a call to answer 403. With no sessions or streams, what is left of it is this file and `eras`.

use axum::{
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use rebase_mcp_proto::frame::{INVALID_REQUEST, PARSE_ERROR};
use serde_json::{Value, json};

use super::{
    bearer::{Bearer, challenge},
    eras, methods,
};
use crate::gateway::{Gateway, limits::Limit, refusal::Refusal};

const LONGEST_BATCH: usize = 20;

pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;

/// A JSON-RPC error, and the status that it has when it is the whole answer.
pub struct Fault {
    status: StatusCode,
    error: Value,
    pub missing_scope: Option<String>,
}

impl Fault {
    pub fn new(status: StatusCode, code: i32, message: impl Into<String>) -> Self {
        Self {
            status,
            error: json!({"code": code, "message": message.into()}),
            missing_scope: None,
        }
    }

    pub fn bad_request(code: i32, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    pub fn with_data(mut self, data: Value) -> Self {
        self.error["data"] = data;
        self
    }
}

/// The answer to one request: its id, and its result as JSON text.
struct Answer(Value, Result<String, Fault>);

impl Answer {
    fn text(&self) -> String {
        match self {
            Self(id, Ok(result)) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
            Self(id, Err(fault)) => {
                json!({"jsonrpc": "2.0", "id": id, "error": fault.error}).to_string()
            }
        }
    }
}

pub async fn respond(
    gateway: &Gateway,
    bearer: &Bearer,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Response, Refusal> {
    let refuse =
        |code, message: String| Some(Answer(Value::Null, Err(Fault::bad_request(code, message))));
    let parsed = crate::json::check_size(body)
        .map_err(|why| (INVALID_REQUEST, format!("The body {why}")))
        .and_then(|()| {
            serde_json::from_slice(body).map_err(|error| {
                let message = format!("The body is not JSON of at most 128 levels: {error}");
                (PARSE_ERROR, message)
            })
        });
    let answer = match parsed {
        Err((code, message)) => refuse(code, message),
        Ok(Value::Array(_)) if !eras::allows_batches(headers) => refuse(
            INVALID_REQUEST,
            "This protocol revision has no batches".into(),
        ),
        Ok(Value::Array(batch)) if !(1..=LONGEST_BATCH).contains(&batch.len()) => refuse(
            INVALID_REQUEST,
            format!("A batch holds 1 to {LONGEST_BATCH} messages"),
        ),
        Ok(Value::Array(batch)) => return respond_to_batch(gateway, bearer, headers, batch).await,
        Ok(message) => answer(gateway, bearer, headers, message).await,
    };
    let Some(answer) = answer else {
        return Ok(StatusCode::ACCEPTED.into_response());
    };
    let mut response = json_response(answer.text());
    if let Err(fault) = answer.1 {
        *response.status_mut() = fault.status;
        if let Some(missing) = fault.missing_scope {
            // The client asks for exactly what we name, so name what it already has as well.
            let scope = format!("{} {missing}", bearer.scopes);
            let refusal = Refusal::new(fault.status, "insufficient_scope", "");
            let refusal = challenge(&gateway.settings, refusal, scope.trim());
            response.headers_mut().extend(refusal.header);
        }
    }
    Ok(response)
}

async fn respond_to_batch(
    gateway: &Gateway,
    bearer: &Bearer,
    headers: &HeaderMap,
    batch: Vec<Value>,
) -> Result<Response, Refusal> {
    if batch.len() > 1 {
        gateway
            .limits
            .charge(Limit::Calls, &bearer.who, batch.len() as u32 - 1)?;
    }
    let mut answers = Vec::new();
    for message in batch {
        answers.extend(
            answer(gateway, bearer, headers, message)
                .await
                .map(|it| it.text()),
        );
    }
    Ok(match answers.is_empty() {
        true => StatusCode::ACCEPTED.into_response(),
        false => json_response(format!("[{}]", answers.join(","))),
    })
}

fn json_response(body: String) -> Response {
    let json = axum::http::HeaderValue::from_static("application/json");
    ([(CONTENT_TYPE, json)], axum::body::Body::from(body)).into_response()
}

/// `None` for a message that is no request. Such a one is never acted on.
async fn answer(
    gateway: &Gateway,
    bearer: &Bearer,
    headers: &HeaderMap,
    message: Value,
) -> Option<Answer> {
    let mut message = match message {
        Value::Object(members) => members,
        _ => Default::default(),
    };
    let is_response = message.contains_key("result") || message.contains_key("error");
    let (id, method) = match (message.swap_remove("id"), message.swap_remove("method")) {
        (None, Some(Value::String(_))) => return None,
        (_, None) if is_response => return None,
        (id, method) => (id.filter(|it| it.is_string() || it.is_number()), method),
    };
    let params = message.swap_remove("params").unwrap_or_default();
    let is_sound = id.is_some() && message.get("jsonrpc").is_some_and(|it| it == "2.0");
    let outcome = match method {
        Some(Value::String(method)) if is_sound => match eras::settle(headers, &method, &params) {
            Ok(is_modern) => methods::run(gateway, bearer, is_modern, &method, params).await,
            Err(fault) => Err(fault),
        },
        _ => Err(Fault::bad_request(
            INVALID_REQUEST,
            "This is not a JSON-RPC 2.0 request",
        )),
    };
    Some(Answer(id.unwrap_or_default(), outcome))
}
