//! Stored files.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::backend::{Backend, Method, Reply, Request, escape, segment};
use crate::results::{Body, Failure, Outcome, Output, Paging, quoted};
use crate::tools::Effect::{Destructive, Read};
use crate::tools::Shape::{Number, String as Text};
use crate::tools::{Action, Arguments, Call, Endpoint, Target, Tool, optional, required};

pub fn tools() -> [Tool; 3] {
    let tool =
        |name, effect, action| Tool::new(name, effect, Target::REBASE, action).source("storage");
    let object = || [required("key", Text), optional("bucket", Text)];
    let delete = Action::Backend(|call, backend| Box::pin(delete(call, backend)));
    let download = Action::Backend(|call, backend| Box::pin(download_url(call, backend)));
    [
        tool("storage_list_objects", Read, Action::request(list))
            .describe("List one folder of stored files.")
            .takes([
                optional("prefix", Text),
                optional("bucket", Text),
                optional("maxResults", Number),
                optional("pageToken", Text),
            ])
            .answer(unwrap_listing),
        tool("storage_delete_object", Destructive, delete)
            .describe("Delete a stored file.")
            .takes(object()),
        tool("storage_get_download_url", Read, download)
            .describe("A file's metadata and a short-lived URL.")
            .takes(object()),
    ]
}

fn list(arguments: &Arguments) -> Result<Request, Failure> {
    let mut request = Endpoint::get("/api/storage/list").request(arguments)?;
    request
        .query
        .retain(|(key, value)| !(key == "maxResults" && value == "0"));
    Ok(request)
}

#[derive(Deserialize)]
struct Wrapped<T> {
    data: T,
}

fn unwrap_listing(_: &Call, reply: Reply) -> Outcome {
    let reply = reply.successful()?;
    let listing = reply.json::<Wrapped<&RawValue>>()?.data.get();
    Ok(Output::new(Body::Json(
        reply.body.slice_ref(listing.as_bytes()),
        Paging::RebaseStorage,
    )))
}

async fn delete(call: &Call, backend: &Backend) -> Outcome {
    let path = format!("/api/storage/file/{}", object_path(&call.arguments)?);
    backend
        .send(Request::new(Method::DELETE, path))
        .await?
        .acknowledged()?;
    let key = quoted(call.arguments.text("key"));
    // The route answers the same whether or not the file existed.
    Ok(Output::message(format!(
        "Deleted object {key} successfully, if it existed."
    )))
}

async fn download_url(call: &Call, backend: &Backend) -> Outcome {
    let answer = |value: Value| Ok(Output::json(&value, Paging::Single));
    let not_found = json!({"url": null, "fileNotFound": true});
    if call.arguments.text("key").is_empty() {
        return answer(not_found);
    }
    let path = object_path(&call.arguments)?;
    let mut url = format!("{}/api/storage/file/{path}", backend.url);
    if path
        .strip_prefix("default/")
        .unwrap_or(&path)
        .starts_with("public/")
    {
        return answer(json!({"url": url}));
    }
    let reply = backend
        .send(Request::get(format!("/api/storage/metadata/{path}")))
        .await?;
    if reply.status == 404 && reply.code().is_some() {
        return answer(not_found);
    }
    let metadata = reply.successful()?.json::<Wrapped<Value>>()?.data;
    if let Some(token) = metadata["token"].as_str() {
        url = format!("{url}?token={}", escape(token));
    }
    answer(json!({"url": url, "metadata": metadata}))
}

/// The escaped path of an object. The server reads a leading `default/` as the bucket, and any
/// other bucket as a folder of that one.
fn object_path(arguments: &Arguments) -> Result<String, Failure> {
    let given = arguments.text("key");
    let (in_key, key) = match given.split_once("://") {
        Some(("local", rest)) => rest
            .split_once('/')
            .map_or((None, rest), |(bucket, key)| (Some(bucket), key)),
        // Such an address has the provider's name for the default bucket.
        Some(("s3" | "gs", rest)) => (None, rest.split_once('/').map_or("", |(_, key)| key)),
        _ => (None, given),
    };
    let is_default = |name: &str| name.eq_ignore_ascii_case("default");
    let buckets = [in_key, arguments.optional_text("bucket")];
    if let Some(other) = buckets.into_iter().flatten().find(|name| !is_default(name)) {
        return Err(Failure::new(format!(
            "Rebase would take the bucket {} for a folder, and reach another file. Nothing was done.",
            quoted(other)
        ))
        .advise("For a file that is listed with no `bucket` argument, give only its fullPath as `key`."));
    }
    let folder = key.split_once('/').map(|(folder, _)| folder);
    let names_bucket = buckets.iter().any(Option::is_some) || folder.is_some_and(is_default);
    let parts = names_bucket
        .then_some("default")
        .into_iter()
        .chain(key.split('/'))
        .map(|part| segment("key", part));
    Ok(parts.collect::<Result<Vec<_>, _>>()?.join("/"))
}
