//! The registry on disk: a sled database, and beside it a stamp with its format and revision.
//!
//! sled writes to whatever it opens, and quietly drops what it cannot read. So we read a copy, and
//! call it damaged when it lacks the revision that the stamp says was acknowledged. The database
//! itself is opened only for a change, and even the copy only when the snapshot is out of date.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use same_file::Handle;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Change;
use super::snapshot::{REVISION_KEY, Snapshot, checksum};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stamp {
    format: u32,
    #[serde(default)]
    revision: u64,
}

pub struct Store {
    directory: PathBuf,
    /// With the file that it writes to.
    database: Option<(sled::Db, Handle)>,
    revision: u64,
    /// The stamp's revision as we last read or wrote it, which may lag behind the database's.
    stamped: u64,
}

impl Store {
    pub fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            database: None,
            revision: 0,
            stamped: 0,
        }
    }

    /// Whether the disk holds nothing that we have not read.
    pub fn is_current(&self) -> bool {
        matches!(self.directory.try_exists(), Ok(false))
            || (self.revision > 0
                && self
                    .stamp()
                    .is_ok_and(|stamp| stamp.revision <= self.revision))
    }

    pub fn read(&mut self) -> Result<Vec<Change>, String> {
        let place = self.directory.display().to_string();
        let stamp = self.stamp();
        if let Some(newer) = stamp.as_ref().ok().filter(|stamp| stamp.format > FORMAT) {
            return Err(format!(
                "The registry in {place} has format {}, from a newer release than this one. It was \
                 left untouched; upgrade rebase-mcpd.",
                newer.format
            ));
        }
        // sled panics on some damage.
        let read = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.contents(stamp?)));
        read.unwrap_or_else(|_| Err(anyhow::anyhow!("it cannot be opened"))).map_err(|error| {
            format!(
                "The registry in {place} is damaged or unreadable ({error:#}). It was left untouched. \
                 Restore that directory or move it aside, then run `rebase-mcpd restart`."
            )
        })
    }

    /// The latest contents that could be read, for when the store no longer can.
    pub fn last_known(&self) -> Vec<Change> {
        Snapshot::load(&self.snapshot_path())
            .unwrap_or_default()
            .changes
    }

    pub fn write(&mut self, changes: &[Change]) -> anyhow::Result<()> {
        // The change would wipe a restored store, go to a deleted file, or start a store that lacks
        // all the earlier ones.
        ensure!(
            self.is_in_place(),
            "{} has been moved, replaced or deleted; run `rebase-mcpd restart`",
            self.directory.display()
        );
        if self.revision == 0 {
            // Whatever is there is the remains of a first change that was never acknowledged.
            let _ = fs::remove_dir_all(self.database_path());
            fs::create_dir_all(&self.directory)?;
            self.write_stamp(0)?;
        }
        let revision = self.revision + 1;
        let mut batch = sled::Batch::default();
        batch.insert(REVISION_KEY, serde_json::to_vec(&revision)?);
        for change in changes {
            match change.slot() {
                (key, true) => batch.insert(key.as_bytes(), serde_json::to_vec(change)?),
                (key, false) => batch.remove(key.as_bytes()),
            }
        }
        // After a failure sled stays failed, so the next change opens it again.
        let (database, file) = match self.database.take() {
            Some(open) => open,
            None => (config(&self.database_path()).open()?, self.main_file()?),
        };
        database.apply_batch(batch)?;
        database.flush()?;
        // sled's flush is no fsync on Linux, and after a power cut the stamp must not be ahead.
        let _ = file.as_file().sync_data();
        // A read-only policy has to hold even if the store is damaged before it is next read.
        if changes
            .iter()
            .any(|change| matches!(change, Change::Policy(..)))
        {
            let _ = Snapshot::take(&database, None).and_then(|now| now.save(&self.snapshot_path()));
        }
        (self.database, self.revision) = (Some((database, file)), revision);
        // The change is safe. A stamp that lags only notices damage later.
        if let Err(error) = self.write_stamp(revision) {
            crate::log::write(&format!("Cannot update the registry's stamp: {error:#}"));
        }
        Ok(())
    }

    fn is_in_place(&self) -> bool {
        let has_file = match (&self.database, self.main_file()) {
            (Some((_, open)), Ok(named)) => *open == named,
            (_, named) => named.is_ok() || self.revision == 0,
        };
        has_file && (self.stamp()).is_ok_and(|stamp| stamp.revision == self.stamped)
    }

    fn main_file(&self) -> std::io::Result<Handle> {
        Handle::from_path(self.database_path().join("db"))
    }

    fn contents(&mut self, stamp: Stamp) -> anyhow::Result<Vec<Change>> {
        let is_current = |saved: &Snapshot| {
            checksum(&self.database_path()).is_ok_and(|files| saved.is_of(files))
                && saved.revision >= stamp.revision
        };
        let snapshot = match Snapshot::load(&self.snapshot_path()).filter(is_current) {
            Some(saved) => saved,
            None => self.read_copy(&stamp)?,
        };
        (self.revision, self.stamped) = (snapshot.revision, stamp.revision);
        Ok(snapshot.changes)
    }

    fn read_copy(&self, stamp: &Stamp) -> anyhow::Result<Snapshot> {
        let copy =
            tempfile::tempdir().or_else(|_| tempfile::tempdir_in(self.directory.join("..")))?;
        if self.database_path().exists() {
            copy_tree(&self.database_path(), copy.path())?;
        }
        let checksum = checksum(copy.path())?;
        let database = match config(copy.path()).temporary(true).open() {
            // A crash while the database was being created, before anything was acknowledged.
            Err(_) if stamp.revision == 0 => return Ok(Snapshot::default()),
            database => database?,
        };
        let snapshot = Snapshot::take(&database, Some(checksum))?;
        let (found, expected) = (snapshot.revision, stamp.revision);
        ensure!(found >= expected, "it holds {found} of {expected} changes");
        let _ = snapshot.save(&self.snapshot_path());
        Ok(snapshot)
    }

    fn stamp(&self) -> anyhow::Result<Stamp> {
        if !self.stamp_path().exists() && !self.database_path().exists() {
            return Ok(Stamp {
                format: FORMAT,
                revision: 0,
            });
        }
        let bytes = fs::read(self.stamp_path()).context("format.json")?;
        serde_json::from_slice(&bytes).context("format.json")
    }

    fn write_stamp(&mut self, revision: u64) -> anyhow::Result<()> {
        let draft = self.directory.join("format.json.new");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(&Stamp {
            format: FORMAT,
            revision,
        })?)?;
        file.sync_data()?;
        fs::rename(draft, self.stamp_path())?;
        self.stamped = revision;
        Ok(())
    }

    fn stamp_path(&self) -> PathBuf {
        self.directory.join("format.json")
    }

    fn database_path(&self) -> PathBuf {
        self.directory.join("sled")
    }

    /// Beside the registry, so that restoring one does not bring back an old snapshot too.
    fn snapshot_path(&self) -> PathBuf {
        self.directory.with_extension("snapshot")
    }
}

fn config(path: &Path) -> sled::Config {
    sled::Config::new()
        .path(path)
        .cache_capacity(1 << 20)
        .flush_every_ms(None)
}

fn copy_tree(from: &Path, to: &Path) -> anyhow::Result<()> {
    for entry in WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir(&target)?,
            kind if kind.is_file() => {
                std::io::copy(&mut File::open(entry.path())?, &mut File::create(target)?)?;
            }
            _ => bail!("{} is not a file", entry.path().display()),
        }
    }
    Ok(())
}
