//! The first line in each direction. These shapes never change; a later field needs a default.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Raised only when the frames that follow the handshake change.
pub const PROTOCOL: u32 = 1;

/// Holds the whole environment, secrets included, so it has no `Debug` and is never stored.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub version: String,
    pub purpose: Purpose,
    pub pid: u32,
    pub directory: PathBuf,
    pub environment: Vec<(String, String)>,
    /// What the previous daemon asked the shim to keep for this session.
    pub resume: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// An MCP session follows.
    Session,
    /// Requests from the command line follow.
    Control,
    /// A newer release asks the daemon to finish its calls and leave.
    HandOver,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Welcome {
    pub version: String,
    pub pid: u32,
    /// A service manager decides when this daemon is replaced.
    pub managed: bool,
    /// Why the connection will not be served.
    pub refusal: Option<String>,
    /// For the person who reads the shim's stderr.
    pub warnings: Vec<String>,
}

impl Hello {
    /// Introduces this process.
    pub fn new(purpose: Purpose) -> Self {
        let lossy = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        Self {
            protocol: PROTOCOL,
            version: crate::version().into(),
            purpose,
            pid: std::process::id(),
            directory: lossy(std::env::current_dir().unwrap_or_default().as_os_str()).into(),
            environment: std::env::vars_os()
                .map(|(name, value)| (lossy(&name), lossy(&value)))
                .collect(),
            resume: None,
        }
    }
}
