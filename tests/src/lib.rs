//! A blocking harness that drives the real binaries, and the backends that they talk to in tests.
//!
//! Every helper panics with an explanation when it cannot do its job, and every wait has a deadline.
//! `docs/testing.md` shows how the parts fit together.

pub mod fuzz;
pub mod gateway;
pub mod http;
#[cfg(target_os = "linux")]
mod keyring;
mod launch;
mod mock;
mod pocketbase;
#[cfg(target_os = "linux")]
pub mod postgres;
pub mod process;
pub mod programs;
#[cfg(unix)]
mod pty;
pub mod rebase;
pub mod rebase_project;
mod run;
mod sandbox;
mod session;
mod smtp;
mod tool_result;
mod wait;

#[cfg(target_os = "linux")]
pub use keyring::Keyring;
pub use launch::{Era, Launch};
pub use mock::MockServer;
pub use pocketbase::PocketBase;
#[cfg(unix)]
pub use pty::Pty;
pub use rebase::RebaseStandIn;
pub use rebase_project::RebaseProject;
pub use run::Run;
pub use sandbox::{Sandbox, write_file};
pub use serde_json::{Value, json};
pub use session::Session;
pub use smtp::SmtpSink;
pub use tool_result::{ToolResult, column};
pub use wait::{PATIENCE, wait_for, wait_until};

/// Asserts that `text` holds every one of the given pieces, and shows the text when it does not.
#[macro_export]
macro_rules! assert_contains {
    ($text:expr, $($piece:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(
            let piece = $piece.to_string();
            assert!(text.contains(&piece), "expected {piece:?} in:\n{text}");
        )+
    }};
}

/// Asserts that `text` holds none of the given pieces, and shows the text when it does.
#[macro_export]
macro_rules! assert_lacks {
    ($text:expr, $($piece:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(
            let piece = $piece.to_string();
            assert!(!text.contains(&piece), "did not expect {piece:?} in:\n{text}");
        )+
    }};
}
