//! PocketBase answers 200 and stores nothing when a file goes to a field of another type, or when a
//! field gets an object that it cannot hold. Of several files for a field of one it keeps the last.
//! The saved record shows it, and the agent is told.

use serde_json::Value;

use crate::backend::Reply;
use crate::results::{Outcome, quoted};
use crate::tools::{Call, uploads};

/// The length of the random part that PocketBase adds to a file's name.
const SUFFIX_LENGTH: usize = 10;

pub fn of_record(call: &Call, reply: Reply) -> Outcome {
    let sent = call.arguments.get("data").unwrap_or(&Value::Null);
    let is_whole = call.arguments.get("fields").is_none();
    let lost = lost_fields(sent, &reply.json().unwrap_or_default(), is_whole);
    report(call, reply, &lost)
}

pub fn of_batch(call: &Call, reply: Reply) -> Outcome {
    let results: Vec<Value> = reply.json().unwrap_or_default();
    let items = call.arguments.get("requests").and_then(Value::as_array);
    let lost = items
        .into_iter()
        .flatten()
        .zip(&results)
        .flat_map(|(item, result)| {
            let is_whole = item["url"]
                .as_str()
                .is_some_and(|url| !url.contains("fields="));
            lost_fields(&item["body"], &result["body"], is_whole)
        });
    report(call, reply, &Vec::from_iter(lost))
}

fn report(call: &Call, reply: Reply, lost: &[String]) -> Outcome {
    let output = call.pass_on(reply)?;
    if lost.is_empty() {
        return Ok(output);
    }
    Ok(output.failed().advise(format!(
        "The write was saved, but without what was given for {}. A file field takes only \
         {{\"name\", \"base64\", \"type\"}}, as many as its maxSelect. To put such an object in a JSON \
         field, send it as a string.",
        lost.join(", ")
    )))
}

/// `is_whole` says that the record would show any field that exists.
fn lost_fields(sent: &Value, record: &Value, is_whole: bool) -> Vec<String> {
    let is_lost = |(key, value): &(&String, &Value)| {
        let first = value.get(0).unwrap_or(value);
        match record.get(key.trim_matches('+')) {
            Some(stored) if uploads::has_file(value) => {
                !holds_file_name(stored) || (stored.is_string() && value.get(1).is_some())
            }
            // No field appends an object. Judging by what it holds would tell a mere writer that.
            Some(_) if key.contains('+') => first.is_object(),
            Some(stored) => {
                first.is_object() && (stored == "" || stored.as_array().is_some_and(Vec::is_empty))
            }
            None => uploads::has_file(value) && is_whole && record.is_object(),
        }
    };
    let members = sent.as_object().into_iter().flatten();
    members
        .filter(is_lost)
        .map(|(key, _)| quoted(key))
        .collect()
}

fn holds_file_name(stored: &Value) -> bool {
    match stored {
        Value::Array(items) => items.iter().any(holds_file_name),
        Value::String(name) => name
            .split(['_', '.'])
            .skip(1)
            .any(|part| part.len() == SUFFIX_LENGTH),
        _ => false,
    }
}
