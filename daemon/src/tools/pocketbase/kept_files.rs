//! Refuses an update that would delete a record's files without asking to.
//!
//! PocketBase reads an object in a file field as "no file", and an append to a field of one file as
//! a replacement. Only a superuser may read the schema, so the record itself is consulted, and only
//! for an update that holds such a value.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{batch, download, records};
use crate::backend::{Backend, Method, Request, escape};
use crate::results::{Failure, quoted};
use crate::session::Local;
use crate::tools::plain_text;

const AS_TEXT: &str = "If the field is a JSON one, send its value as a string of JSON.";

struct Update<'a> {
    /// A GET of the record.
    record: Request,
    /// The values, less the uploads.
    body: &'a Value,
    /// The keys that files are uploaded under, such as `docs+`.
    uploads: Vec<&'a str>,
    /// Whether the record need not exist yet.
    may_be_new: bool,
}

pub async fn guard_update(
    backend: &Backend,
    request: &Request,
    local: Option<&Local>,
) -> Result<(), Failure> {
    let (body, uploads) = contents(request);
    let update = Update {
        record: lookup(request, &request.path),
        body,
        uploads,
        may_be_new: false,
    };
    update.guard(backend, local).await
}

pub async fn guard_batch(
    backend: &Backend,
    request: &Request,
    local: Option<&Local>,
) -> Result<(), Failure> {
    let (body, parts) = contents(request);
    let mut uploads: HashMap<_, Vec<_>> = HashMap::new();
    for (index, key) in parts.into_iter().filter_map(batch::split_part_name) {
        uploads.entry(index).or_default().push(key);
    }
    let mut created = HashSet::new();
    let items = body["requests"].as_array().into_iter().flatten();
    for (index, item) in items.enumerate() {
        let url = item["url"].as_str().unwrap_or_default();
        let path = url.split('?').next().unwrap_or_default();
        let given_id = plain_text(&item["body"]["id"]);
        let (path, may_be_new) = match item["method"].as_str() {
            Some("PATCH") => {
                let id = records::id_in(&Request::get(path)).unwrap_or_default();
                (path.to_owned(), created.contains(&id))
            }
            Some("PUT") if !given_id.is_empty() => (format!("{path}/{}", escape(&given_id)), true),
            _ => {
                created.insert(given_id);
                continue;
            }
        };
        created.insert(given_id);
        let update = Update {
            record: lookup(request, &path),
            body: &item["body"],
            uploads: uploads.remove(&index).unwrap_or_default(),
            may_be_new,
        };
        let name_item =
            |failure: Failure| failure.advise(format!("See item {index} of the batch."));
        update.guard(backend, local).await.map_err(name_item)?;
    }
    Ok(())
}

impl Update<'_> {
    async fn guard(&self, backend: &Backend, local: Option<&Local>) -> Result<(), Failure> {
        let members = self.body.as_object().into_iter().flatten();
        let misread = members.filter(|(_, value)| is_no_file_name(value));
        let misread = Vec::from_iter(misread.map(|(key, _)| field_of(key)));
        let appended = self.uploads.iter().filter_map(|key| {
            let field = field_of(key);
            let is_given = |key: &str| self.body.get(key).is_some();
            let makes_room = field == *key || is_given(field) || is_given(&format!("{field}-"));
            (!makes_room).then_some(field)
        });
        let appended = Vec::from_iter(appended);
        if misread.is_empty() && appended.is_empty() {
            return Ok(());
        }
        let reply = backend.send(self.record.clone()).await?;
        let stored: Value = match reply.status.as_u16() {
            404 if self.may_be_new => return Ok(()),
            403 | 404 if misread.is_empty() => return Ok(()),
            200 => reply.json()?,
            _ => {
                let mut failure = reply.failure();
                failure.message += " That was to a read of the record, which shows whether this \
                                    update would delete files. Nothing was done.";
                return Err(failure.advise(AS_TEXT));
            }
        };
        for field in appended {
            // The caller may have no right to read, so a refusal must say nothing of other fields.
            if stored[field].is_string() && self.has_file(backend, &stored[field], local).await? {
                return Err(Failure::new(format!(
                    "The field {} holds one value, so nothing can be added to it. Nothing was done.",
                    quoted(field)
                ))
                .advise("To replace the stored file, leave out the \"+\"."));
            }
        }
        for field in misread {
            if self.has_file(backend, &stored[field], local).await? {
                return Err(Failure::new(format!(
                    "The field {} holds files, and was given something else, for which PocketBase \
                     would delete them. Nothing was done.",
                    quoted(field)
                ))
                .advise("A file is {\"name\", \"base64\", \"type\"}. A string keeps that stored file, and null removes all.")
                .advise(AS_TEXT));
            }
        }
        Ok(())
    }

    /// Whether a field's `stored` value names a file. A JSON field may hold strings too.
    async fn has_file(
        &self,
        backend: &Backend,
        stored: &Value,
        local: Option<&Local>,
    ) -> Result<bool, Failure> {
        let name = stored.get(0).unwrap_or(stored).as_str();
        let (Some(name), [_, _, collection, _, id]) = (
            name.filter(|name| could_be_file_name(name)),
            &self.record.segments()[..],
        ) else {
            return Ok(false);
        };
        let path = [collection, id, name].map(escape).join("/");
        let request = Request::new(Method::HEAD, format!("/api/files/{path}"));
        let reply = download::file(backend, request, local).await?;
        match reply.status.as_u16() {
            429 => Err(reply.failure().advise("Nothing was done.")),
            status => Ok(status != 404),
        }
    }
}

/// A request's values, and the names of its file parts.
fn contents(request: &Request) -> (&Value, Vec<&str>) {
    let (body, files) = request.payload.parts();
    (body, files.iter().map(|it| &*it.field).collect())
}

/// A view rule may look at the headers.
fn lookup(write: &Request, path: &str) -> Request {
    Request {
        headers: write.headers.clone(),
        ..Request::get(path)
    }
}

/// A key without its modifier.
fn field_of(key: &str) -> &str {
    key.trim_matches(['+', '-'])
}

/// Whether PocketBase would skip `value`, or part of it, in a file field. It refuses a stray string,
/// number or boolean by itself, and null, "" and [] are how one asks for no files.
fn is_no_file_name(value: &Value) -> bool {
    let is_skipped = |item: &Value| match item {
        Value::String(text) => text.is_empty() || text.trim_start().starts_with('['),
        Value::Bool(_) | Value::Number(_) => false,
        Value::Null | Value::Array(_) | Value::Object(_) => true,
    };
    match value {
        Value::Array(items) => items.iter().any(is_skipped),
        _ => value.is_object(),
    }
}

/// Other text is not worth a request, and may not fit into a path.
fn could_be_file_name(name: &str) -> bool {
    (2..=255).contains(&name.len()) && !name.starts_with('.') && !name.contains(['/', '\\'])
}
