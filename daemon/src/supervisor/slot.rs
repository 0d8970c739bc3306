//! The folder through which a daemon and a keeper talk, and which outlives them both.
//!
//! | File | Written by | Meaning |
//! |---|---|---|
//! | `lock` | | Held by the keeper for its whole life, so no pid has to be trusted |
//! | `workspace.json` | keeper | Whose folder this is, also once a command's record is gone |
//! | `record.json` | keeper | The state of the run |
//! | `*.log` | keeper | Its output |
//! | `stop` | daemon | The id of the run that is to stop |
//! | `lease` | daemon | Rewritten while the workspace has sessions |

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rebase_mcp_proto::Home;
use rebase_mcp_proto::platform::retry_while_in_use;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Patience;
use super::log::{Excerpt, Log, Position};
use super::record::{FORMAT, Phase, Record};
use super::tree::Tree;

const DEV_SERVERS: &str = "dev";
const COMMANDS: &str = "commands";
const WORKSPACE: &str = "workspace.json";

/// Those who only look hold the lock for an instant, which must not read as a running keeper.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Slot(PathBuf);

impl Slot {
    fn new(parent: &Path, workspace: &Path, suffix: &str) -> Self {
        let digest = Sha256::digest(workspace.as_os_str().as_encoded_bytes());
        let name: String = digest[..8].iter().map(|b| format!("{b:02x}")).collect();
        Self(parent.join(name + suffix))
    }

    pub fn of_dev_server(home: &Home, workspace: &Path) -> Self {
        Self::new(&home.join(DEV_SERVERS), workspace, "")
    }

    pub fn of_command(home: &Home, workspace: &Path, suffix: &str) -> Self {
        Self::new(&home.join(COMMANDS), workspace, suffix)
    }

    pub fn of_dev_servers(home: &Home) -> Vec<Self> {
        Self::all_in(&home.join(DEV_SERVERS))
    }

    pub fn of_commands(home: &Home) -> Vec<Self> {
        Self::all_in(&home.join(COMMANDS))
    }

