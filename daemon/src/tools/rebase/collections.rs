//! Naming and describing collections. Which route can tell depends on the backend's release and on
//! the credential, so several are tried.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::backend::{Backend, Request};
use crate::results::{Failure, Outcome, Output, Paging, quoted};
use crate::tools::{Action, Call, Effect, Shape, Target, Tool, optional, required};

/// `name`, `title` and `description`, then whatever the route knows of the schema.
pub type Collection = Map<String, Value>;

const TABLES: &str = "/api/schema/tables";
const CONTRACT: &str = "/api/meta/contract";
const OPEN_API: &str = "/api/docs";
/// The OpenAPI document can run to megabytes, so it comes last when only names are needed.
pub const FOR_NAMES: &[&str] = &[TABLES, CONTRACT, OPEN_API];
pub const FOR_SCHEMAS: &[&str] = &[TABLES, OPEN_API, CONTRACT];

pub fn tools() -> [Tool; 2] {
    let tool = |name, action| {
        Tool::new(name, Effect::Read, Target::REBASE, action)
            .source("the schema")
            .scope("data:read")
    };
    [
        tool(
            "list_collections",
            Action::Backend(|call, backend| Box::pin(list(call, backend))),
        )
        .describe("Name the collections (tables).")
        .takes([optional("offset", Shape::Number)]),
        tool(
            "describe_collection",
            Action::Backend(|call, backend| Box::pin(describe(call, backend))),
        )
        .describe("One collection's fields and relations.")
        .takes([required("collection", Shape::String).renamed("table")]),
    ]
}

async fn list(call: &Call, backend: &Backend) -> Outcome {
    match discover(backend, FOR_NAMES).await {
        Ok(collections) => listing(call, collections),
        Err(failure) => listing(call, named_by_scopes(backend).await.ok_or(failure)?),
    }
}

async fn describe(call: &Call, backend: &Backend) -> Outcome {
    description(call, discover(backend, FOR_SCHEMAS).await?)
}

pub fn listing(call: &Call, collections: Vec<Collection>) -> Outcome {
    let offset = call.arguments.count("offset")?;
    let summaries = collections.into_iter().skip(offset.unwrap_or(0));
    let summaries =
        summaries.map(|collection| Value::Object(collection.into_iter().take(3).collect()));
    let mut page = json!({"collections": Value::from_iter(summaries)});
    if let Some(offset) = offset {
        page["offset"] = offset.into();
    }
    Ok(Output::json(&page, Paging::Offset("collections")))
}

pub fn description(call: &Call, collections: Vec<Collection>) -> Outcome {
    let name = call.arguments.text("collection");
    let found = collections
        .into_iter()
        .find(|collection| collection["name"] == name);
    let collection = found.ok_or_else(|| {
        Failure::new(format!("There is no collection {}.", quoted(name)))
            .advise("See list_collections.")
    })?;
    Ok(Output::json(&collection.into(), Paging::Single))
}

/// The collections according to the first of `routes` that answers this credential.
pub async fn discover(backend: &Backend, routes: &[&str]) -> Result<Vec<Collection>, Failure> {
    let mut telling: Option<Failure> = None;
    for &route in routes {
        let reply = backend.send(Request::get(route)).await?;
        let failure = match reply.status.as_u16() {
            404 if reply.code() == Some("NO_COLLECTIONS") => return Ok(Vec::new()),
            401 | 403 | 404 => reply.failure(),
            _ => {
                let body = reply.successful()?.body;
                match crate::blocking(move || read(&body).ok_or_else(|| Failure::not_json(&body)))
                    .await
                {
                    Ok(collections) => return Ok(collections),
                    Err(failure) => failure,
                }
            }
        };
        // A refusal says more than a route that this release lacks.
        if telling
            .as_ref()
            .is_none_or(|earlier| earlier.status == Some(404))
        {
            telling = Some(failure);
        }
    }
    let failure = telling.unwrap_or_else(|| Failure::new("No route describes the schema."));
    Err(failure.advise("Reading the schema may need the schema:read scope."))
}

