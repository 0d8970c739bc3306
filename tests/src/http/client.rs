//! Direct requests from a test to a server, for set-up and for checking what was stored.

use serde_json::Value;

use super::Response;
use crate::PATIENCE;

/// Sends one request, with no proxy and without following redirects. Any status is a response.
pub fn fetch(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Result<Response, ureq::Error> {
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(PATIENCE))
        .build()
        .into();
    let mut request = ureq::http::Request::builder().method(method).uri(url);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let mut reply = match (method, body) {
        ("GET" | "HEAD" | "DELETE" | "OPTIONS", []) => agent.run(request.body(())?)?,
        _ => agent.run(request.body(body)?)?,
    };
    let mut response = Response::empty(reply.status().as_u16());
    for (name, value) in reply.headers() {
        response = response.with_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
    }
    response.body = reply.body_mut().with_config().read_to_vec()?;
    Ok(response)
}

/// Sends `body` as JSON, or no body for null, with `token` as the bearer.
#[track_caller]
pub fn fetch_json(method: &str, url: &str, token: Option<&str>, body: Value) -> Response {
    let bearer = token.map(|token| format!("Bearer {token}"));
    let mut headers = vec![("content-type", "application/json")];
    headers.extend(bearer.as_deref().map(|bearer| ("authorization", bearer)));
    let body = match body {
        Value::Null => String::new(),
        body => body.to_string(),
    };
    match fetch(method, url, &headers, body.as_bytes()) {
        Ok(response) => response,
        Err(error) => panic!("{method} {url}: {error}"),
    }
}
