//! A child's output on disk: at most two segments, each named for the position of its first byte,
//! so that a position stays valid across rotations.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

const SEGMENT_BYTES: u64 = 1024 * 1024;

pub struct Log(PathBuf);

/// Whole lines of a log.
#[derive(Default)]
pub struct Excerpt {
    pub text: String,
    /// The position to go on from.
    pub end: u64,
    /// Whether some of what was asked for has been rotated away.
    pub has_gap: bool,
}

/// How far someone has read.
#[derive(Clone, Default)]
pub struct Position {
    pub run: Option<String>,
    pub offset: u64,
}

impl Excerpt {
    /// The last wanted lines, up to a count and a size, and how many wanted ones came before.
    pub fn last_lines(
        &self,
        count: usize,
        mut room: usize,
        is_wanted: impl Fn(&str) -> bool,
    ) -> (String, usize) {
        let mut wanted = self
            .text
            .lines()
            .rev()
            .filter(|line| is_wanted(line))
            .peekable();
        let mut kept = Vec::new();
        while let Some(line) =
            wanted.next_if(|line| kept.is_empty() || (kept.len() < count && line.len() < room))
        {
            room = room.saturating_sub(line.len() + 1);
            kept.push(line);
        }
        kept.reverse();
        (kept.join("\n"), wanted.count())
    }
}

impl Log {
    pub fn new(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    pub fn clear(&self) {
        for start in self.segments() {
            let _ = fs::remove_file(self.path(start));
        }
    }

    /// Empties the log and opens it for writing.
    pub fn begin(self) -> io::Result<LogWriter> {
        self.clear();
        Ok(LogWriter {
            file: File::create(self.path(0))?,
            log: self,
            start: 0,
            length: 0,
        })
    }

    /// Everything that is kept from `position` on.
    pub fn read_from(&self, position: u64) -> Excerpt {
        // A flood can remove a segment between the listing and the opening.
        let mut attempts = (0..10).map(|_| self.try_read_from(position));
        attempts.find_map(Result::ok).unwrap_or(Excerpt {
            end: position,
            ..Excerpt::default()
        })
    }

    fn try_read_from(&self, position: u64) -> io::Result<Excerpt> {
        let starts = self.segments();
        let files = starts.iter().map(|&start| File::open(self.path(start)));
        let files = files.collect::<io::Result<Vec<_>>>()?;
        let first = starts
            .first()
            .map_or(position, |&start| start.max(position));
        let mut bytes = Vec::new();
        for (start, mut file) in starts.into_iter().zip(files) {
            file.seek(SeekFrom::Start(first.saturating_sub(start)))?;
            file.read_to_end(&mut bytes)?;
        }
        bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1));
        Ok(Excerpt {
            end: first + bytes.len() as u64,
            has_gap: first > position,
            text: String::from_utf8_lossy(&bytes).into_owned(),
        })
    }

    fn segments(&self) -> Vec<u64> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut starts: Vec<u64> = entries
            .filter_map(|entry| {
                entry
                    .file_name()
                    .to_str()?
                    .strip_suffix(".log")?
                    .parse()
                    .ok()
            })
            .collect();
        starts.sort_unstable();
        starts
    }

    fn path(&self, start: u64) -> PathBuf {
        self.0.join(format!("{start:015}.log"))
    }
}

pub struct LogWriter {
    log: Log,
    file: File,
    start: u64,
    length: u64,
}

impl LogWriter {
    /// Appends whole lines.
    pub fn append(&mut self, lines: &str) -> io::Result<()> {
        if self.length >= SEGMENT_BYTES {
            for older in self.log.segments() {
                if older < self.start {
                    let _ = fs::remove_file(self.log.path(older));
                }
            }
            self.file = File::create(self.log.path(self.start + self.length))?;
            self.start += self.length;
            self.length = 0;
        }
        let outcome = self.file.write_all(lines.as_bytes());
        self.length = self.file.stream_position()?;
        outcome
    }
}
