//! Which era of MCP a request belongs to, by its headers and its `_meta`.

use axum::http::HeaderMap;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::protocol::{Fault, INVALID_PARAMS};

const MODERN: &str = "2026-07-28";
/// Newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const LAST_WITH_BATCHES: &str = "2025-03-26";

const VERSION_HEADER: &str = "mcp-protocol-version";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

pub fn versions() -> Vec<&'static str> {
    [MODERN].into_iter().chain(LEGACY).collect()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default().trim())
}

pub fn is_modern(headers: &HeaderMap) -> bool {
    header(headers, VERSION_HEADER) == Some(MODERN)
}

pub fn allows_batches(headers: &HeaderMap) -> bool {
    header(headers, VERSION_HEADER) <= Some(LAST_WITH_BATCHES)
}

/// Whether the request is a modern one, once its headers and body are known to agree.
pub fn settle(headers: &HeaderMap, method: &str, params: &Value) -> Result<bool, Fault> {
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
                Err(unsupported(other))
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
        return Err(unsupported(version));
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

fn unsupported(requested: &str) -> Fault {
    Fault::bad_request(UNSUPPORTED_VERSION, "Unsupported protocol version")
        .with_data(json!({"supported": versions(), "requested": requested}))
}