/// A key that may not read the schema still knows the collections that its scopes name.
async fn named_by_scopes(backend: &Backend) -> Option<Vec<Collection>> {
    let scopes: Value = backend
        .fetch(Request::get("/api/auth/scopes"))
        .await
        .ok()?
        .json()
        .ok()?;
    let held = scopes["held"].as_array()?.iter().filter_map(Value::as_str);
    let names = held.filter_map(|scope| scope.strip_prefix("data:read:"));
    let collections: Vec<_> = names
        .map(|name| summary(name, &Value::Null, &Value::Null))
        .collect();
    (!collections.is_empty()).then_some(collections)
}

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(alias = "tables")]
    collections: Option<Vec<Map<String, Value>>>,
    #[serde(borrow)]
    paths: Option<IndexMap<String, HashMap<String, &'a RawValue>>>,
    #[serde(default)]
    components: Value,
    #[serde(default)]
    tags: Vec<Value>,
}

/// Reads a list of tables, a contract or an OpenAPI document.
pub fn read(body: &[u8]) -> Option<Vec<Collection>> {
    if let Ok(tables) = serde_json::from_slice::<Vec<_>>(body) {
        return Some(tables.into_iter().filter_map(from_declaration).collect());
    }
    let mut document: Document = serde_json::from_slice(body).ok()?;
    if let Some(declared) = document.collections.take() {
        return Some(declared.into_iter().filter_map(from_declaration).collect());
    }
    let paths = document.paths.as_ref()?;
    Some(
        paths
            .keys()
            .filter_map(|path| document.collection_at(path))
            .collect(),
    )
}

fn summary(name: &str, title: &Value, description: &Value) -> Collection {
    let title = title.as_str().unwrap_or(name);
    let members = [
        ("name", name.into()),
        ("title", title.into()),
        ("description", description.clone()),
    ];
    members
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}

fn from_declaration(mut declared: Map<String, Value>) -> Option<Collection> {
    let mut take = |key| declared.shift_remove(key).unwrap_or_default();
    let (slug, name, title, description) = (
        take("slug"),
        take("name"),
        take("title"),
        take("description"),
    );
    let title = if title.is_null() { &name } else { &title };
    let mut collection = summary(slug.as_str().or(name.as_str())?, title, &description);
    collection.extend(declared);
    Some(collection)
}

impl Document<'_> {
    fn collection_at(&self, path: &str) -> Option<Collection> {
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase")]
        struct Operation {
            tags: Value,
            request_body: Value,
            responses: Value,
        }
        let slug = path
            .trim_start_matches("/api")
            .strip_prefix("/data/")
            .filter(|s| !s.contains('/'))?;
        let operations = &self.paths.as_ref()?[path];
        let operation =
            |method| serde_json::from_str::<Operation>(operations.get(method)?.get()).ok();
        let (list, create) = (operation("get")?, operation("post").unwrap_or_default());
        let tag = self
            .tags
            .iter()
            .find(|tag| tag["name"] == list.tags[0])
            .unwrap_or(&Value::Null);
        let schema = |holder: &Value| self.follow(&holder["content"]["application/json"]["schema"]);
        let mut row = self.follow(&schema(&list.responses["200"])["properties"]["data"]["items"]);
        if row.is_null() {
            row = schema(&create.responses["201"]);
        }
        let mut collection = summary(slug, &list.tags[0], &tag["description"]);
        collection.insert("row".into(), row);
        collection.insert("create".into(), schema(&create.request_body));
        Some(collection)
    }

    fn follow(&self, schema: &Value) -> Value {
        let pointer = schema["$ref"]
            .as_str()
            .and_then(|target| target.strip_prefix("#/components"));
        pointer
            .and_then(|pointer| self.components.pointer(pointer))
            .unwrap_or(schema)
            .clone()
    }
}
