//! Watching and ending processes that a test started, by their id.

use std::fs;
use std::path::Path;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use crate::wait_until;

pub use sysinfo::Signal;

fn inspect<T>(pid: u32, look: impl FnOnce(&Process) -> T) -> Option<T> {
    let pid = Pid::from_u32(pid);
    let mut system = System::new().unwrap();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        true,
        ProcessRefreshKind::nothing(),
    );
    system.process(pid).map(look)
}

/// Whether the process still runs. One that has ended but has not been reaped does not.
pub fn is_alive(pid: u32) -> bool {
    // Linux reports a zombie as soon as the first thread has gone, while others still hold its files.
    std::fs::read_dir(format!("/proc/{pid}/task")).is_ok_and(|threads| threads.count() > 1)
        || inspect(pid, |process| {
            !matches!(
                process.status(),
                ProcessStatus::Zombie | ProcessStatus::Dead
            )
        })
        .unwrap_or(false)
}

/// Sends a signal. A process that has already gone is not an error.
pub fn signal(pid: u32, signal: Signal) {
    inspect(pid, |process| {
        process
            .kill_with(signal)
            .expect("this platform has no such signal")
    });
}

/// Ends the process with no chance to clean up, as `kill -9` does, and waits until it has gone.
#[track_caller]
pub fn kill(pid: u32) {
    signal(pid, Signal::Kill);
    wait_for_exit(pid);
}

#[track_caller]
pub fn wait_for_exit(pid: u32) {
    wait_until(&format!("process {pid} to exit"), || !is_alive(pid));
}

/// What a process holds. It is read from `/proc`, so only Linux has it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Resident bytes that no file backs.
    pub memory: usize,
    pub descriptors: usize,
    /// Those that have ended and were never reaped count too.
    pub children: usize,
}

impl Usage {
    pub fn of(pid: u32) -> Usage {
        let field = |directory: &Path, name: &str| -> Option<usize> {
            let status = fs::read_to_string(directory.join("status")).ok()?;
            let line = status.lines().find_map(|line| line.strip_prefix(name))?;
            line.split_whitespace().next()?.parse().ok()
        };
        let own = Path::new("/proc").join(pid.to_string());
        let all = fs::read_dir("/proc").unwrap().flatten();
        Usage {
            memory: field(&own, "RssAnon:").expect("the process has gone") << 10,
            descriptors: fs::read_dir(own.join("fd")).unwrap().count(),
            children: all
                .filter(|other| field(&other.path(), "PPid:") == Some(pid as usize))
                .count(),
        }
    }
}
