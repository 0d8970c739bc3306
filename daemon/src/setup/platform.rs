//! What set-up does differently on each system.

use super::service::Manager;

pub const SERVICE_MANAGER: Manager = if cfg!(windows) {
    Manager::Logon
} else if cfg!(target_os = "macos") {
    Manager::Launchd
} else {
    Manager::Systemd
};

/// The extension of the launchers in `node_modules/.bin`.
pub const LAUNCHER_SUFFIX: &str = if cfg!(windows) { ".cmd" } else { "" };

/// The launchd domain of this user's desktop session.
#[cfg(unix)]
pub fn launchd_domain() -> String {
    format!("gui/{}", rebase_mcp_proto::platform::user_id())
}

#[cfg(windows)]
pub fn launchd_domain() -> String {
    "gui".into()
}
