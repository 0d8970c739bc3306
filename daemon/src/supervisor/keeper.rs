//! The small detached process that owns one child: its tree, its log and its restarts. Nothing
//! that it does needs a daemon, so a dev server or a migration outlives one.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use super::launch::{Launched, Plan};
use super::log::LogWriter;
use super::platform::{self, Container};
use super::record::{FORMAT, Phase, Record, Role};
use super::signs::{self, Sign};
use super::tree::{MARKER, Tree};
use crate::environment::Environment;
use crate::policy::database;
use crate::results::Masker;

const TICK: Duration = Duration::from_millis(100);
const BACKOFF: [Duration; 3] = [
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(2),
];
/// A server that has lived this long gets all its restarts back.
const STEADY: Duration = Duration::from_secs(60);
/// A spared process may hold the pipe open for good.
const TIME_TO_DRAIN: Duration = Duration::from_secs(1);

/// Reads a plan from standard input and carries it out.
pub fn keep() -> io::Result<()> {
    let plan: Plan = serde_json::from_reader(io::stdin().lock())?;
    let _lock = match plan.slot.occupy() {
        Ok(Some(lock)) => lock,
        Ok(None) => return answer(Launched::Occupied),
        Err(error) => return answer(Launched::Failed(error.to_string())),
    };
    match Keeper::begin(plan) {
        Ok((keeper, attempt)) => {
            // The daemon may have gone already.
            let _ = answer(Launched::Started);
            keeper.see_through(attempt)
        }
        Err(error) => answer(Launched::Failed(error.to_string())),
    }
}

fn answer(launched: Launched) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(&launched)?)
}

struct Keeper {
    plan: Plan,
    record: Record,
    log: Arc<Mutex<LogWriter>>,
    container: Container,
    is_terminated: Arc<AtomicBool>,
    began: Instant,
    /// The lease as last seen, and when it was first seen so. A sleeping laptop uses none of it.
    lease: (Option<SystemTime>, Instant),
    /// The remote databases that the gate let this server start on.
    remote_databases: Vec<String>,
}

/// One life of the child.
struct Attempt {
    child: Child,
    /// Closes when the output does.
    signs: Receiver<Sign>,
    began: Instant,
}

impl Keeper {
    fn begin(plan: Plan) -> io::Result<(Self, Attempt)> {
        let mut keeper = Self {
            record: Record {
                format: FORMAT,
                run: plan.run.clone(),
                workspace: plan.workspace.clone(),
                role: plan.role,
                command: plan.invocation.describe(),
                started_at: jiff::Timestamp::now(),
                phase: Phase::Starting,
                keeper_pid: std::process::id(),
                pid: None,
                // Kept from the last run until this one listens, as the port to return to.
                url: plan.slot.record()?.and_then(|last| last.url),
                restarts: 0,
                exit_code: None,
                linger: plan.linger,
            },
            log: Arc::new(Mutex::new(plan.slot.log().begin()?)),
            container: Container::enter()?,
            is_terminated: platform::termination_flag()?,
            began: Instant::now(),
            lease: (None, Instant::now()),
            remote_databases: remote_databases(&plan),
            plan,
        };
        keeper.plan.slot.assign_to(&keeper.plan.workspace)?;
        // Written first, so that there is never a child that no record leads to.
        keeper.plan.slot.save(&keeper.record)?;
        let databases = keeper.remote_databases.clone();
        let attempt = keeper.spawn(&databases).inspect_err(|error| {
            keeper.note(&format!("could not start: {error}"));
            keeper.enter(Phase::Exited);
        })?;
        Ok((keeper, attempt))
    }

    fn see_through(mut self, mut attempt: Attempt) -> io::Result<()> {
        let mut crashes = 0;
        let last_phase = loop {
            let phase = self.watch(&mut attempt);
            if attempt.began.elapsed() > STEADY {
                crashes = 0;
            }
            let is_crash = phase == Phase::Exited && self.plan.role != Role::Command;
            self.enter(if is_crash {
                Phase::Restarting
            } else {
                Phase::Stopping
            });
            self.end(attempt);
            if !is_crash {
                break phase;
            }
            match self.restart(BACKOFF.get(crashes)) {
                Ok(next) => attempt = next,
                Err(phase) => break phase,
            }
            crashes += 1;
        };
        self.record.phase = last_phase;
        self.plan.slot.save(&self.record)
    }

    fn spawn(&mut self, remote_databases: &[String]) -> io::Result<Attempt> {
        let invocation = &self.plan.invocation;
        // One pipe for both streams keeps their lines in the order of writing.
        let (output, input) = io::pipe()?;
        let mut command = Command::new(&invocation.program);
        command.args(&invocation.arguments);
        command.current_dir(&invocation.directory);
        command.env_clear().envs(invocation.variables.clone());
        command.env(MARKER, &self.plan.run);
        if !remote_databases.is_empty() {
            command.env(database::BOOTED_ON, remote_databases.join("\n"));
        }
        command.stdin(Stdio::null());
        command.stdout(input.try_clone()?).stderr(input);
        let child = platform::spawn_kept(&mut command)?;

        let (sender, signs) = mpsc::channel();
        let (log, role) = (Arc::clone(&self.log), self.plan.role);
        let masker = Masker::new(&self.plan.secrets);
        std::thread::spawn(move || {
            super::lines::relay(output, &masker, |lines| {
                append(&log, lines);
                for sign in signs::in_lines(role, lines) {
                    let _ = sender.send(sign);
                }
            });
        });
        self.record.pid = Some(child.id());
        self.record.exit_code = None;
        self.enter(Phase::Starting);
        let began = Instant::now();
        Ok(Attempt {
            child,
            signs,
            began,
        })
    }

