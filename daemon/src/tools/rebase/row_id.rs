//! Some releases read an integer key only as far as its digits go, and as a double. To them,
//! `12,13` and the UUID `12e4…` both name row 12.

use serde_json::Value;

use crate::backend::{Backend, Reply, Request};
use crate::results::{Failure, quoted};
use crate::tools::{Call, plain_text};

/// Joins the parts of a composite key.
const SEPARATOR: &str = ":::";
/// The most columns that a key has in Postgres.
const MOST_PARTS: usize = 32;

/// Before a row is changed by an id that could be misread, asks which row the backend takes it for.
pub async fn confirm(call: &Call, backend: &Backend, change: &Request) -> Result<(), Failure> {
    let id = call.arguments.text("id");
    if !call.tool.changes_one_row || misreadings(id).next().is_none() {
        return Ok(());
    }
    let look = Request::get(&change.path).query("deleted", "include");
    let reply = backend.send(look).await?;
    match reply.status.as_u16() {
        // A key may be allowed to change what it cannot read.
        403 | 404 => Ok(()),
        _ => check(id, &reply.successful()?),
    }
}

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
