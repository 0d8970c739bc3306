//! The tools over a PocketBase project, with the names and arguments of PocketOne.
//!
//! The declarations only say which request a call becomes. What guards a request is chosen by its
//! route, so a custom tool over a stock route is guarded as the built-in one is.

mod auth;
mod backups;
mod batch;
mod collections;
mod dead_token;
mod download;
mod exchange;
mod kept_files;
mod losses;
mod operations;
mod records;
mod stored_files;

pub use dead_token::DeadTokens;
pub use exchange::{exchange, with_files};

use super::Shape::{Integer, String as Text};
use super::{Action, Argument, Arguments, Effect, Endpoint, Target, Tool, group, optional};
use crate::results::{Failure, quoted};

pub fn tools() -> Vec<Tool> {
    let for_superusers = |name, tools: Vec<Tool>| {
        group(
            name,
            tools.into_iter().map(|tool| tool.for_superusers(true)),
        )
    };
    let groups = [
        group("health", [operations::health()]),
        group("records", records::tools()),
        group("auth", auth::tools()),
        group("files", [records::download_file()]),
        for_superusers("collections", collections::tools()),
        for_superusers("settings", operations::settings()),
        for_superusers("logs", operations::logs()),
        for_superusers("crons", operations::crons()),
        for_superusers("sql", vec![operations::sql()]),
        for_superusers("backups", backups::tools()),
    ];
    groups.into_iter().flatten().collect()
}

fn tool(name: &'static str, effect: Effect, endpoint: Endpoint) -> Tool {
    checked_tool(name, effect, endpoint, |_| Ok(()))
}

/// A tool whose arguments must pass `check` too.
fn checked_tool(
    name: &'static str,
    effect: Effect,
    endpoint: Endpoint,
    check: fn(&Arguments) -> Result<(), Failure>,
) -> Tool {
    let endpoint = endpoint.without("confirm");
    let mapping = endpoint.clone();
    let build = move |arguments: &Arguments| {
        check(arguments)?;
        let request = mapping.request(arguments)?;
        // Some proxies decode the path before they pass it on.
        if request.path.contains("%2F") || request.path.contains("%5C") {
            return Err(Failure::new(
                "A name or an id cannot hold a slash: that could reach another route.",
            ));
        }
        with_files(request)
    };
    Tool::new(
        name,
        effect,
        Target::POCKETBASE,
        Action::Request(Box::new(build)),
    )
    .at(endpoint)
}

/// Fails unless `confirm` repeats the argument `name`.
fn confirmed(arguments: &Arguments, name: &str) -> Result<(), Failure> {
    if arguments.text("confirm") == arguments.text(name) {
        return Ok(());
    }
    Err(Failure::new(format!(
        "This cannot be undone, so \"confirm\" must be exactly {}. Nothing was done.",
        quoted(arguments.text(name))
    )))
}

/// The arguments of a paged list.
fn page_arguments() -> Vec<Argument> {
    vec![
        optional("filter", Text).about("Like status='live' && title~'sea'"),
        optional("sort", Text).about("Like -created,title"),
        optional("page", Integer),
        optional("perPage", Integer)
            .about("At most 1000, default 20")
            .or(20),
    ]
}

fn fields_argument() -> Argument {
    optional("fields", Text).about("Fields to return, comma-separated")
}
