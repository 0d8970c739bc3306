//! What a session knows. The shim keeps a copy, so that the session survives its daemon.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Session;
use crate::backend::Kind;

/// Holds no secret. Another release may read it, so every field has a default.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub client: Option<String>,
    /// The client's `initialize` parameters, in the protocol era that has them.
    pub handshake: Option<Value>,
    pub workspace: Option<PathBuf>,
    /// The kinds that the tool list was fixed by.
    pub kinds: Vec<Kind>,
    /// False while its environment's own URL or token keeps it on `default`.
    pub follows_workspace: bool,
    /// The project that it last saw as the active one.
    pub active: String,
    /// The one before that, until the session has named the new one itself.
    pub switched_from: Option<String>,
    /// Whether it has had a token of its own.
    pub is_narrow: bool,
    /// Whether it has called a tool, after which its workspace must not change.
    pub has_called: bool,
    /// What each name pointed at when the session last knew it.
    pub identities: BTreeMap<String, String>,
}

impl Session {
    pub fn recall<T>(&self, look: impl FnOnce(&Memory) -> T) -> T {
        look(&self.memory.lock().unwrap())
    }

    /// Changes the memory. The shim has its copy before any later answer.
    pub fn remember(&self, change: impl FnOnce(&mut Memory)) {
        let mut memory = self.memory.lock().unwrap();
        change(&mut memory);
        (self.publish)(serde_json::to_string(&*memory).unwrap_or_default());
    }
}
