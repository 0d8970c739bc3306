//! `/api/storage`, with one source and the one bucket `default`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::error::{Answer, ApiError, bounded, ok};
use super::random_text;
use super::router::State;
use crate::http::{Request, Response};

const CONTENT_TYPE: &str = "application/octet-stream";

impl State {
    pub fn storage(&mut self, request: &Request, path: &[&str]) -> Answer {
        if request.parameter("storageId").is_some() {
            return Err(ApiError::bad("UNKNOWN_STORAGE_SOURCE", "No such source."));
        }
        let require = |scope| self.caller(request)?.require_for(scope, "(default)");
        match (request.method.as_str(), path) {
            ("GET", ["list"]) => {
                require("storage:read")?;
                self.list_objects(request)
            }
            ("GET", ["metadata", path @ ..]) => {
                require("storage:read")?;
                self.metadata(&key(path)?)
            }
            ("GET", ["file", path @ ..]) => self.download(request, &key(path)?),
            // Like Rebase, this does not check that the object existed.
            ("DELETE", ["file", path @ ..]) => {
                require("storage:delete")?;
                self.objects.remove(&key(path)?);
                ok(json!({"message": "File deleted"}))
            }
            _ => Err(ApiError::not_found("route")),
        }
    }

    fn object(&self, key: &str) -> Result<&Vec<u8>, ApiError> {
        (self.objects.get(key)).ok_or_else(|| ApiError::not_found("file"))
    }

    fn list_objects(&self, request: &Request) -> Answer {
        let number = |name, least| {
            let range = least..=usize::MAX / 2;
            bounded(request.parameter(name), range, "INVALID_LIST_OPTIONS")
        };
        let size = number("maxResults", 1)?.unwrap_or(1000);
        let start = number("pageToken", 0)?.unwrap_or(0);
        let folder = match request.parameter("prefix").unwrap_or("").trim_matches('/') {
            "" => String::new(),
            folder => format!("{folder}/"),
        };
        let (mut items, mut folders) = (Vec::new(), BTreeSet::new());
        for (key, bytes) in &self.objects {
            match key.strip_prefix(&folder).map(|rest| rest.split_once('/')) {
                Some(Some((child, _))) => drop(folders.insert(format!("{folder}{child}"))),
                Some(None) => items.push(file_entry(key, bytes)),
                None => {}
            }
        }
        let mut page = json!({
            "items": items.iter().skip(start).take(size).collect::<Vec<_>>(),
            "prefixes": folders.iter().map(|path| entry(path)).collect::<Vec<_>>(),
        });
        if start + size < items.len() {
            page["nextPageToken"] = json!((start + size).to_string());
        }
        ok(json!({"data": page}))
    }

    fn metadata(&mut self, key: &str) -> Answer {
        let mut data = file_entry(key, self.object(key)?);
        data["customMetadata"] = json!({});
        if key.starts_with("public/") {
            data["public"] = json!(true);
        } else {
            let token = format!("dl-{}", random_text());
            self.download_tokens.insert(token.clone(), key.into());
            data["token"] = json!(token);
            data["tokenExpiresIn"] = json!(300);
        }
        ok(json!({"data": data}))
    }

    fn download(&self, request: &Request, key: &str) -> Answer {
        let opens = (request.parameter("token")).and_then(|token| self.download_tokens.get(token));
        if !key.starts_with("public/") && opens.is_none_or(|opened| opened != key) {
            return Err(ApiError::unauthorized("UNAUTHORIZED"));
        }
        Ok(Response::bytes(200, CONTENT_TYPE, &**self.object(key)?))
    }
}

/// One leading `default/` names the bucket. Any other first segment is a folder.
fn key(path: &[&str]) -> Result<String, ApiError> {
    let key = match path {
        [bucket, rest @ ..] if !rest.is_empty() && bucket.eq_ignore_ascii_case("default") => rest,
        _ => path,
    }
    .join("/");
    if key.contains('\0') || key.split('/').any(|segment| segment == "..") {
        return Err(ApiError::bad("BAD_REQUEST", "That is not a storage key."));
    }
    Ok(key)
}

fn entry(path: &str) -> Value {
    json!({"bucket": "default", "fullPath": path, "name": path.rsplit('/').next()})
}

fn file_entry(key: &str, bytes: &[u8]) -> Value {
    let mut entry = entry(key);
    entry["size"] = json!(bytes.len());
    entry["contentType"] = json!(CONTENT_TYPE);
    entry
}
