//! Spans of time as people read them.

use jiff::Timestamp;

/// The time from `start` to `end` in its two largest units, such as `2h 5m`.
pub fn span(start: Timestamp, end: Timestamp) -> String {
    let seconds = end.duration_since(start).as_secs().max(0) as u64;
    let text = humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string();
    text.split(' ').take(2).collect::<Vec<_>>().join(" ")
}
