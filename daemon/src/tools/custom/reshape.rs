//! What the `request` and `response` expressions see, and what is made of their results.

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Map, Value, json};

use super::Reshape;
use super::expression::Expression;
use crate::backend::{Method, Payload, Reply, Request};
use crate::results::{Failure, Outcome, Output, Paging, quoted};
use crate::tools::{Answer, Call, plain_text};

/// An expression's input becomes a tree, which takes many times the memory of its text.
const LARGEST_REPLY: usize = 2 << 20;

pub fn method(text: &str) -> Result<Method, String> {
    [
        Method::GET,
        Method::HEAD,
        Method::POST,
        Method::PUT,
        Method::PATCH,
        Method::DELETE,
    ]
    .into_iter()
    .find(|method| method.as_str().eq_ignore_ascii_case(text.trim()))
    .ok_or_else(|| {
        format!(
            "{} is not GET, HEAD, POST, PUT, PATCH or DELETE",
            quoted(text)
        )
    })
}

pub fn request(source: &str) -> Result<Reshape, String> {
    let expression = Expression::compile(source, &["args", "request"])?;
    Ok(Box::new(move |arguments, request| {
        let query = request
            .query
            .iter()
            .map(|(key, value)| (key.clone(), json!(value)));
        let body = match &request.payload {
            Payload::Json(body) => body,
            _ => &Value::Object(Map::new()),
        };
        let variables = json!({"args": arguments.0, "request": {
            "method": request.method.as_str(),
            "path": request.path,
            "query": Map::from_iter(query),
            "headers": {},
            "body": body,
        }});
        let changed = expression
            .evaluate(&variables)
            .and_then(|changes| apply(changes, request));
        changed.map_err(|problem| {
            Failure::new("The tool's request expression stopped the call. Nothing was done.")
                .with_detail(problem)
        })
    }))
}

/// What `changes` leaves out stays as the default mapping made it.
fn apply(changes: Value, mut request: Request) -> Result<Request, String> {
    let Value::Object(changes) = changes else {
        return Err("it must give an object".into());
    };
    for (key, value) in changes {
        match (key.as_str(), value) {
            ("method", Value::String(name)) => request.method = method(&name)?,
            ("path", Value::String(path)) => request.path = path,
            ("body", Value::Null) => request.payload = Payload::Empty,
            ("body", body) => request.payload = Payload::Json(body),
            ("query", Value::Object(query)) => {
                request.query = query
                    .into_iter()
                    .map(|(key, value)| (key, plain_text(&value)))
                    .collect();
            }
            ("headers", Value::Object(headers)) => {
                for (name, value) in headers {
                    let header = HeaderName::try_from(&name)
                        .ok()
                        .zip(HeaderValue::try_from(plain_text(&value)).ok());
                    let (name, value) = header
                        .ok_or_else(|| format!("the header {} is not valid", quoted(&name)))?;
                    request
                        .headers
                        .try_insert(name, value)
                        .map_err(|_| "it gives too many headers")?;
                }
            }
            _ => {
                return Err(format!(
                    "it cannot set {} to that. It may set method and path to strings, query and headers to objects, and body",
                    quoted(&key)
                ));
            }
        }
    }
    match &request.payload {
        Payload::Json(body) if request.method.is_safe() && *body == json!({}) => {
            request.payload = Payload::Empty
        }
        Payload::Json(_) if request.method.is_safe() => {
            return Err(format!("a {} cannot have a body", request.method));
        }
        _ => {}
    }
    Ok(request)
}

pub fn response(source: &str) -> Result<Answer, String> {
    let expression = Expression::compile(source, &["args", "status", "headers", "body", "json"])?;
    Ok(Box::new(move |call, reply| {
        shape(&expression, call, &reply)
    }))
}

fn shape(expression: &Expression, call: &Call, reply: &Reply) -> Outcome {
    let status = reply.status.as_u16();
    let failure = |problem: String| {
        let failure = Failure::new(format!(
            "The backend answered HTTP {status}, and then the tool's response expression failed."
        ));
        match call.effect.changes() {
            true => failure
                .with_detail(problem)
                .advise("The request itself was carried out."),
            false => failure.with_detail(problem),
        }
    };
    if reply.body.len() > LARGEST_REPLY {
        return Err(failure(
            "the reply is over the limit of 2 MiB for an expression".into(),
        ));
    }
    // A cookie is a credential.
    let names = reply.headers.keys().filter(|name| *name != "set-cookie");
    let headers = names.map(|name| (name.to_string(), json!(reply.header(name))));
    let mut variables = json!({
        "args": call.arguments.0,
        "status": status,
        "headers": Map::from_iter(headers),
        "body": String::from_utf8_lossy(&reply.body),
    });
    variables["json"] = reply.json().unwrap_or_default();
    Ok(match expression.evaluate(&variables).map_err(failure)? {
        Value::String(text) => Output::text(text),
        value => Output::json(&value, Paging::Single),
    })
}