    /// Returns when the attempt is over, with the reason.
    fn watch(&mut self, attempt: &mut Attempt) -> Phase {
        let mut pause = Duration::from_millis(1);
        loop {
            match attempt.signs.recv_timeout(TICK) {
                // PocketBase never moves, so this is text that a hook has logged. The project's
                // token would follow it.
                Ok(Sign::Listening(_))
                    if self.plan.role == Role::PocketBase
                        && self.record.phase == Phase::Running => {}
                Ok(Sign::Listening(url)) => {
                    self.record.url = Some(url);
                    self.enter(Phase::Running);
                }
                Ok(Sign::Failing) => self.enter(Phase::Failing),
                Ok(Sign::Crashed) => return Phase::Exited,
                Err(RecvTimeoutError::Timeout) => {}
                // The exit usually follows the end of the output at once.
                Err(RecvTimeoutError::Disconnected) => {
                    std::thread::sleep(pause);
                    pause = TICK.min(pause * 2);
                }
            }
            if let Some(status) = platform::reap(&mut attempt.child) {
                self.record.exit_code = Some(status.code().unwrap_or(-1));
                return Phase::Exited;
            }
            if let Some(phase) = self.reason_to_stop() {
                return phase;
            }
        }
    }

    fn reason_to_stop(&mut self) -> Option<Phase> {
        let slot = &self.plan.slot;
        if self.is_terminated.load(Ordering::Relaxed) || slot.is_asked_to_stop(&self.plan.run) {
            return Some(Phase::Stopped);
        }
        if let Some(deadline) = self.plan.deadline {
            return (self.began.elapsed() > deadline).then_some(Phase::TimedOut);
        }
        // Nobody could find this server again.
        if !slot.exists() || !self.plan.workspace.exists() {
            return Some(Phase::Stopped);
        }
        let linger = self.plan.linger?;
        let renewed_at = slot.lease_renewed_at();
        if renewed_at != self.lease.0 {
            self.lease = (renewed_at, Instant::now());
        }
        (self.lease.1.elapsed() > linger).then(|| {
            let linger = humantime::format_duration(linger);
            self.note(&format!("stopping: no session for {linger}"));
            Phase::Stopped
        })
    }

    fn end(&self, mut attempt: Attempt) {
        let tree = Tree::new(&self.plan.run, &self.plan.workspace, Some(&self.container));
        let is_gone = tree.end(|| {
            platform::reap(&mut attempt.child);
        });
        let deadline = Instant::now() + TIME_TO_DRAIN;
        while Instant::now() < deadline && attempt.signs.recv_timeout(TIME_TO_DRAIN).is_ok() {}
        if !is_gone {
            self.note("left a process that could not be ended");
        }
    }

    /// The next attempt, or the phase to end in.
    fn restart(&mut self, backoff: Option<&Duration>) -> Result<Attempt, Phase> {
        let crash = match self.record.exit_code {
            Some(code) => format!("exited with code {code}"),
            None => "lost its backend".to_owned(),
        };
        let Some(&backoff) = backoff else {
            self.note(&format!("{crash}; giving up"));
            return Err(Phase::Exited);
        };
        self.note(&crash);
        let began = Instant::now();
        while began.elapsed() < backoff {
            std::thread::sleep(TICK);
            self.reason_to_stop().map_or(Ok(()), Err)?;
        }
        // Booting applies the schema, and the gate has not seen a database that was named since.
        let databases = remote_databases(&self.plan);
        if !databases
            .iter()
            .all(|it| self.remote_databases.contains(it))
        {
            self.note("is not restarted: its DATABASE_URL now names a remote database");
            return Err(Phase::Exited);
        }
        self.record.restarts += 1;
        self.note("restarting");
        self.spawn(&databases).map_err(|error| {
            self.note(&format!("could not start: {error}"));
            Phase::Exited
        })
    }

    fn enter(&mut self, phase: Phase) {
        self.record.phase = phase;
        // A full disk is no reason to abandon the child.
        let _ = self.plan.slot.save(&self.record);
    }

    fn note(&self, event: &str) {
        let subject = match self.plan.role {
            Role::Command => "command",
            Role::Rebase | Role::PocketBase => "dev server",
        };
        append(&self.log, &format!("[{subject} {event}]\n"));
    }
}

fn append(log: &Mutex<LogWriter>, lines: &str) {
    if let Ok(mut log) = log.lock() {
        let _ = log.append(lines);
    }
}

fn remote_databases(plan: &Plan) -> Vec<String> {
    if plan.role != Role::Rebase {
        return Vec::new();
    }
    let environment = Environment::from_iter(plan.invocation.variables.clone());
    let remotes = database::known_remotes(&plan.workspace, &environment);
    remotes.into_iter().map(|remote| remote.url).collect()
}
