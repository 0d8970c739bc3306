//! `service install` and `service uninstall`.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use rebase_mcp_proto::handshake::Welcome;
use rebase_mcp_proto::{Home, launch};

use super::lifecycle;
use super::terminal::{complain, say, short_path};
use crate::setup::service::{self, Manager};
use crate::setup::{is_in_package, own_program};

const START_PATIENCE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The service manager, if not this system's
    #[arg(long, global = true, hide = true)]
    manager: Option<Manager>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install or update the service. It takes over from a running daemon, and dev servers stay up
    Install {
        /// Print the service's files, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop and remove the service. Editors then start the daemon when they need it
    Uninstall,
    /// What the Windows logon script runs
    #[command(hide = true)]
    Launch,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (manager, home) = (
        arguments.manager.unwrap_or(Manager::NATIVE),
        Home::from_environment()?,
    );
    match arguments.action {
        Action::Install { dry_run } => install(manager, &home, dry_run),
        Action::Uninstall => uninstall(manager, &home),
        Action::Launch => service::launch(&home),
    }
}

fn install(manager: Manager, home: &Home, is_dry_run: bool) -> Result<()> {
    let program = own_program()?;
    let files = manager.files(&program, home)?;
    if is_dry_run {
        files.iter().for_each(|(path, text)| {
            say(&format!(
                "==> {} <==\n{}",
                short_path(path),
                text.replace('\r', "")
            ))
        });
        return Ok(());
    }
    manager.probe().context("nothing was installed, and editors will start the daemon themselves. No service manager answers")?;

    // Held throughout, so that no session starts a daemon of its own in the gap.
    let _starting = launch::lock(home.start_lock()?)?;
    if manager.is_installed() {
        manager.deactivate()?;
    }
    let daemon = start(manager, home, &files).or_else(|error| {
        // A socket with no working service behind it would keep every session out.
        let _ = manager.deactivate();
        remove(manager)?;
        Err(error.context("the service could not be started, so it was removed"))
    })?;
    files
        .iter()
        .for_each(|(path, _)| say(&format!("Wrote {}", short_path(path))));
    say(&format!(
        "The service is running rebase-mcpd {} (pid {}).",
        daemon.version, daemon.pid
    ));
    if is_in_package(&program) {
        complain(
            "warning: it runs from an npm package, whose path may change. Install the service again after an upgrade.",
        );
    }
    Ok(())
}

fn start(manager: Manager, home: &Home, files: &[(PathBuf, String)]) -> Result<Welcome> {
    for (path, text) in files {
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    // One that is already leaving cannot be asked to, and the service's daemon will wait for it.
    if home.has_daemon() {
        let _ = lifecycle::stop_daemon(home);
    }
    manager.activate(home)?;
    launch::poll(START_PATIENCE, || service::managed_daemon(home))
        .context("its daemon does not answer")
}

fn uninstall(manager: Manager, home: &Home) -> Result<()> {
    if !manager.is_installed() {
        say("The service is not installed.");
        return Ok(());
    }
    let _starting = launch::lock(home.start_lock()?)?;
    if manager.probe().is_ok() {
        manager.deactivate()?;
    }
    if home.has_daemon() && service::managed_daemon(home).is_some() {
        lifecycle::stop_daemon(home)?;
    }
    remove(manager)?;
    say("Removed the service. Editors start the daemon when they need it.");
    Ok(())
}

fn remove(manager: Manager) -> Result<()> {
    for path in manager.paths()?.iter().filter(|path| path.exists()) {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    manager.forget();
    Ok(())
}
