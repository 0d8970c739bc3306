//! `start`, `stop` and `restart`.

use std::time::Duration;

use anyhow::ensure;
use rebase_mcp_proto::{Home, launch};

use super::client;
use super::terminal::{counted, say};
use crate::control::Request;
use crate::supervisor;

/// Long work has deadlines of its own, all shorter than this.
const PATIENCE: Duration = Duration::from_secs(3600);

pub fn start() -> anyhow::Result<()> {
    let daemon = client::start()?.welcome;
    say(&format!(
        "rebase-mcpd {} is running (pid {}).",
        daemon.version, daemon.pid
    ));
    Ok(())
}

pub fn stop() -> anyhow::Result<()> {
    let home = Home::from_environment()?;
    let stopped = lock_and_stop_daemon(&home);
    // Done from here, since a daemon that has crashed leaves its servers behind too.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    match runtime.block_on(supervisor::stop_all(&home))? {
        0 => {}
        count => say(&format!("Stopped {}.", counted(count, "dev server"))),
    }
    stopped
}

pub fn restart() -> anyhow::Result<()> {
    lock_and_stop_daemon(&Home::from_environment()?)?;
    start()
}

/// The lock keeps a session from starting the next daemon before we have seen this one go.
fn lock_and_stop_daemon(home: &Home) -> anyhow::Result<()> {
    let has_run = home.path().exists();
    let _starting = has_run.then(|| home.start_lock().and_then(launch::lock));
    stop_daemon(home)
}

/// The caller holds the start lock.
pub fn stop_daemon(home: &Home) -> anyhow::Result<()> {
    let Some(changing) = client::ask_running::<usize>(&Request::Stop)? else {
        say("No daemon is running.");
        return Ok(());
    };
    if changing > 0 {
        let changes = counted(changing, "running change");
        say(&format!("Waiting for {changes} to finish…"));
    }
    ensure!(
        launch::wait_for_exit(home, PATIENCE),
        "the daemon has not stopped"
    );
    say("Stopped the daemon.");
    Ok(())
}
