//! An application's own endpoints as tools: from `rebase-mcp.toml`, or from a Rust program.
//!
//! The file may come from a cloned repository, so it decides neither the host nor the credential,
//! and what a call does is judged from its final request.

mod declaration;
mod expression;
mod file;
mod filters;
mod metering;
mod reshape;
mod routes;
mod schema;
mod syntax;
#[cfg(test)]
mod tests;
mod values;

use std::sync::{Arc, Mutex};

pub use declaration::{Annotations, Declaration, Listing, Mistake, Reshape};
pub use file::{FILE_NAME, ToolFile, load};
pub use routes::effect_of;

use super::Tool;
use crate::backend::Kind;

pub const GROUP: &str = "custom";
/// What agents are told when there are custom tools.
pub const PREFER: &str = "The tools listed first are this application's own: prefer them \
    whenever one fits, and fall back on the general ones.";

static REGISTERED: Mutex<Vec<Arc<Tool>>> = Mutex::new(Vec::new());

/// Offers a tool in every session of this program. Call it before [`crate::main`].
pub fn register(kind: Kind, declaration: Declaration) -> Result<(), Mistake> {
    let tool = declaration.into_tool(kind)?;
    REGISTERED.lock().unwrap().push(tool.into());
    Ok(())
}

pub fn registered() -> Vec<Arc<Tool>> {
    REGISTERED.lock().unwrap().clone()
}
