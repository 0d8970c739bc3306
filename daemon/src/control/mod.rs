//! Requests from the command line: one to a connection, answered with one line of JSON.

mod approvals;
mod dev;
mod login;
mod policy;
mod projects;
pub mod status;

use std::sync::Arc;
use std::time::Duration;

use rebase_mcp_proto::frame::json_line;
use rebase_mcp_proto::handshake::Hello;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::io::AsyncWriteExt;

pub use approvals::{Review, WaitingCall};
pub use dev::DevReply;
pub use login::LoginTarget;
pub use policy::PolicyPlan;
pub use projects::ProjectRow;

use crate::backend::BaseUrl;
use crate::daemon::Daemon;
use crate::ipc::{Lines, Writer};
use crate::mcp::convert;
use crate::policy::Level;
use crate::projects::NewProject;
use crate::results::{Failure, quoted};
use crate::session::Session;

/// `Status` and `Stop` must keep their form, so that any release can see and replace any other.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Status,
    /// Answered with the number of long changes that it will first finish. Dev servers stay.
    Stop,
    Tools,
    /// What `doctor` has to say about the active project.
    Diagnose,
    Call {
        tool: String,
        arguments: Map<String, Value>,
    },
    Dev {
        tool: String,
        arguments: Map<String, Value>,
    },
    Projects,
    AddProject(NewProject),
    /// Where a person would sign in for this project.
    LoginTarget {
        name: String,
        url: Option<BaseUrl>,
    },
    Import {
        scrub: bool,
    },
    /// Sets a policy, unless it would loosen something and that is not yet `confirmed`.
    Policy {
        project: String,
        level: Level,
        duration: Option<Duration>,
        confirmed: Option<Vec<String>>,
    },
    Waiting,
    Review {
        code: String,
    },
    Decide {
        code: String,
        is_approved: bool,
    },
}

pub async fn serve(daemon: &Arc<Daemon>, hello: Hello, mut lines: Lines, mut output: Writer) {
    let Some(line) = lines.next().await else {
        return;
    };
    let _running = daemon.calls.token();
    let reply = match serde_json::from_slice(&line) {
        Ok(Request::Stop) => {
            daemon.leave("asked to stop");
            Ok(json!(daemon.jobs.changing.len()))
        }
        Ok(Request::Status) => Ok(json!(status::report(daemon, hello).await)),
        Ok(request) => in_session(daemon, hello, request, &mut lines).await,
        Err(_) => Err(Failure::new(
            "The daemon is of another release and does not know this request.",
        )
        .advise("Run `rebase-mcpd restart`.")),
    };
    if let Ok(line) = json_line(&reply.map_err(|failure| failure.to_string())) {
        let _ = output.write_all(&line).await;
        let _ = output.flush().await;
    }
}

/// A command sees what an agent in its directory, with its environment, would see.
async fn open_session(daemon: &Arc<Daemon>, hello: Hello) -> Result<Arc<Session>, Failure> {
    let session = Session::open(daemon, hello, drop).await?;
    session.remember(|memory| memory.client = Some("command line".into()));
    Ok(session)
}

async fn in_session(
    daemon: &Arc<Daemon>,
    hello: Hello,
    request: Request,
    lines: &mut Lines,
) -> Result<Value, Failure> {
    let session = open_session(daemon, hello).await?;
    let hang_up = async {
        lines.next().await;
        session.leave();
    };
    let reply = tokio::select! {
        reply = answer(&session, request) => reply,
        () = hang_up => Err(Failure::new("The command was interrupted.")),
    };
    session.leave();
    reply
}

async fn answer(session: &Arc<Session>, request: Request) -> Result<Value, Failure> {
    Ok(match request {
        Request::Tools => {
            let catalog = session.catalog();
            let listed = |tool: &Arc<crate::tools::Tool>| json!({"group": tool.group, "tool": convert::tool(tool, catalog.dialect, catalog.offers_project)});
            json!([
                Vec::from_iter(catalog.listed.iter().map(listed)),
                catalog.problem
            ])
        }
        Request::Call { tool, arguments } => {
            let unknown = || {
                let problem = session.catalog().problem.clone();
                Failure::new(format!("Unknown tool: {}.", quoted(&tool)))
                    .advise(problem.unwrap_or("See `rebase-mcpd tools`.".into()))
            };
            json!(convert::result(
                session
                    .call(&tool, arguments, None)
                    .await
                    .ok_or_else(unknown)?
            ))
        }
        Request::Dev { tool, arguments } => json!(dev::call(session, &tool, arguments).await?),
        Request::Diagnose => json!(crate::setup::doctor::diagnose(session).await),
        Request::Projects => json!(projects::rows(&session.daemon, Some(session)).await),
        Request::AddProject(new) => {
            let lines = projects::add(session, new).await?;
            session.daemon.renewals.attend(session);
            json!(lines)
        }
        Request::LoginTarget { name, url } => json!(login::target(session, name, url).await?),
        Request::Import { scrub } => json!(projects::import(session, scrub).await?),
        Request::Policy {
            project,
            level,
            duration,
            confirmed,
        } => {
            json!(policy::set(session, &project, level, duration, confirmed).await?)
        }
        Request::Waiting => json!(approvals::waiting(&session.daemon)),
        Request::Review { code } => json!(approvals::review(&session.daemon, &code).await?),
        Request::Decide { code, is_approved } => {
            json!(approvals::decide(&session.daemon, &code, is_approved)?)
        }
        Request::Status | Request::Stop => {
            return Err(Failure::new("That request needs no session."));
        }
    })
}
