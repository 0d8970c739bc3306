//! Waiting for a condition instead of a duration.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long anything may take before a test gives up. Generous, since only a failing test pays it.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` yields a value. `what` completes the sentence "timed out waiting for ...".
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(probe) {
        Some(value) => value,
        None => panic!("timed out waiting for {what}"),
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// As [`wait_for`], for callers that must clean up or cannot panic.
pub(crate) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(1);
    while Instant::now() < deadline {
        if let Some(value) = probe() {
            return Some(value);
        }
        sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(40));
    }
    None
}
