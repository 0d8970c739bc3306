//! The daemon's life: taking the socket, accepting connections, and leaving without losing a call.

mod connection;
mod lines;

use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rebase_mcp_proto::{Home, launch, version};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use lines::{Lines, Reader, Writer};

use crate::daemon::{Daemon, Options};
use crate::log;
use crate::platform::{Listener, Signals};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// For a shim to notice that we are leaving, in case a request is already on its way.
const LAST_REQUEST_PATIENCE: Duration = Duration::from_millis(500);

/// Runs the daemon until it has a reason to leave.
pub fn run(home: Home, options: Options) -> anyhow::Result<()> {
    crate::platform::tune_allocator();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let lock = if options.private {
        None
    } else {
        let _starting = options
            .managed
            .then(|| crate::setup::service::make_way(&home));
        Some(take_lifetime_lock(&home)?)
    };
    let daemon = Daemon::new(home, options);
    let outcome = match lock {
        Some(_) => runtime.block_on(serve(daemon)),
        None => runtime.block_on(serve_privately(daemon)),
    };
    // The lock goes with the process, and so after the registry's own.
    std::mem::forget(lock);
    runtime.shutdown_background();
    outcome
}

fn take_lifetime_lock(home: &Home) -> anyhow::Result<File> {
    let lock = home.lifetime_lock()?;
    // Whoever only asks whether a daemon runs holds the lock for an instant.
    let attempt = || match lock.try_lock() {
        Err(TryLockError::WouldBlock) => None,
        outcome => Some(outcome),
    };
    match launch::poll(Duration::from_millis(300), attempt) {
        Some(outcome) => outcome.context("cannot lock the state directory")?,
        None => bail!("a daemon is already running for {}", home.path().display()),
    }
    Ok(lock)
}

async fn serve_privately(daemon: Arc<Daemon>) -> anyhow::Result<()> {
    let _ = daemon.home.create();
    crate::supervisor::tend(&daemon);
    let (input, output) = (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()));
    connection::serve(daemon.clone(), input, output, CancellationToken::new()).await;
    drained(&daemon.jobs.changing).await;
    Ok(())
}

async fn serve(daemon: Arc<Daemon>) -> anyhow::Result<()> {
    log::start(&daemon.home);
    let mut signals = Signals::new()?;
    let socket = daemon.home.socket();
    let listener = Listener::open(&socket, daemon.options.managed)
        .with_context(|| format!("cannot listen on {}", socket.display()))?;
    let greeting = format!(
        "rebase-mcpd {} is listening on {}",
        version(),
        socket.display()
    );
    // A launcher waits for this line, and may be gone by now.
    let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{greeting}\n").as_bytes());
    log::write(&greeting);
    crate::supervisor::tend(&daemon);

    let life = async {
        let (connections, leaving) = (TaskTracker::new(), CancellationToken::new());
        // Sessions are served as usual for as long as a migration or the like keeps us here.
        let may_leave = async {
            daemon.asked_to_leave().await;
            drained(&daemon.jobs.changing).await;
        };
        tokio::select! {
            () = may_leave => {}
            () = accept(&daemon, &listener, &connections, &leaving) => {}
            () = upkeep(&daemon, &listener, &connections) => {}
        }
        drop(listener);
        leaving.cancel();
        tokio::select! {
            () = drained(&connections) => {}
            () = quiet(&daemon.calls) => {}
        }
        drained(&daemon.calls).await;
        drained(&daemon.jobs.changing).await;
    };
    let second_signal = async {
        signals.next().await;
        daemon.leave("a signal");
        signals.next().await;
    };
    tokio::select! {
        () = life => {}
        () = second_signal => log::write("A second signal: not waiting for calls"),
    }
    Ok(())
}

async fn accept(
    daemon: &Arc<Daemon>,
    listener: &Listener,
    connections: &TaskTracker,
    leaving: &CancellationToken,
) {
    loop {
        match listener.accept().await {
            Ok((input, output)) => {
                connections.spawn(connection::serve(
                    daemon.clone(),
                    input,
                    output,
                    leaving.clone(),
                ));
            }
            // Running out of descriptors, or a stranger at the door, must not end the daemon.
            Err(error) => {
                log::write(&format!("Refused a connection: {error}"));
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }
}

/// Asks the daemon to leave when it is idle, or when nobody could reach it any more.
async fn upkeep(daemon: &Daemon, listener: &Listener, connections: &TaskTracker) {
    let mut needed_at = Instant::now();
    let reason = loop {
        tokio::time::sleep(UPKEEP_INTERVAL).await;
        if daemon.is_needed() || !connections.is_empty() {
            needed_at = Instant::now();
        }
        if !listener.is_reachable() {
            break "the socket was deleted";
        }
        if daemon
            .options
            .idle_exit
            .is_some_and(|limit| needed_at.elapsed() >= limit)
        {
            break "idle";
        }
    };
    daemon.leave(reason);
    std::future::pending().await
}

async fn drained(tracker: &TaskTracker) {
    tracker.close();
    tracker.wait().await;
}

/// Ends once no call has been running for a moment, for the sake of shims that never hang up.
async fn quiet(calls: &TaskTracker) {
    loop {
        drained(calls).await;
        tokio::time::sleep(LAST_REQUEST_PATIENCE).await;
        if calls.is_empty() {
            return;
        }
    }
}