    fn all_in(parent: &Path) -> Vec<Self> {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let folders = entries
            .map(|entry| entry.path())
            .filter(|path| path.is_dir());
        folders.map(Self).collect()
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn log(&self) -> Log {
        Log::new(&self.0)
    }

    /// The output that follows `since`, which is all of it if another run has begun.
    pub fn read_log(&self, since: &Position) -> (Excerpt, Position) {
        let run = self.record().ok().flatten().map(|record| record.run);
        let offset = if run == since.run { since.offset } else { 0 };
        let excerpt = self.log().read_from(offset);
        let offset = excerpt.end;
        (excerpt, Position { run, offset })
    }

    pub fn has_keeper(&self) -> bool {
        let Ok(lock) = File::open(self.0.join("lock")) else {
            return false;
        };
        let attempt = lock.try_lock_shared();
        // Closing would not do while a child between fork and exec has a copy of the descriptor.
        let _ = lock.unlock();
        matches!(attempt, Err(TryLockError::WouldBlock))
    }

    /// The lock, unless a keeper has it.
    pub fn occupy(&self) -> io::Result<Option<File>> {
        rebase_mcp_proto::platform::create_private_directory(&self.0)?;
        let mut options = File::options();
        options.create(true).write(true).truncate(false);
        let lock = options.open(self.0.join("lock"))?;
        let began = Instant::now();
        while began.elapsed() < LOCK_PATIENCE {
            match lock.try_lock() {
                Ok(()) => return Ok(Some(lock)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(None)
    }

    /// The latest run. A damaged record reads as none; one from a later release is an error.
    pub fn record(&self) -> io::Result<Option<Record>> {
        #[derive(Deserialize)]
        struct Stamp {
            format: u32,
        }
        let path = self.record_path();
        let bytes = match retry_while_in_use(|| fs::read(&path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        if serde_json::from_slice(&bytes).is_ok_and(|stamp: Stamp| stamp.format > FORMAT) {
            return Err(io::Error::other(format!(
                "{} was written by a newer rebase-mcpd; upgrade this one",
                path.display()
            )));
        }
        Ok(serde_json::from_slice(&bytes).ok())
    }

    /// The latest run, if it is going on under its keeper.
    pub fn live_record(&self) -> Option<Record> {
        self.unfinished_record().ok()?.filter(|_| self.has_keeper())
    }

    pub async fn until_vacant(&self) {
        let mut patience = Patience::default();
        while self.has_keeper() {
            patience.pause().await;
        }
    }

    /// Returns once `run` has no keeper any more.
    pub async fn until_over(&self, run: &str) {
        let is_replaced = || {
            self.record()
                .ok()
                .flatten()
                .is_some_and(|record| record.run != run)
        };
        let mut patience = Patience::default();
        while self.has_keeper() && !is_replaced() {
            patience.pause().await;
        }
    }

    pub fn exists(&self) -> bool {
        self.record_path().exists()
    }

    pub fn save(&self, record: &Record) -> io::Result<()> {
        let draft = self.0.join("record.draft");
        fs::write(&draft, serde_json::to_vec(record)?)?;
        retry_while_in_use(|| fs::rename(&draft, self.record_path()))
    }

    /// Removes a finished run and its output.
    pub fn forget(&self) {
        self.log().clear();
        let _ = fs::remove_file(self.record_path());
    }

    pub fn assign_to(&self, workspace: &Path) -> io::Result<()> {
        fs::write(self.0.join(WORKSPACE), serde_json::to_vec(workspace)?)
    }

    /// Worktrees come and go, and each would leave a folder behind.
    pub async fn remove_if_workspace_is_gone(&self) {
        let text = fs::read(self.0.join(WORKSPACE)).unwrap_or_default();
        let is_gone = serde_json::from_slice(&text).is_ok_and(|path: PathBuf| !path.exists());
        if is_gone && self.end_abandoned_run().await.is_ok() && !self.has_keeper() {
            let _ = fs::remove_dir_all(&self.0);
        }
    }

    /// Ends what a killed keeper has left running. Returns whether there was such a run.
    pub async fn end_abandoned_run(&self) -> io::Result<bool> {
        if self.unfinished_record()?.is_none() || self.has_keeper() {
            return Ok(false);
        }
        let slot = self.clone();
        crate::blocking(move || slot.sweep()).await
    }

    fn unfinished_record(&self) -> io::Result<Option<Record>> {
        Ok(self.record()?.filter(|record| !record.phase.is_final()))
    }

    fn sweep(&self) -> io::Result<bool> {
        let Some(lock) = self.occupy()? else {
            return Ok(false);
        };
        let abandoned = self.unfinished_record()?;
        let was_abandoned = abandoned.is_some();
        if let Some(mut record) = abandoned {
            record.phase = Phase::Stopping;
            self.save(&record)?;
            Tree::new(&record.run, &record.workspace, None).end(|| ());
            record.phase = Phase::Lost;
            self.save(&record)?;
        }
        // Wine reports a failure here though it has unlocked, and closing follows anyway.
        let _ = lock.unlock();
        Ok(was_abandoned)
    }

    pub fn ask_to_stop(&self, run: &str) -> io::Result<()> {
        // A cancellation may get here before the workspace's first keeper does.
        rebase_mcp_proto::platform::create_private_directory(&self.0)?;
        fs::write(self.0.join("stop"), run)
    }

    pub fn is_asked_to_stop(&self, run: &str) -> bool {
        fs::read(self.0.join("stop")).is_ok_and(|asked| asked == run.as_bytes())
    }

    pub fn renew_lease(&self) {
        let _ = fs::write(self.0.join("lease"), ".");
    }

    pub fn lease_renewed_at(&self) -> Option<SystemTime> {
        self.0.join("lease").metadata().ok()?.modified().ok()
    }

    fn record_path(&self) -> PathBuf {
        self.0.join("record.json")
    }
}
