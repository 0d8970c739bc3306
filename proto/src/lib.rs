//! What the shim and the daemon agree on: where the socket is, how a daemon is started, and what
//! the two say to each other. Nothing here knows of tokio or of MCP tools.

pub mod detached;
pub mod frame;
pub mod handshake;
mod home;
pub mod launch;
pub mod platform;

pub use home::Home;

const STAMP_PREFIX: &str = "rebase-mcpd-release:";

/// Stands whole in each binary, so that its release can be found without running it.
static STAMP: &str = concat!("rebase-mcpd-release:", env!("CARGO_PKG_VERSION"));

/// The release of this binary.
pub fn version() -> &'static str {
    &std::hint::black_box(STAMP)[STAMP_PREFIX.len()..]
}

/// Whether `candidate` is a later release than `other`. An unreadable version is never later.
pub fn is_newer(candidate: &str, other: &str) -> bool {
    let parse = semver::Version::parse;
    matches!((parse(candidate), parse(other)), (Ok(candidate), Ok(other)) if candidate > other)
}

/// Whether a variable's value counts as set. Editors pass on placeholders that they cannot expand.
pub fn is_set(value: &str) -> bool {
    let has_placeholder = value
        .split_once("${")
        .is_some_and(|(_, rest)| rest.contains('}'));
    !value.trim().is_empty() && !has_placeholder
}
