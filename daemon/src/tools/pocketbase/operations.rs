//! Running the server: its health, settings, logs, cron jobs and database.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{checked_tool, fields_argument, page_arguments, tool};
use crate::backend::Reply;
use crate::results::{Failure, Outcome, Paging};
use crate::tools::Effect::{Destructive, Read, Write};
use crate::tools::Shape::{Choice, Integer, Object, String as Text};
use crate::tools::{Arguments, Call, Endpoint, Tool, optional, required};

/// PocketBase stops reading there, and does not say so.
const MOST_SQL_ROWS: usize = 1000;
const TEMPLATES: &[&str] = &[
    "verification",
    "password-reset",
    "email-change",
    "otp",
    "login-alert",
];

pub fn health() -> Tool {
    tool("pb_check_health", Read, Endpoint::get("/api/health"))
        .describe("Check that the server answers.")
}

pub fn settings() -> Vec<Tool> {
    let apple_secret = Endpoint::post("/api/settings/apple/generate-client-secret");
    let tools = [
        tool("pb_get_settings", Read, Endpoint::get("/api/settings"))
            .describe("The application's settings, without their secrets.")
            .takes([fields_argument()]),
        tool(
            "pb_update_settings",
            Write,
            Endpoint::patch("/api/settings").with_body("data"),
        )
        .describe("Change the given settings.")
        .takes([required("data", Object)]),
        tool("pb_test_s3", Write, Endpoint::post("/api/settings/test/s3"))
            .describe("Test an S3 bucket by writing and deleting an object.")
            .takes([required("filesystem", Choice(&["storage", "backups"]))]),
        tool(
            "pb_test_email",
            Write,
            Endpoint::post("/api/settings/test/email"),
        )
        .describe("Send a test email.")
        .takes([
            required("email", Text),
            required("template", Choice(TEMPLATES)),
            optional("collection", Text),
        ]),
        // As a read, it leaves neither its key nor its result in the log of changes.
        tool("pb_generate_apple_client_secret", Read, apple_secret)
            .describe("Make a client secret for Sign in with Apple.")
            .takes([
                required("clientId", Text),
                required("teamId", Text),
                required("keyId", Text),
                required("privateKey", Text),
                required("duration", Integer).about("Seconds, at most 15777000"),
            ]),
    ];
    tools.map(|tool| tool.source("the settings")).into()
}

pub fn logs() -> Vec<Tool> {
    let tools = [
        tool("pb_list_logs", Read, Endpoint::get("/api/logs"))
            .describe("List the server's log entries, which appear some seconds late.")
            .takes(page_arguments())
            .paged(Paging::PocketBase),
        checked_tool(
            "pb_get_log",
            Read,
            Endpoint::get("/api/logs/{id}"),
            check_log_id,
        )
        .describe("Get one log entry.")
        .takes([required("id", Text)]),
        tool("pb_get_log_stats", Read, Endpoint::get("/api/logs/stats"))
            .describe("Count log entries by hour.")
            .takes([optional("filter", Text)]),
        tool(
            "pb_truncate_logs",
            Destructive,
            Endpoint::delete("/api/logs"),
        )
        .describe("Delete all log entries. Needs PocketBase 0.40."),
    ];
    tools.map(|tool| tool.source("the logs")).into()
}

fn check_log_id(arguments: &Arguments) -> Result<(), Failure> {
    match arguments.text("id") {
        "stats" => Err(Failure::new(
            "Argument \"id\" cannot be \"stats\": that would reach another route.",
        )
        .advise("pb_get_log_stats gives the counts.")),
        _ => Ok(()),
    }
}

pub fn crons() -> Vec<Tool> {
    vec![
        tool("pb_list_crons", Read, Endpoint::get("/api/crons")).describe("List the cron jobs."),
        tool("pb_run_cron", Write, Endpoint::post("/api/crons/{id}"))
            .describe("Start a cron job now, without waiting for it.")
            .takes([required("id", Text)]),
    ]
}

pub fn sql() -> Tool {
    // What begins with SELECT may go on to delete, so the text decides nothing.
    tool("pb_run_sql", Destructive, Endpoint::post("/api/sql"))
        .describe("Run SQLite statements, past all rules and hooks.")
        .takes([required("query", Text)])
        .source("an SQL query")
        .paged(Paging::Rows("rows"))
        .answer(note_row_limit)
        .long()
}

fn note_row_limit(call: &Call, reply: Reply) -> Outcome {
    #[derive(Deserialize)]
    struct Table {
        rows: Vec<IgnoredAny>,
    }
    let is_full = reply
        .json::<Table>()
        .is_ok_and(|table| table.rows.len() >= MOST_SQL_ROWS);
    let mut output = call.pass_on(reply)?;
    if is_full {
        output = output
            .advise("PocketBase stops at 1000 rows, so there may be more. Use LIMIT and OFFSET.");
    }
    Ok(output)
}
