//! The open requests, so that the client gets exactly one answer to each.

use std::collections::HashMap;

use rebase_mcp_proto::frame::MAX_FRAME;

use crate::output::Batch;

const MOST_REQUESTS: usize = 1024;
/// One request of the largest size still leaves room.
const MOST_BYTES: usize = MAX_FRAME + (1 << 20);

pub struct Open {
    /// The connection that the request went to.
    pub link: u64,
    pub length: usize,
    pub batch: Option<Batch>,
}

#[derive(Default)]
pub struct Ledger {
    requests: HashMap<Vec<u8>, Open>,
    bytes: usize,
}

impl Ledger {
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// Bounds what one client can pile up in the daemon.
    pub fn has_room(&self) -> bool {
        self.requests.len() < MOST_REQUESTS && self.bytes < MOST_BYTES
    }

    pub fn is_open(&self, id: &str) -> bool {
        self.requests.contains_key(id.as_bytes())
    }

    pub fn open(&mut self, id: String, open: Open) {
        self.bytes += open.length;
        self.requests.insert(id.into(), open);
    }

    pub fn close(&mut self, id: &[u8]) -> Option<Open> {
        let open = self.requests.remove(id)?;
        self.bytes -= open.length;
        Some(open)
    }

    pub fn waiting_on(&self, link: u64) -> impl Iterator<Item = &[u8]> {
        let on_link = self
            .requests
            .iter()
            .filter(move |(_, open)| open.link == link);
        on_link.map(|(id, _)| &id[..])
    }
}
