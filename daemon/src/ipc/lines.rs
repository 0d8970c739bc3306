//! Reading bounded lines from a connection.

use rebase_mcp_proto::frame::MAX_FRAME;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

pub struct Lines {
    reader: BufReader<Reader>,
    /// Kept here, so that a read which is cancelled loses nothing.
    partial: Vec<u8>,
}

impl Lines {
    pub fn new(reader: Reader) -> Self {
        Self {
            reader: BufReader::new(reader),
            partial: Vec::new(),
        }
    }

    /// `None` at the end, and after a line over the limit, which our own peers never send.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        let room = (MAX_FRAME + 1).saturating_sub(self.partial.len());
        (&mut self.reader)
            .take(room as u64)
            .read_until(b'\n', &mut self.partial)
            .await
            .ok()?;
        self.partial
            .ends_with(b"\n")
            .then(|| std::mem::take(&mut self.partial))
    }
}
