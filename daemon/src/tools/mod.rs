//! The tools: how one is declared, the road that every call takes, and the built-in catalogue.

mod argument;
mod arguments;
pub mod custom;
pub mod dev;
mod dispatch;
mod endpoint;
mod health;
mod jobs;
pub mod pocketbase;
mod progress;
pub mod projects;
pub mod rebase;
#[cfg(test)]
mod reference;
mod tool;
mod uploads;

use std::sync::{Arc, LazyLock};

pub use argument::{Argument, Shape, optional, required, whole_without_fraction};
pub use arguments::{Arguments, plain_text};
pub use dispatch::{Call, Caller, Destination, act, dispatch};
pub use endpoint::Endpoint;
pub use jobs::JOB_WAIT;
pub use progress::Progress;
pub use tool::{Action, Answer, Build, Dialect, Effect, Schema, Target, Text, Tool, group};

/// Every built-in tool, in the order that clients see.
pub fn builtin() -> &'static [Arc<Tool>] {
    static TOOLS: LazyLock<Vec<Arc<Tool>>> = LazyLock::new(|| {
        let families = [
            rebase::tools(),
            pocketbase::tools(),
            dev::tools(),
            projects::tools(),
            jobs::tools(),
        ];
        families.into_iter().flatten().map(Arc::new).collect()
    });
    &TOOLS
}
