//! Whether the process that a `state.json` names is still that server.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::DevServer;

/// Start times come in whole seconds, counted from a boot time that is rounded too.
const CLOCK_SLACK_SECONDS: i64 = 2;

pub fn is_live(server: &DevServer) -> bool {
    let Ok(mut system) = System::new() else {
        return false;
    };
    let pid = Pid::from_u32(server.pid);
    let detail = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, detail);
    system.process(pid).is_some_and(|process| {
        !matches!(
            process.status(),
            ProcessStatus::Zombie | ProcessStatus::Dead
        ) && process.start_time() as i64 <= server.running_at.as_second() + CLOCK_SLACK_SECONDS
    })
}
