//! Safe MCP tools over Rebase and PocketBase backends. `docs/architecture.md` is the map.

mod backend;
mod cli;
mod control;
mod daemon;
mod environment;
#[cfg(test)]
mod fuzz;
mod gateway;
mod ipc;
mod jobs;
mod json;
mod log;
mod mcp;
mod platform;
mod policy;
mod projects;
mod renewal;
mod resources;
mod results;
mod rotating_file;
mod session;
mod setup;
mod supervisor;
mod time;
mod tools;

pub use backend::{Kind, Method, Payload, Reply, Request};
pub use cli::main;
pub use results::{Failure, Outcome, Output};
pub use tools::custom::{Annotations, Declaration, Mistake, Reshape, register};
pub use tools::{Answer, Arguments, Build, Call, Endpoint, Schema};

/// Runs blocking work off the runtime's one thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(Box::new(error)),
    }
}
