//! A PocketBase batch, as the requests that the server will make of it.

use std::borrow::Cow;

use serde_json::Value;

use crate::{
    backend::{Payload, Request},
    results::Failure,
};

pub const PATH: &str = "/api/batch";

/// Null for a request with no body.
pub fn body_of(request: &Request) -> &Value {
    match &request.payload {
        Payload::Json(body) | Payload::Form(body, _) => body,
        Payload::Empty => &Value::Null,
    }
}

/// An item's headers could forge the address that rate limits and `superuserIPs` go by.
pub fn refuse_headers(request: &Request) -> Result<(), Failure> {
    let mut items = body_of(request)["requests"]
        .as_array()
        .into_iter()
        .flatten();
    let has_headers = |item: &Value| item["headers"].as_object().is_some_and(|it| !it.is_empty());
    if request.path == PATH && items.any(has_headers) {
        let message = "An item of a batch cannot have headers here. Nothing was done.";
        return Err(Failure::new(message));
    }
    Ok(())
}

/// The items of a batch, or any other request by itself. `None` for a batch that cannot be read.
/// Each item's form was checked when the batch was built.
pub fn parts(request: &Request) -> Option<Vec<Cow<'_, Request>>> {
    if request.path != PATH {
        return Some(vec![Cow::Borrowed(request)]);
    }
    let part = |item: &Value| {
        let method = item["method"].as_str()?.parse().ok()?;
        let url = item["url"].as_str()?;
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let query = url::form_urlencoded::parse(query.as_bytes());
        Some(Cow::Owned(Request {
            query: query.into_owned().collect(),
            ..Request::new(method, path).json(item["body"].clone())
        }))
    };
    // Go reads keys in any letter case, so a further one could replace the list judged here.
    let body = body_of(request).as_object().filter(|it| it.len() == 1)?;
    body.get("requests")?.as_array()?.iter().map(part).collect()
}
