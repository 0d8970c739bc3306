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

/// The escaped path of an object, built the way Rebase's client builds it.
fn object_path(arguments: &Arguments) -> Result<String, Failure> {
    let given = arguments.text("key");
    let local = given.strip_prefix("local://");
    let in_cloud = given.strip_prefix("s3://").or(given.strip_prefix("gs://"));
    let key = local
        .or(in_cloud.map(|rest| rest.split_once('/').map_or("", |(_, key)| key)))
        .unwrap_or(given);
    let folder = key.split_once('/').map(|(folder, _)| folder);
    let prefix = match arguments.optional_text("bucket") {
        Some(bucket) => (folder != Some(bucket)).then_some(bucket),
        // The server strips one leading `default/`, which here is a real folder.
        None => folder
            .filter(|f| local.is_none() && f.eq_ignore_ascii_case("default"))
            .map(|_| "default"),
    };
    let parts = prefix
        .into_iter()
        .chain(key.split('/'))
        .map(|part| segment("key", part));
    Ok(parts.collect::<Result<Vec<_>, _>>()?.join("/"))
}
