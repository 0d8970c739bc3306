//! An append-only file of lines that is bounded by keeping one older generation.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

pub struct RotatingFile {
    path: PathBuf,
    size: u64,
}

impl RotatingFile {
    pub fn new(path: PathBuf, size: u64) -> Self {
        Self { path, size }
    }

    /// Opens the file each time, so that it survives being deleted, or rotated by another process.
    pub fn append(&self, line: &[u8]) -> io::Result<()> {
        let open = || {
            File::options()
                .create(true)
                .read(true)
                .append(true)
                .open(&self.path)
        };
        let mut file = open()?;
        let length = file.metadata()?.len();
        let [older, current] = self.paths();
        // On Windows a viewer can hold either file in place. The line matters more than the size.
        if length + line.len() as u64 > self.size && fs::rename(current, older).is_ok() {
            file = open()?;
        } else if length > 0 {
            // A full disk can leave half a line, which must not swallow this one.
            let mut last = [0];
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
            if last != *b"\n" {
                file.write_all(b"\n")?;
            }
        }
        file.write_all(line)
    }

    /// The older generation, then the current one.
    pub fn paths(&self) -> [PathBuf; 2] {
        [self.path.with_added_extension("1"), self.path.clone()]
    }
}
