//! JSON-RPC over HTTP, in both eras of MCP.
//!
//! rmcp's HTTP service starts a session's worth of tasks for each post, and has no batches and no
//! way for a call to answer 403. With no sessions or streams, what is left of it is this file.

use axum::{
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use rebase_mcp_proto::frame::{INVALID_REQUEST, PARSE_ERROR};
use serde_json::{Value, json};

use super::{
    bearer::{Bearer, challenge},
    methods,
};
use crate::gateway::{Gateway, limits::Limit, refusal::Refusal};

pub const MODERN: &str = "2026-07-28";
/// Newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const LAST_WITH_BATCHES: &str = "2025-03-26";
const LONGEST_BATCH: usize = 20;

const VERSION_HEADER: &str = "mcp-protocol-version";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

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

    fn bad_request(code: i32, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    pub fn with_data(mut self, data: Value) -> Self {
        self.error["data"] = data;
        self
    }

    fn unsupported(requested: &str) -> Self {
        Self::bad_request(UNSUPPORTED_VERSION, "Unsupported protocol version")
            .with_data(json!({"supported": versions(), "requested": requested}))
    }
}

pub fn versions() -> Vec<&'static str> {
    [MODERN].into_iter().chain(LEGACY).collect()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default().trim())
}

pub fn is_modern(headers: &HeaderMap) -> bool {
    header(headers, VERSION_HEADER) == Some(MODERN)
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
        Ok(Value::Array(_)) if header(headers, VERSION_HEADER) > Some(LAST_WITH_BATCHES) => refuse(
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
        Some(Value::String(method)) if is_sound => match era(headers, &method, &params) {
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

/// Whether the request is a modern one, once its headers and body are known to agree.
fn era(headers: &HeaderMap, method: &str, params: &Value) -> Result<bool, Fault> {
    let announced = header(headers, VERSION_HEADER);
    let lacks = |key| Fault::bad_request(INVALID_PARAMS, format!("params._meta needs {key}"));
    let mismatch = |name| {
        let message = format!("The {name} header is missing or differs from the body");
        Fault::bad_request(HEADER_MISMATCH, message)
    };
    let Some(version) = params["_meta"].get(VERSION_KEY) else {
        return match announced {
            Some(MODERN) => Err(lacks(VERSION_KEY)),
            Some(other) if !LEGACY.contains(&other) && method != "initialize" => {
                Err(Fault::unsupported(other))
            }
            _ => Ok(false),
        };
    };
    let version = version.as_str().ok_or_else(|| lacks(VERSION_KEY))?;
    if announced != Some(version) {
        return Err(mismatch("MCP-Protocol-Version"));
    }
    if LEGACY.contains(&version) {
        return Ok(false);
    }
    if !params["_meta"][CAPABILITIES_KEY].is_object() {
        return Err(lacks(CAPABILITIES_KEY));
    }
    if version != MODERN {
        return Err(Fault::unsupported(version));
    }
    if header(headers, "mcp-method") != Some(method) {
        return Err(mismatch("Mcp-Method"));
    }
    let name = match method {
        "tools/call" | "prompts/get" => &params["name"],
        "resources/read" => &params["uri"],
        _ => return Ok(true),
    };
    match header(headers, "mcp-name").and_then(decode) {
        Some(given) if *name == given => Ok(true),
        _ => Err(mismatch("Mcp-Name")),
    }
}

fn decode(value: &str) -> Option<String> {
    match value
        .strip_prefix("=?base64?")
        .and_then(|it| it.strip_suffix("?="))
    {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}
