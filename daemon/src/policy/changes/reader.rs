//! Reading the log of changes while the daemon goes on writing and rotating it.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::ensure;
use indexmap::IndexMap;
use rebase_mcp_proto::Home;
use serde::Deserialize;

use super::{ChangeLog, FORMAT, Record};

pub struct Reader {
    paths: [PathBuf; 2],
    /// How far each file has been read. Its first line names it, since rotation changes its path.
    offsets: Vec<(Vec<u8>, u64)>,
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

impl Reader {
    pub fn new(home: &Home) -> Self {
        Self {
            paths: ChangeLog::new(home).0.paths(),
            offsets: Vec::new(),
        }
    }

    /// The records written since the last read, by id, each in its latest state.
    pub fn read(&mut self) -> anyhow::Result<IndexMap<String, Record>> {
        let (mut records, mut offsets) = (IndexMap::new(), Vec::new());
        for path in &self.paths {
            let mut file = match File::open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                file => BufReader::new(file?),
            };
            let mut first_line = Vec::new();
            file.read_until(b'\n', &mut first_line)?;
            let known = self.offsets.iter().find(|(name, _)| *name == first_line);
            let mut offset = file.seek(SeekFrom::Start(known.map_or(0, |(_, offset)| *offset)))?;
            let mut line = Vec::new();
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                offset += line.len() as u64;
                match serde_json::from_slice::<Record>(&line) {
                    Ok(record) if record.format <= FORMAT => {
                        drop(records.insert(record.id.clone(), record))
                    }
                    // Anything but a newer format is the half line that a full disk leaves.
                    _ => ensure!(
                        !serde_json::from_slice(&line)
                            .is_ok_and(|line: Versioned| line.format > FORMAT),
                        "{} has entries from a newer release; upgrade rebase-mcpd",
                        path.display()
                    ),
                }
                line.clear();
            }
            offsets.push((first_line, offset));
        }
        // A rotation between the two opens can hide a file for one round.
        offsets.extend(self.offsets.drain(..).take(2));
        self.offsets = offsets;
        Ok(records)
    }
}
