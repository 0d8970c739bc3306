//! `start`, `stop` and `restart`.

use std::time::Duration;

use anyhow::ensure;
use rebase_mcp_proto::{Home, launch};

use super::client;
use super::terminal::say;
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

pub fn stop(keep_dev_servers: bool) -> anyhow::Result<()> {
    let home = Home::from_environment()?;
    // Keeps a session from starting the next daemon before we have seen this one go.
    let has_run = home.path().exists();
    let starting = has_run.then(|| home.start_lock().and_then(launch::lock));
    let stopped = stop_daemon(&home, keep_dev_servers);
    drop(starting);
    // Done from here, since a daemon that has crashed leaves its servers behind too.
    if !keep_dev_servers {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        match runtime
            .enable_time()
            .build()?
            .block_on(supervisor::stop_all(&home))?
        {
            0 => {}
            count => say(&format!("Stopped {count} dev server(s).")),
        }
    }
    stopped
}

/// The caller holds the start lock.
pub fn stop_daemon(home: &Home, keep_dev_servers: bool) -> anyhow::Result<()> {
    let Some(changing) = client::ask_running::<usize>(&Request::Stop { keep_dev_servers })? else {
        say("No daemon is running.");
        return Ok(());
    };
    if changing > 0 {
        say(&format!(
            "Waiting for {changing} running change(s) to finish…"
        ));
    }
    ensure!(
        launch::wait_for_exit(home, PATIENCE),
        "the daemon has not stopped"
    );
    say("Stopped the daemon.");
    Ok(())
}
