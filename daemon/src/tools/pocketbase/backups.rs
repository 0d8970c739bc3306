//! Backups.

use super::{checked_tool, confirmed, tool};
use crate::backend::Reply;
use crate::results::{Outcome, Output};
use crate::tools::Effect::{Destructive, Read, Write};
use crate::tools::Shape::{Object, String as Text};
use crate::tools::{Call, Endpoint, Tool, optional, required};

const BACKUPS: &str = "/api/backups";
const BACKUP: &str = "/api/backups/{key}";

pub fn tools() -> Vec<Tool> {
    let irreversible = |name, endpoint| {
        checked_tool(name, Destructive, endpoint, |it| confirmed(it, "key")).takes([
            required("key", Text),
            required("confirm", Text).about("The key again"),
        ])
    };
    let tools = [
        tool("pb_list_backups", Read, Endpoint::get(BACKUPS)).describe("List the backups."),
        tool("pb_create_backup", Write, Endpoint::post(BACKUPS))
            .describe("Back up the database and its files.")
            .takes([optional("name", Text).about("Like before_import.zip")])
            .long(),
        tool(
            "pb_upload_backup",
            Write,
            Endpoint::post("/api/backups/upload"),
        )
        .describe("Upload a backup, up to 10 MiB.")
        .takes([required("file", Object).about("{name, base64}")]),
        // The archive holds the secrets that tokens are signed with, so it grants every write.
        tool("pb_download_backup", Write, Endpoint::get(BACKUP))
            .describe("Download a backup, up to 10 MiB. It holds every row and secret.")
            .takes([required("key", Text)])
            .answer(|call, reply| reply.into_file(call.arguments.text("key"))),
        irreversible("pb_delete_backup", Endpoint::delete(BACKUP)).describe("Delete a backup."),
        irreversible(
            "pb_restore_backup",
            Endpoint::post("/api/backups/{key}/restore"),
        )
        .describe("Replace all data with a backup, and restart the server.")
        .answer(restore_has_begun),
    ];
    tools.map(|tool| tool.source("the backups")).into()
}

fn restore_has_begun(_: &Call, reply: Reply) -> Outcome {
    reply.acknowledged()?;
    Ok(Output::message("The restore has begun. The server restarts when it is done.")
        .advise("PocketBase answers before it restores: check the data in a few seconds, and pb_list_logs if it is unchanged."))
}
