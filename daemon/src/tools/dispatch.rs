//! The one road of every call, from the socket, the command line or the gateway: check the
//! arguments, resolve the project once, apply policy, act, shape the result, record.

use std::convert::Infallible;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{
    Action, Arguments, Dialect, Effect, Progress, Shape, Tool, custom, optional, pocketbase, rebase,
};
use crate::backend::{Backend, Kind, Reply, Request};
use crate::results::{self, Body, Failure, Framing, Outcome, Output, ToolResult};
use crate::session::Local;

/// Shaping more than this would hold up other sessions, so it leaves the runtime's thread.
const LARGE_BODY: usize = 1 << 20;

/// A checked call.
pub struct Call {
    pub tool: Arc<Tool>,
    /// The dialect of the name that it was called by.
    pub dialect: Dialect,
    pub arguments: Arguments,
    /// The common `project` argument.
    pub project: Option<String>,
    /// What this very call would do. Policy reads this, and not the tool's annotation.
    pub effect: Effect,
    /// The final request, when the action is one.
    pub request: Option<Request>,
    pub progress: Progress,
}

/// Whoever makes calls: a session on this machine, or a person at the gateway.
pub trait Caller: Sync {
    type Destination: Destination;

    /// Whether a call may name a `project`.
    const HAS_PROJECTS: bool;

    /// The cap, and whatever else holds for all of this caller's results.
    fn framing(&self) -> Framing;

    fn resolve(
        &self,
        call: &Call,
    ) -> impl Future<Output = Result<Self::Destination, Failure>> + Send;
}

/// Where one call goes. It is fixed before policy is applied, so nothing can retarget the call.
pub trait Destination: Send + Sync + Sized {
    /// Applies policy. Nothing has been sent or spawned yet.
    fn admit(&mut self, call: &Call) -> impl Future<Output = Result<(), Failure>> + Send;

    fn backend(&self, call: &Call) -> impl Future<Output = Result<Backend, Failure>> + Send;

    /// Runs the tool's action. The gateway answers some calls itself, and rewords failures.
    fn act(&self, call: &mut Call) -> impl Future<Output = Outcome> + Send {
        act(call, self)
    }

    fn local(&self) -> Option<&Local> {
        None
    }

    /// Adds the project's name, any notes, and the secrets that an error could repeat.
    fn frame(self, framing: &mut Framing);

    fn record(&mut self, _outcome: &Outcome) {}
}

/// Runs `tool`, which was called as `name`. Dropping the future cancels the call.
pub async fn dispatch<C: Caller>(
    caller: &C,
    tool: Arc<Tool>,
    name: &str,
    arguments: Map<String, Value>,
    progress: Progress,
) -> ToolResult {
    let mut framing = caller.framing();
    let outcome = async {
        let mut call = Call::check(tool, name, arguments, C::HAS_PROJECTS, progress)?;
        framing.source = call.source();
        let mut destination = caller.resolve(&call).await?;
        let outcome = match destination.admit(&call).await {
            Ok(()) => destination.act(&mut call).await,
            Err(refusal) => Err(refusal),
        };
        destination.record(&outcome);
        destination.frame(&mut framing);
        outcome
    }
    .await;
    if body_length(&outcome) > LARGE_BODY {
        return crate::blocking(move || results::render(outcome, &framing)).await;
    }
    results::render(outcome, &framing)
}

pub async fn act(call: &mut Call, destination: &impl Destination) -> Outcome {
    let request = call.request.take();
    match (&call.tool.action, request, destination.local()) {
        (Action::Request(_), Some(request), _) => {
            let backend = destination.backend(call).await?;
            let reply = match backend.kind {
                Kind::Rebase => {
                    rebase::row_id::confirm(call, &backend, &request).await?;
                    backend.send(request).await?
                }
                Kind::PocketBase => {
                    pocketbase::exchange(call, &backend, request, destination.local()).await?
                }
            };
            match &call.tool.answer {
                Some(answer) => answer(call, reply),
                None => call.pass_on(reply),
            }
        }
        (Action::Backend(action), ..) => action(call, &destination.backend(call).await?).await,
        (Action::Local(action), _, Some(local)) => action(call, local).await,
        _ => Err(Failure::new(
            "This tool works only on the project's own machine.",
        )),
    }
}

impl Call {
    fn check(
        tool: Arc<Tool>,
        name: &str,
        mut given: Map<String, Value>,
        has_projects: bool,
        progress: Progress,
    ) -> Result<Self, Failure> {
        let dialect = if tool.later_name == Some(name) {
            Dialect::Rows
        } else {
            Dialect::Documents
        };
        let project = (has_projects && tool.takes_project()).then(|| given.shift_remove("project"));
        let project =
            optional("project", Shape::String).accept(project.flatten().unwrap_or_default())?;
        let arguments = Arguments::check(&tool, dialect, given)?;
        let request = match &tool.action {
            Action::Request(build) => Some(build(&arguments)?),
            _ => None,
        };
        request.as_ref().map_or(Ok(()), Request::check_path)?;
        let effect = match (&request, tool.target.kind()) {
            (Some(request), Some(kind)) if tool.custom.is_some() => {
                custom::effect_of(kind, request)
            }
            _ => tool.effect,
        };
        if effect.changes() && arguments.0.values().any(results::contains_marker) {
            return Err(Failure::new(
                "The data holds an \"omitted\" marker from an earlier result, which would replace \
                 the real value. Nothing was done.",
            )
            .advise("Leave that field out."));
        }
        let project = project.as_ref().map(super::plain_text);
        Ok(Self {
            tool,
            dialect,
            arguments,
            project,
            effect,
            request,
            progress,
        })
    }

    pub fn name(&self) -> &str {
        self.tool.name_in(self.dialect)
    }

    /// A successful reply's JSON as it is, and any other reply as a failure.
    pub fn pass_on(&self, reply: Reply) -> Outcome {
        let reply = reply.successful()?;
        if reply.body.trim_ascii().is_empty() && (self.effect.changes() || reply.status == 204) {
            return Ok(Output::message(format!(
                "Done (HTTP {}).",
                reply.status.as_u16()
            )));
        }
        Ok(Output::new(Body::Json(reply.body, self.tool.paging)))
    }

    fn source(&self) -> String {
        let template = match self.dialect {
            Dialect::Documents => self.tool.source.clone(),
            Dialect::Rows => self.tool.source.replacen("collection", "table", 1).into(),
        };
        let Ok(source) = self
            .arguments
            .fill(&template, |_, value| Ok::<_, Infallible>(value.into()));
        source
    }
}

fn body_length(outcome: &Outcome) -> usize {
    match outcome.as_ref().map(|output| &output.body) {
        Ok(Body::Json(bytes, _)) => bytes.len(),
        Ok(Body::Text(text)) => text.len(),
        Ok(_) => 0,
        Err(failure) => failure.detail.as_ref().map_or(0, String::len),
    }
}
