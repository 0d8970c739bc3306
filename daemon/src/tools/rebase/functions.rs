//! The project's own backend functions.

use serde_json::json;

use crate::backend::{Method, Reply, Request, segment};
use crate::results::{Failure, Outcome, Output};
use crate::tools::Shape::{Choice, Object, String as Text};
use crate::tools::{Action, Arguments, Call, Effect, Target, Tool, optional, required};

pub fn tool() -> Tool {
    // Even a GET runs the project's code, which may do anything.
    Tool::new(
        "invoke_function",
        Effect::Destructive,
        Target::REBASE,
        Action::request(request),
    )
    .describe("Call /api/functions/<name>[/<path>], by default with POST.")
    .takes([
        required("name", Text),
        optional("payload", Object),
        optional("method", Choice(&["GET", "POST", "PUT", "PATCH", "DELETE"])),
        optional("path", Text).about("Sub-path or ?query"),
    ])
    .source("backend function \"{name}\"")
    .answer(answer)
    .long()
}

fn request(arguments: &Arguments) -> Result<Request, Failure> {
    let (name, path) = (arguments.text("name"), arguments.text("path"));
    if name.contains('/') {
        return Err(Failure::new(
            "A function's name cannot hold \"/\". Put the rest in `path`.",
        ));
    }
    let path = path.strip_prefix('/').unwrap_or(path);
    let separator = if path.is_empty() || path.starts_with(['?', '#']) {
        ""
    } else {
        "/"
    };
    let method = arguments.text("method").parse().unwrap_or(Method::POST);
    let request = Request::new(
        method,
        format!("/api/functions/{}{separator}{path}", segment("name", name)?),
    );
    match arguments.get("payload") {
        Some(payload) if request.method != Method::GET => Ok(request.json(payload.clone())),
        Some(payload) if *payload != json!({}) => Err(Failure::new(
            "A GET has no body, so the function would run without the payload. Nothing was done.",
        )
        .advise("Put the values in `path`, as in ?weeks=2, or use another method.")),
        _ => Ok(request),
    }
}

/// A function may answer with anything, and has run all the same.
fn answer(call: &Call, reply: Reply) -> Outcome {
    let reply = reply.successful()?;
    if reply.body.trim_ascii().is_empty() || reply.json::<serde::de::IgnoredAny>().is_ok() {
        return call.pass_on(reply);
    }
    Ok(Output::text(String::from_utf8_lossy(&reply.body)))
}
