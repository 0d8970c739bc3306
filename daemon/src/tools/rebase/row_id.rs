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
    if !call.tool.changes_one_row || parts(id).all(|part| misreading(part).is_none()) {
        return Ok(());
    }
    let look = |path: &str| backend.send(Request::get(path).query("deleted", "include"));
    let reply = look(&change.path).await?;
    // A key may be allowed to change what it cannot read.
    if matches!(reply.status.as_u16(), 403 | 404) {
        return Ok(());
    }
    let reply = reply.successful()?;
    // A key of one column ignores the further parts. To compare those with the row would let a
    // caller who may not read it guess its values.
    if id.contains(SEPARATOR)
        && let Some(number) = mistaken_key(id, &reply)
        && let Some((collection, _)) = change.path.rsplit_once('/')
    {
        let alone = look(&format!("{collection}/{number}")).await?;
        match alone.status.as_u16() {
            200 => return Err(refusal(id, &number)),
            429 => return Err(alone.failure()),
            _ => {}
        }
    }
    check(id, &reply)
}

/// Fails if the backend answered `id` with the row of another key.
pub fn check(id: &str, reply: &Reply) -> Result<(), Failure> {
    let number = parts(id).find_map(|part| mistaken_key(part, reply));
    number.map_or(Ok(()), |number| Err(refusal(id, &number)))
}

fn refusal(id: &str, number: &str) -> Failure {
    Failure::new(format!(
        "No row has the id {}: the backend reads it as {number}. Nothing was done.",
        quoted(id)
    ))
    .advise("Give one row's key, exactly as it is listed.")
}

fn parts(id: &str) -> impl Iterator<Item = &str> {
    id.split(SEPARATOR).take(MOST_PARTS)
}

/// The integer that the row holds in place of `part`.
fn mistaken_key(part: &str, reply: &Reply) -> Option<String> {
    let number = misreading(part)?;
    // Any column may be the key.
    let row: Value = reply.json().ok()?;
    let holds = |text: &str| {
        let mut values = row.as_object().into_iter().flat_map(|row| row.values());
        values.any(|value| plain_text(value).eq_ignore_ascii_case(text))
    };
    (holds(&number) && !holds(part)).then_some(number)
}

/// The other integer that `part` would pass for.
fn misreading(part: &str) -> Option<String> {
    let text = part.trim_start();
    let rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: f64 = text[..text.len() - rest.len()].parse().ok()?;
    Some(number.to_string()).filter(|number| part != number)
}
