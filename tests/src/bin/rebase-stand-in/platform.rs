//! Process groups and signals, where the system has them.

use std::sync::atomic::{AtomicBool, Ordering};

pub use system::*;

static IS_ASKED_TO_END: AtomicBool = AtomicBool::new(false);

pub fn is_asked_to_end() -> bool {
    IS_ASKED_TO_END.load(Ordering::Relaxed)
}

#[cfg(unix)]
mod system {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    pub fn in_own_group(command: &mut Command) {
        command.process_group(0);
    }

    pub fn catch_termination() {
        extern "C" fn remember(_: libc::c_int) {
            super::IS_ASKED_TO_END.store(true, super::Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(libc::SIGTERM, remember as *const () as libc::sighandler_t) };
    }

    /// The leader is our child and is never waited for, so its id cannot have been reused.
    pub fn kill_group(leader: u32) {
        // SAFETY: sending a signal touches no memory.
        unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
    }
}

#[cfg(windows)]
mod system {
    pub fn in_own_group(_command: &mut std::process::Command) {}

    pub fn catch_termination() {}

    pub fn kill_group(leader: u32) {
        rebase_mcp_tests::process::kill(leader);
    }
}
