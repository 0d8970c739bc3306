//! `rebase_project_status`: where a project points, and whether it answers.

use serde_json::{Value, json};

use crate::backend::{Kind, Request};
use crate::results::{Failure, Outcome, Output, Paging};
use crate::session::Local;

/// Asks with no credential. The backend's own answer stays apart from our verdict.
pub async fn status(local: &Local) -> Outcome {
    let project = local.project()?;
    // Asking is how a session confirms a project that has moved, without switching to it.
    local.session.learn(project);
    let url = project.required_url()?;
    let backend = local
        .session
        .context
        .guest(&local.session.daemon, project.kind, url)
        .await?;
    let first = if project.kind == Kind::Rebase {
        "/health"
    } else {
        "/api/health"
    };
    let mut reply = backend
        .send(Request::get(first))
        .await
        .map_err(|failure| Failure {
            message: format!("The backend is unreachable. {}", failure.message),
            ..failure
        })?;
    // A web app in front may answer `/health` with its page.
    if reply.status == 404 || reply.json::<Value>().is_err() {
        let second = backend.send(Request::get("/api/health")).await?;
        if second.status != 404 {
            reply = second;
        }
    }
    let is_healthy = reply.status.is_success();
    let text = || String::from_utf8_lossy(&reply.body[..reply.body.len().min(500)]).into();
    let report = json!({
        "project": project.name,
        "baseUrl": url,
        "status": if is_healthy { "healthy" } else { "unhealthy" },
        "httpStatus": reply.status.as_u16(),
        "response": reply.json::<Value>().unwrap_or_else(|_| text()),
    });
    Ok(Output {
        is_error: !is_healthy,
        ..Output::json(&report, Paging::Single)
    })
}
