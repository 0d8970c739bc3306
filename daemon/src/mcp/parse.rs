//! A client's line as an rmcp message, or as the reason to refuse it.

use rebase_mcp_proto::frame::{INVALID_REQUEST, id_text};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, GetMeta,
    JsonObject, JsonRpcMessage, JsonRpcVersion2_0, RequestId, RequestMetaObject,
};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::json;

const INVALID_PARAMS: i32 = -32602;

/// A refusal is `None` when the message is not one that gets an answer.
pub type Parsed = Result<ClientJsonRpcMessage, Option<Refusal>>;

pub struct Refusal {
    pub id: String,
    pub code: i32,
    pub reason: String,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct CallParams {
    name: String,
    #[serde(default)]
    arguments: Value,
    #[serde(rename = "_meta")]
    meta: Option<RequestMetaObject>,
}

pub fn parse(line: &[u8]) -> Parsed {
    let text = String::from_utf8_lossy(line);
    json::check_size(line).map_err(|why| unreadable(&text, format!("The request {why}.")))?;
    let envelope: Envelope =
        serde_json::from_str(&text).map_err(|error| unreadable(&text, explain(&error)))?;
    let id = envelope.id.filter(|_| envelope.method.is_some());
    let refuse = |code, reason: String| id.and_then(id_text).map(|id| Refusal { id, code, reason });
    if matches!(text, std::borrow::Cow::Owned(_)) {
        return Err(refuse(
            INVALID_REQUEST,
            "The request is not valid UTF-8.".into(),
        ));
    }
    if serde_json::from_str::<JsonRpcVersion2_0>(envelope.jsonrpc.map_or("", RawValue::get))
        .is_err()
    {
        return Err(refuse(
            INVALID_REQUEST,
            "\"jsonrpc\" must be \"2.0\".".into(),
        ));
    }
    let request_id = id.and_then(|id| match id.get().parse() {
        Ok(number) => Some(RequestId::Number(number)),
        Err(_) => Some(RequestId::String(
            serde_json::from_str::<String>(id.get()).ok()?.into(),
        )),
    });
    match (envelope.method.as_deref(), request_id) {
        // rmcp tries each kind of request in turn on a copy, which is too slow for every call.
        (Some("tools/call"), Some(id)) => call(envelope.params.map_or("", RawValue::get))
            .map(|request| JsonRpcMessage::request(request, id))
            .map_err(|error| refuse(INVALID_PARAMS, explain(&error))),
        (_, id) => match serde_json::from_str(&text) {
            Ok(request @ JsonRpcMessage::Request(_)) => Ok(request),
            // rmcp takes a request that it cannot read for whatever else fits, which has no answer.
            Ok(_) if id.is_some() => Err(refuse(
                INVALID_REQUEST,
                "The request cannot be read.".into(),
            )),
            other => other.map_err(|error| refuse(INVALID_REQUEST, explain(&error))),
        },
    }
}

/// The shim reads less of a message than we do, and waits for an answer to all it took for requests.
fn unreadable(text: &str, reason: String) -> Option<Refusal> {
    #[derive(Deserialize)]
    struct Identified<'a> {
        #[serde(borrow)]
        id: &'a RawValue,
    }
    Some(Refusal {
        id: id_text(serde_json::from_str::<Identified>(text).ok()?.id)?,
        code: INVALID_REQUEST,
        reason,
    })
}

fn call(params: &str) -> serde_json::Result<ClientRequest> {
    let CallParams {
        name,
        arguments,
        meta,
    } = serde_json::from_str(params)?;
    let arguments: Option<JsonObject> = match arguments {
        Value::Object(arguments) => Some(arguments),
        // Some clients encode objects twice.
        Value::String(text) => json::check_size(text.as_bytes())
            .map_err(|why| serde::de::Error::custom(format!("it {why}")))
            .and_then(|()| serde_json::from_str(&text))?,
        other => serde_json::from_value(other)?,
    };
    let params = CallToolRequestParams::new(name).with_arguments(arguments.unwrap_or_default());
    let mut request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
    *request.get_meta_mut() = meta.unwrap_or_default();
    Ok(request)
}

fn explain(error: &serde_json::Error) -> String {
    let error = error.to_string();
    if error.starts_with("recursion limit") {
        return "The request is over the limit of 128 levels of JSON.".into();
    }
    format!(
        "The request cannot be read: {}.",
        &error[..error.floor_char_boundary(200)]
    )
}
