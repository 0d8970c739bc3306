//! Scheduled jobs.

use serde_json::{Value, json};

use crate::backend::Reply;
use crate::results::{Outcome, Output, Paging};
use crate::tools::Effect::{Destructive, Read, Write};
use crate::tools::Shape::{Boolean, Number, String as Text};
use crate::tools::{Call, Endpoint, Target, Tool, optional, required};

const HOW_TO_ADD: &str = "To add a job, create backend/crons/<name>.ts and restart the backend.";

pub fn tools() -> [Tool; 5] {
    let tool = |name, effect, endpoint: Endpoint| {
        Tool::new(name, effect, Target::REBASE, endpoint).source("the cron scheduler")
    };
    let job = || required("jobId", Text);
    [
        tool("cron_list_jobs", Read, Endpoint::get("/api/admin/cron"))
            .describe("List scheduled jobs.")
            .paged(Paging::Rows("jobs"))
            .answer(listing),
        tool(
            "cron_get_job",
            Read,
            Endpoint::get("/api/admin/cron/{jobId}"),
        )
        .describe("One job's schedule and state.")
        .takes([job()]),
        tool(
            "cron_trigger_job",
            Destructive,
            Endpoint::post("/api/admin/cron/{jobId}/trigger"),
        )
        .describe("Run a job now and wait for it.")
        .takes([job()])
        .answer(run)
        .long(),
        tool(
            "cron_get_job_logs",
            Read,
            Endpoint::get("/api/admin/cron/{jobId}/logs"),
        )
        .describe("A job's recent runs.")
        .takes([job(), optional("limit", Number)])
        .paged(Paging::Rows("logs")),
        tool(
            "cron_toggle_job",
            Write,
            Endpoint::put("/api/admin/cron/{jobId}"),
        )
        .describe("Enable or disable a job.")
        .takes([job(), required("enabled", Boolean)]),
    ]
}

fn listing(call: &Call, reply: Reply) -> Outcome {
    if reply.status == 404 {
        let advice = format!("This backend serves no /api/admin/cron. {HOW_TO_ADD}");
        return Err(reply.failure().advise(advice));
    }
    let reply = reply.successful()?;
    let listing: Value = reply.json()?;
    let is_empty = |key| [Value::Null, json!([]), json!(0)].contains(&listing[key]);
    if listing["jobs"] == json!([]) && is_empty("skipped") && is_empty("rejected") {
        return Ok(Output::message(format!(
            "There are no cron jobs. {HOW_TO_ADD}"
        )));
    }
    call.pass_on(reply)
}

/// A run that failed still answers 200.
fn run(call: &Call, reply: Reply) -> Outcome {
    let failed = reply
        .json::<Value>()
        .is_ok_and(|run| run["log"]["success"] == false);
    let output = call.pass_on(reply)?;
    Ok(if failed {
        output
            .failed()
            .advise("The job ran and failed; see log.error.")
    } else {
        output
    })
}
