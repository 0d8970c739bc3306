//! Whole lines to the client.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use rebase_mcp_proto::platform;

/// The answers to one JSON-RPC batch, which go out together when its last holder is done.
#[derive(Clone, Default)]
pub struct Batch(Arc<Mutex<Vec<Vec<u8>>>>);

impl Batch {
    /// Adds an answer, if any, and returns the whole reply when no other answer is awaited.
    fn release(self, answer: Option<&[u8]>) -> Option<Vec<u8>> {
        self.0.lock().unwrap().extend(answer.map(<[u8]>::to_vec));
        let answers = Arc::into_inner(self.0)?.into_inner().unwrap();
        (!answers.is_empty()).then(|| [b"[", &answers.join(&b',')[..], b"]\n"].concat())
    }
}

pub struct Output(File);

impl Output {
    pub fn new() -> io::Result<Self> {
        platform::unbuffered_stdout().map(Self)
    }

    /// Writes a message, or hands it to its batch, which goes out when complete.
    pub fn deliver(&mut self, batch: Option<Batch>, message: Option<&[u8]>) {
        match (batch, message) {
            (Some(batch), _) => {
                if let Some(line) = batch.release(message.map(<[u8]>::trim_ascii_end)) {
                    self.write(&line);
                }
            }
            (None, Some(line)) if line.ends_with(b"\n") => self.write(line),
            (None, Some(message)) => self.write(&[message, b"\n"].concat()),
            (None, None) => {}
        }
    }

    fn write(&mut self, line: &[u8]) {
        platform::widen_pipe(&self.0, line.len());
        if self.0.write_all(line).is_err() {
            // The client is gone.
            std::process::exit(0);
        }
    }
}

pub fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "[rebase-mcp] {message}");
}
