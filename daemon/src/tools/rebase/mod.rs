//! The tools over a Rebase project, with the names and arguments of `@rebasepro/mcp`.

mod cli;
pub mod collections;
mod cron;
pub mod documents;
mod filter;
mod functions;
pub mod row_id;
mod schema_plan;
mod storage;
mod users;

use super::{Tool, group};

pub fn tools() -> Vec<Tool> {
    let groups = [
        group("schema_database", cli::tools()),
        group("schema_planning", [schema_plan::tool()]),
        group(
            "documents",
            collections::tools().into_iter().chain(documents::tools()),
        ),
        group("users_roles", users::tools()),
        group("storage", storage::tools()),
        group("cron", cron::tools()),
        group("functions", [functions::tool()]),
    ];
    groups.into_iter().flatten().collect()
}
