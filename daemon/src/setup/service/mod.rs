//! The daemon as a service of this user. Its files come from the templates in `packaging/service`.

mod manager;

use std::fs::File;
use std::time::Duration;

use anyhow::{Result, ensure};
use rebase_mcp_proto::handshake::{Hello, Purpose, Welcome};
use rebase_mcp_proto::{Home, launch};

use crate::cli::client;
use crate::control::Request;
pub use manager::Manager;

/// A leaving daemon first finishes its calls, and each of those answers within a minute.
const TAKE_OVER_PATIENCE: Duration = Duration::from_secs(70);

/// Starts the service's daemon in the background, where the system has no manager to do that.
pub fn launch(home: &Home) -> Result<()> {
    home.create()?;
    let report = launch::start(home, &["--managed"])?;
    ensure!(managed_daemon(home).is_some(), report);
    Ok(())
}

/// The service's daemon, if that is the one that answers. Under systemd, asking starts it.
pub fn managed_daemon(home: &Home) -> Option<Welcome> {
    let link = launch::connect(home, &Hello::new(Purpose::Control)).ok()?;
    Some(link.welcome).filter(|welcome| welcome.managed)
}

/// For a managed daemon that is starting: has one that a shim started, at logon or during a restart,
/// leave. Until the returned lock is dropped, no shim starts another.
pub fn make_way(home: &Home) -> Option<File> {
    let starting = home.start_lock().ok()?;
    // `service install` holds it on our behalf. A shim holds it only until its daemon is up.
    launch::poll(Duration::from_millis(200), || starting.try_lock().ok());
    // A socket that was passed to us has replaced the other daemon's, which notices and leaves.
    if home.has_daemon() && std::env::var_os("LISTEN_FDS").is_none() {
        if managed_daemon(home).is_some() {
            return None;
        }
        let _ = client::ask_running::<usize>(&Request::Stop);
    }
    launch::wait_for_exit(home, TAKE_OVER_PATIENCE);
    Some(starting)
}
