//! Makes one person's large requests take turns.
//!
//! Parsed JSON can take a hundred times the memory of its text. Without turns, a few megabytes sent
//! at once by anyone with an account would exhaust the gateway's.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// An ordinary call never waits.
const SMALL_BODY: usize = 4 << 10;
/// Room for about as many JSON values as one request may hold. A larger body takes all of it.
const BYTES_AT_ONCE: usize = 1 << 20;

#[derive(Default)]
pub struct Turns(Mutex<HashMap<String, Weak<Semaphore>>>);

impl Turns {
    /// Waits until `who` has room for a body of `length`, and holds it until the permit is dropped.
    pub async fn take(&self, who: &str, length: usize) -> Option<OwnedSemaphorePermit> {
        if length <= SMALL_BODY {
            return None;
        }
        let share = length.min(BYTES_AT_ONCE) as u32;
        self.room_of(who).acquire_many_owned(share).await.ok()
    }

    fn room_of(&self, who: &str) -> Arc<Semaphore> {
        let mut rooms = self.0.lock().expect("counting does not panic");
        rooms.get(who).and_then(Weak::upgrade).unwrap_or_else(|| {
            let room = Arc::new(Semaphore::new(BYTES_AT_ONCE));
            rooms.retain(|_, it| it.strong_count() > 0);
            rooms.insert(who.to_owned(), Arc::downgrade(&room));
            room
        })
    }
}
