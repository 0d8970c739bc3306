//! Fits a result into its cap: between rows where there are rows, else by leaving out values.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::paging::{Members, Paging};
use super::split::{first_rows, members};

/// Mended paging fields may be longer than the backend's.
const PAGING_SLACK: usize = 48;
/// Each level parses its value again, so this bounds the work.
const MAX_SHRINK_DEPTH: usize = 4;
const TOO_LARGE: &str = "too large";

/// What stands in for a value that was left out.
pub fn marker(reason: &str, bytes: usize) -> Value {
    json!({"omitted": reason, "bytes": bytes})
}

/// Whether writing `value` would replace real data with a marker that was read earlier.
pub fn contains_marker(value: &Value) -> bool {
    match value {
        Value::Object(members) => {
            let reason = members.get("omitted").and_then(Value::as_str);
            (matches!(reason, Some(TOO_LARGE | "binary")) && members.contains_key("bytes"))
                || members.values().any(contains_marker)
        }
        Value::Array(items) => items.iter().any(contains_marker),
        // Some clients send objects as strings.
        Value::String(text) if text.len() < 200 && text.contains("\"omitted\"") => {
            serde_json::from_str(text).is_ok_and(|value| contains_marker(&value))
        }
        _ => false,
    }
}

/// Compact `json` as valid JSON of at most `room` bytes. How to get the rest goes to `advice`.
pub fn fit_json<'a>(
    json: &'a str,
    room: usize,
    paging: Paging,
    advice: &mut Vec<String>,
) -> Cow<'a, str> {
    if json.len() <= room {
        return json.into();
    }
    let fitted = cut_rows(json, room, paging, advice).unwrap_or_else(|| shrink(json, room, 0));
    if fitted.contains(&format!(r#"{{"omitted":"{TOO_LARGE}""#)) {
        advice.push(
            "Values marked \"omitted\" were over the result cap. Ask for fewer rows or fields, or \
             have a person raise REBASE_MCP_MAX_RESULT. Never write such a marker back."
                .into(),
        );
    }
    fitted
}

/// `text` without its middle, since a cause tends to stand at the start or at the end.
pub fn fit_text(text: &str, room: usize) -> Cow<'_, str> {
    if text.len() <= room {
        return text.into();
    }
    let room = room.saturating_sub(48);
    let head = text.floor_char_boundary(room / 4);
    let tail = text.ceil_char_boundary(text.len() - (room - head));
    format!(
        "{}\n[… {} bytes left out …]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
    .into()
}

fn cut_rows(
    json: &str,
    room: usize,
    paging: Paging,
    advice: &mut Vec<String>,
) -> Option<Cow<'static, str>> {
    let mut page = members(json, room).and_then(|page| Some((paging.rows_key(&page)?, page)));
    let list = match &mut page {
        Some((key, members)) => std::mem::take(members.get_mut(*key)?),
        None if json.starts_with('[') => json.into(),
        None => return None,
    };
    let (rows, total) = first_rows(&list, room)?;
    let overhead = json.len() - list.len() + PAGING_SLACK;
    let room = room.checked_sub(overhead).filter(|&room| room >= 100)?;

    let oversized_row_room = if total == 1 {
        room
    } else {
        (room / 4).max(100)
    };
    let mut kept = Vec::new();
    let mut used = 0;
    for row in rows {
        let row = if row.len() > room {
            shrink(row, oversized_row_room, 0)
        } else {
            row.into()
        };
        if used + row.len() > room {
            break;
        }
        used += row.len() + 1;
        kept.push(row);
    }
    if kept.len() < total {
        let mut none = Members::new();
        let members = page.as_mut().map_or(&mut none, |(_, members)| members);
        let (count, next_step) = paging.mend(members, kept.len());
        kept.truncate(count);
        advice.push(format!(
            "Cut to the first {count} of {total} rows to fit. {next_step}"
        ));
    }
    let list = format!("[{}]", kept.join(","));
    Some(match page {
        Some((key, mut members)) => {
            members[key] = list.into();
            object(&members).into()
        }
        None => list.into(),
    })
}

/// Replaces the largest values with markers until `json` fits.
fn shrink(json: &str, room: usize, depth: usize) -> Cow<'static, str> {
    let whole = || marker(TOO_LARGE, json.len()).to_string().into();
    let Some(mut members) = members(json, room).filter(|_| depth < MAX_SHRINK_DEPTH) else {
        return whole();
    };
    let mut largest_first: Vec<_> = members.values_mut().collect();
    largest_first.sort_by_key(|value| std::cmp::Reverse(value.len()));
    let mut length = json.len();
    for value in largest_first {
        if length <= room {
            break;
        }
        let smaller = shrink(value, value.len().saturating_sub(length - room), depth + 1);
        if smaller.len() >= value.len() {
            break;
        }
        length -= value.len() - smaller.len();
        *value = smaller;
    }
    let shrunk = object(&members);
    if shrunk.len() <= room {
        shrunk.into()
    } else {
        whole()
    }
}

fn object(members: &Members) -> String {
    let pairs = members
        .iter()
        .map(|(key, value)| format!("{}:{value}", Value::from(&**key)));
    format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
}
