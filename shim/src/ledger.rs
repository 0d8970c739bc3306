//! The open requests, so that the client gets exactly one answer to each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// The answers to one JSON-RPC batch, which go out together when its last holder is done.
#[derive(Clone, Default)]
pub struct Batch(Arc<Mutex<Vec<Vec<u8>>>>);

impl Batch {
    /// Adds an answer, if any, and returns the whole reply when no other answer is awaited.
    pub fn release(self, answer: Option<&[u8]>) -> Option<Vec<u8>> {
        self.0.lock().unwrap().extend(answer.map(<[u8]>::to_vec));
        let answers = Arc::into_inner(self.0)?.into_inner().unwrap();
        (!answers.is_empty()).then(|| [b"[", &answers.join(&b',')[..], b"]"].concat())
    }
}

pub struct Open {
    /// The connection that the request went to.
    pub link: u64,
    pub batch: Option<Batch>,
}

#[derive(Default)]
pub struct Ledger(HashMap<Vec<u8>, Open>);

impl Ledger {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_open(&self, id: &str) -> bool {
        self.0.contains_key(id.as_bytes())
    }

    pub fn open(&mut self, id: String, open: Open) {
        self.0.insert(id.into(), open);
    }

    pub fn close(&mut self, id: &[u8]) -> Option<Open> {
        self.0.remove(id)
    }

    pub fn waiting_on(&self, link: u64) -> impl Iterator<Item = &[u8]> {
        let on_link = self.0.iter().filter(move |(_, open)| open.link == link);
        on_link.map(|(id, _)| &id[..])
    }
}
