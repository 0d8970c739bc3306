//! The tools over a PocketBase project, with the names and arguments of PocketOne.

mod records;

use super::{Effect, Endpoint, Target, Tool, group};

pub fn tools() -> Vec<Tool> {
    let health = Tool::new(
        "pb_check_health",
        Effect::Read,
        Target::POCKETBASE,
        Endpoint::get("/api/health"),
    )
    .describe("Check that the server answers.");
    [
        group("health", [health]),
        group("records", records::tools()),
    ]
    .into_iter()
    .flatten()
    .collect()
}
