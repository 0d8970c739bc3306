//! Safe MCP tools over Rebase and PocketBase backends. `docs/architecture.md` is the map.

pub mod backend;
pub mod cli;
pub mod control;
pub mod daemon;
pub mod environment;
#[cfg(test)]
mod fuzz;
mod gateway;
mod ipc;
pub mod jobs;
mod json;
mod log;
pub mod mcp;
mod platform;
pub mod policy;
pub mod projects;
mod renewal;
mod resources;
pub mod results;
mod rotating_file;
pub mod session;
mod setup;
pub mod supervisor;
mod time;
pub mod tools;

/// Runs blocking work off the runtime's one thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(Box::new(error)),
    }
}
