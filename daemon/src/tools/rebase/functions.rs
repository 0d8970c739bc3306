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
    Ok(match arguments.get("payload") {
        Some(payload) if request.method != Method::GET => request.json(payload.clone()),
        _ => request,
    })
}

fn answer(call: &Call, reply: Reply) -> Outcome {
    let outcome = whatever_it_said(call, reply);
    let payload = call.arguments.get("payload");
    if call.arguments.text("method") != "GET" || payload.is_none_or(|it| *it == json!({})) {
        return outcome;
    }
    let advice = "A GET has no body, so the function ran without the payload. To pass values, put \
                  them in `path`, as in ?weeks=2, or use another method.";
    outcome
        .map(|output| output.advise(advice))
        .map_err(|failure| failure.advise(advice))
}

/// A function may answer with anything, and has run all the same.
fn whatever_it_said(call: &Call, reply: Reply) -> Outcome {
    let reply = reply.successful()?;
    if reply.body.trim_ascii().is_empty() || reply.json::<serde::de::IgnoredAny>().is_ok() {
        return call.pass_on(reply);
    }
    Ok(Output::text(String::from_utf8_lossy(&reply.body)))
}
