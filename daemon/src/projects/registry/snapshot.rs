//! What the database held when it was last read, kept in a plain file. Opening sled costs
//! milliseconds, megabytes and seven threads, which a daemon that changes nothing can do without.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Change;

pub const REVISION_KEY: &[u8] = b"revision";

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// Of the database's files and of the members below. There is none while the files are open.
    checksum: Option<u32>,
    pub revision: u64,
    pub changes: Vec<Change>,
}

impl Snapshot {
    pub fn take(database: &sled::Db, files: Option<u32>) -> anyhow::Result<Self> {
        let mut snapshot = Self::default();
        for record in database.iter() {
            match record? {
                (key, value) if key == REVISION_KEY => {
                    snapshot.revision = serde_json::from_slice(&value)?;
                }
                (_, value) => snapshot.changes.push(serde_json::from_slice(&value)?),
            }
        }
        snapshot.checksum = files.and_then(|files| snapshot.checksum_with(files));
        Ok(snapshot)
    }

    /// Whether it is whole, and was taken from files with this [`checksum`].
    pub fn is_of(&self, files: u32) -> bool {
        self.checksum.is_some() && self.checksum == self.checksum_with(files)
    }

    fn checksum_with(&self, files: u32) -> Option<u32> {
        let covered = serde_json::to_vec(&(files, self.revision, &self.changes)).ok()?;
        Some(crc32fast::hash(&covered))
    }

    pub fn load(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    pub fn save(&self, path: &Path) -> anyhow::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        draft.write_all(&serde_json::to_vec(self)?)?;
        draft.persist(path)?;
        Ok(())
    }
}

/// Covers our version too, since another release may read more or less from the same files.
pub fn checksum(database: &Path) -> io::Result<u32> {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(rebase_mcp_proto::version().as_bytes());
    for entry in WalkDir::new(database).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        hasher.update(entry.file_name().as_encoded_bytes());
        if entry.file_type().is_file() {
            let mut file = BufReader::with_capacity(32 << 10, File::open(entry.path())?);
            while let piece @ [_, ..] = file.fill_buf()? {
                let length = piece.len();
                hasher.update(piece);
                file.consume(length);
            }
        }
    }
    Ok(hasher.finalize())
}
