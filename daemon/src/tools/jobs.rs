//! Waiting for work that outlasted its call.

use super::{Action, Call, Effect, Shape, Target, Tool, group, required};
use crate::jobs::still_running;
use crate::results::{Body, Outcome, Output};
use crate::session::Local;

pub const JOB_WAIT: &str = "rebase_job_wait";

pub fn tools() -> Vec<Tool> {
    let action = Action::Local(|call, local| Box::pin(wait(call, local)));
    let tool = Tool::new(JOB_WAIT, Effect::Read, Target::Daemon, action)
        .describe("Wait for a call that returned a job id.")
        .takes([required("jobId", Shape::String)])
        .long();
    group("jobs", [tool])
}

async fn wait(call: &Call, local: &Local) -> Outcome {
    let id = call.arguments.text("jobId");
    let mut job = local.session.daemon.jobs.find(id)?;
    call.progress.follow(&job.progress);
    let finished = tokio::time::timeout(
        local.session.settings.wait,
        job.result.wait_for(Option::is_some),
    );
    let result = finished.await.ok().and_then(|result| result.ok()?.clone());
    Ok(result.map_or_else(
        || still_running(&job.tool, id),
        |result| Output::new(Body::Finished(result)),
    ))
}
