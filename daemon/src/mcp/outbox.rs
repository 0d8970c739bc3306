//! Everything that goes to one shim, in order. A client that stops reading holds up only itself.

use rebase_mcp_proto::frame::Downstream;
use tokio::io::AsyncWriteExt;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use crate::ipc::Writer;

#[derive(Clone)]
pub struct Outbox(mpsc::UnboundedSender<Item>);

pub struct Queue(mpsc::UnboundedReceiver<Item>);

enum Item {
    Line(Vec<u8>),
    Release(OwnedSemaphorePermit),
}

impl Outbox {
    pub fn new() -> (Self, Queue) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), Queue(receiver))
    }

    pub(super) fn send(&self, line: Downstream) {
        self.send_bytes(line.to_bytes());
    }

    pub(super) fn send_bytes(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        let _ = self.0.send(Item::Line(line));
    }

    /// Frees a call's place only once all that is queued has been written, which bounds the queue.
    pub(super) fn release(&self, place: OwnedSemaphorePermit) {
        let _ = self.0.send(Item::Release(place));
    }

    pub fn resume(&self, value: &str) {
        self.send(Downstream::Resume(value.as_bytes()));
    }

    pub fn leaving(&self) {
        self.send(Downstream::Leaving);
    }
}

impl Queue {
    pub async fn write_to(mut self, mut output: Writer) {
        while let Some(item) = self.0.recv().await {
            match item {
                Item::Release(place) => drop(place),
                Item::Line(line) => {
                    if output.write_all(&line).await.is_err() || output.flush().await.is_err() {
                        return;
                    }
                }
            }
        }
    }
}
