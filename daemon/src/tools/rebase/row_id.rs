//! Some releases read an integer key only as far as its digits go, and as a double. To them,
//! `12,13` and the UUID `12e4…` both name row 12.

use serde_json::Value;

use crate::backend::Reply;
use crate::results::{Failure, quoted};
use crate::tools::plain_text;

/// Joins the parts of a composite key.
const SEPARATOR: &str = ":::";
/// The most columns that a key has in Postgres.
const MOST_PARTS: usize = 32;

/// Fails if the backend answered `id` with the row of another key.
pub fn check(id: &str, reply: &Reply) -> Result<(), Failure> {
    for (part, number) in misreadings(id) {
        // Any column may be the key.
        let row: Value = reply.json().unwrap_or_default();
        let holds = |text: &str| {
            let mut values = row.as_object().into_iter().flat_map(|row| row.values());
            values.any(|value| plain_text(value).eq_ignore_ascii_case(text))
        };
        if holds(&number) && !holds(part) {
            return Err(Failure::new(format!(
                "No row has the id {}: the backend reads it as {number}. Nothing was done.",
                quoted(id)
            ))
            .advise("Give one row's key, exactly as it is listed."));
        }
    }
    Ok(())
}

/// Each part of `id` that would pass for another integer, with that integer.
fn misreadings(id: &str) -> impl Iterator<Item = (&str, String)> {
    id.split(SEPARATOR).take(MOST_PARTS).filter_map(|part| {
        let text = part.trim_start();
        let rest = text.strip_prefix(['+', '-']).unwrap_or(text);
        let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let number: f64 = text[..text.len() - rest.len()].parse().ok()?;
        Some((part, number.to_string())).filter(|(part, number)| part != number)
    })
}
