//! The latest word from long work, for progress notifications.

use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Word>>);

#[derive(Clone, Default)]
enum Word {
    #[default]
    None,
    Own(String),
    Of(Progress),
}

impl Progress {
    pub fn report(&self, message: impl Into<String>) {
        *self.0.lock().unwrap() = Word::Own(message.into());
    }

    /// From now on, says whatever `other` says.
    pub fn follow(&self, other: &Self) {
        *self.0.lock().unwrap() = Word::Of(other.clone());
    }

    pub fn latest(&self) -> Option<String> {
        match self.0.lock().unwrap().clone() {
            Word::None => None,
            Word::Own(message) => Some(message),
            Word::Of(other) => other.latest(),
        }
    }
}
