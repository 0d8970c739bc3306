//! Finding and ending every process that descends from one child.
//!
//! No pid is ever read from a file and signalled. A process is signalled only straight after a
//! fresh look at the process table has shown it to be a member.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind,
};

use super::platform::{self, Container};
use crate::projects::read_small;

/// Set to the run's id in the child's environment. It identifies descendants that have lost
/// their parent, which is all that there is to go by once their keeper has been killed.
pub const MARKER: &str = "REBASE_MCPD_RUN";

const TIME_TO_EXIT: Duration = Duration::from_secs(5);
const TIME_TO_DIE: Duration = Duration::from_secs(5);

/// A fresh look at the process table.
pub fn process_table(which: ProcessesToUpdate, details: ProcessRefreshKind) -> Option<System> {
    let mut table = System::new().ok()?;
    table.refresh_processes_specifics(which, true, details.without_tasks());
    Some(table)
}

pub struct Tree<'a> {
    marker: OsString,
    workspace: &'a Path,
    /// Present when this process is the tree's keeper.
    container: Option<&'a Container>,
    /// Pids with their start times, so that a member is still known when its parent has gone.
    known: HashSet<(Pid, u64)>,
}

impl<'a> Tree<'a> {
    pub fn new(run: &str, workspace: &'a Path, container: Option<&'a Container>) -> Self {
        Self {
            marker: format!("{MARKER}={run}").into(),
            workspace,
            container,
            known: HashSet::new(),
        }
    }

    /// Asks every member to end and kills those that do not. Returns whether all are gone.
    pub fn end(mut self, mut reap: impl FnMut()) -> bool {
        let began = Instant::now();
        let mut asked = HashSet::new();
        let mut pause = Duration::from_millis(5);
        while began.elapsed() < TIME_TO_EXIT + TIME_TO_DIE {
            reap();
            let Some(table) = process_table(ProcessesToUpdate::All, self.details()) else {
                return false;
            };
            let members = self.members(&table);
            if members.is_empty() {
                return true;
            }
            for process in members {
                let is_overdue = began.elapsed() > TIME_TO_EXIT;
                let is_new = asked.insert(identity(process));
                // Windows has no way to ask.
                if is_overdue || (is_new && process.kill_with(Signal::Term).is_none()) {
                    platform::kill(process);
                }
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(100));
        }
        false
    }

    fn details(&self) -> ProcessRefreshKind {
        let details = ProcessRefreshKind::nothing();
        match self.container {
            Some(_) if Container::IS_TIGHT => details,
            _ => details.with_environ(UpdateKind::Always),
        }
    }

    /// Parents come before their children, so that `rebase dev` is asked before its backend is.
    fn members<'t>(&mut self, table: &'t System) -> Vec<&'t Process> {
        let own = Pid::from_u32(std::process::id());
        let contained = self.container.map(Container::members).unwrap_or_default();
        let roots = table.processes().values().filter(|process| {
            contained.contains(&process.pid().as_u32())
                || process.environ().contains(&self.marker)
                || self.known.contains(&identity(process))
        });
        let mut members = with_descendants(table, roots.collect());
        let database = managed_database(self.workspace, table);
        let spared = with_descendants(table, database.into_iter().collect());
        members.retain(|process| {
            // A zombie holds nothing, and only its parent can remove it.
            let is_beyond_us =
                process.status() == ProcessStatus::Zombie && process.parent() != Some(own);
            let is_spared = spared.iter().any(|other| other.pid() == process.pid());
            process.pid() != own && !is_beyond_us && !is_spared
        });
        self.known
            .extend(members.iter().map(|process| identity(process)));
        members
    }
}

fn identity(process: &Process) -> (Pid, u64) {
    (process.pid(), process.start_time())
}

fn with_descendants<'t>(table: &'t System, mut found: Vec<&'t Process>) -> Vec<&'t Process> {
    let mut children: HashMap<Pid, Vec<&Process>> = HashMap::new();
    for process in table.processes().values() {
        if let Some(parent) = process.parent() {
            children.entry(parent).or_default().push(process);
        }
    }
    found.sort_by_key(|process| (process.start_time(), process.pid()));
    let mut seen: HashSet<Pid> = found.iter().map(|process| process.pid()).collect();
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        let claimed = children.remove(&parent.pid()).unwrap_or_default();
        // Windows goes on naming a dead parent, whose pid a younger process may now have.
        found.extend(
            claimed.into_iter().filter(|child| {
                child.start_time() >= parent.start_time() && seen.insert(child.pid())
            }),
        );
        next += 1;
    }
    found
}

/// Rebase's managed database is a daemon that all its commands share, whichever of them started
/// it. It stops by itself when idle, and killing it could damage its data.
fn managed_database<'t>(workspace: &Path, table: &'t System) -> Option<&'t Process> {
    let path = super::cli_root(workspace).join(".rebase/pglite.json");
    let record: serde_json::Value = serde_json::from_slice(&read_small(&path).ok()??).ok()?;
    let process = table.process(Pid::from_u32(record["pid"].as_u64()?.try_into().ok()?))?;
    let written = path.metadata().ok()?.modified().ok()?;
    let written = written.duration_since(std::time::UNIX_EPOCH).ok()?;
    // A process younger than the record only has the pid that the database once had.
    (process.start_time() <= written.as_secs() + 1).then_some(process)
}
