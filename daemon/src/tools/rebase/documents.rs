//! Reading and writing the rows of a collection.

use std::collections::BTreeSet;

use memchr::memmem;
use serde_json::{Map, Value};

use super::{filter, row_id};
use crate::backend::{Backend, Method, Reply, Request, segment};
use crate::results::{Failure, Outcome, Output, Paging, bare, marker, quoted};
use crate::tools::Effect::{Destructive, Read, Write};
use crate::tools::Shape::{Boolean, Choice, Number, Object, String as Text, StringOrList, Strings};
use crate::tools::{
    Action, Argument, Arguments, Call, Effect, Target, Tool, optional, plain_text, required,
};

/// A longer query is posted instead, as Rebase's own client does.
const LONGEST_URL: usize = 6144;
/// In an id's place these words are routes.
const ROUTE_WORDS: [&str; 3] = ["count", "aggregate", "bulk"];

pub fn tools() -> [Tool; 6] {
    let id = || required("id", Text);
    let data = || required("data", Object);
    let binary = || optional("includeBinary", Boolean);
    let conditions = |about| {
        let deleted = optional("deleted", Choice(&["include", "only"]));
        [
            optional("where", Object).about(about),
            optional("searchString", Text),
            deleted,
        ]
    };
    let window = [
        optional("limit", Number).about("1-1000, default 50"),
        optional("offset", Number),
        optional("orderBy", StringOrList).about("field or field:desc"),
    ];
    let filters = conditions(
        r#"Like {"age":[">=",18]}. Operators: == != < <= > >= in not-in like ilike not-like not-ilike array-contains array-contains-any is-null is-not-null"#,
    );
    let projection = [
        optional("fields", Strings),
        optional("include", Strings).about("Relations"),
        binary(),
    ];
    let list = Action::Backend(|call, backend| Box::pin(list(call, backend)));
    let count = Action::Backend(|call, backend| Box::pin(count(call, backend)));
    let create =
        Action::request(|arguments| Ok(with_data(Request::post(path(arguments)?), arguments)));
    let update =
        Action::request(|arguments| Ok(with_data(row(Method::PATCH, arguments)?, arguments)));
    [
        tool(
            "list_documents",
            Read,
            list,
            [&window[..], &filters, &projection].concat(),
        )
        .renamed("query_table")
        .describe("List rows. `deleted` reads the trash.")
        .paged(Paging::RebaseRows),
        tool(
            "count_documents",
            Read,
            count,
            conditions("As when listing"),
        )
        .describe("Count the matching rows."),
        tool(
            "get_document",
            Read,
            Action::request(|a| row(Method::GET, a)),
            [id(), binary()],
        )
        .renamed("get_row")
        .describe("Get one row.")
        .answer(pass_on_row),
        tool("create_document", Write, create, [data()])
            .renamed("create_row")
            .describe("Create a row. Describe its collection first.")
            .scope("data:write"),
        tool("update_document", Destructive, update, [id(), data()])
            .renamed("update_row")
            .describe("Change the given fields of a row.")
            .scope("data:write")
            .of_one_row(),
        tool(
            "delete_document",
            Destructive,
            Action::request(|a| row(Method::DELETE, a)),
            [id()],
        )
        .renamed("delete_row")
        .describe("Delete a row: for good, unless its collection has a soft-delete field.")
        .scope("data:delete")
        .answer(deleted)
        .of_one_row(),
    ]
}

fn tool(
    name: &'static str,
    effect: Effect,
    action: Action,
    more: impl Into<Vec<Argument>>,
) -> Tool {
    Tool::new(name, effect, Target::REBASE, action)
        .takes(
            [
                vec![required("collection", Text).renamed("table")],
                more.into(),
            ]
            .concat(),
        )
        .source("collection \"{collection}\"")
        .scope("data:read")
}

/// The route of a collection, or of a nested one such as `authors/4/posts`.
fn path(arguments: &Arguments) -> Result<String, Failure> {
    let collection = arguments.text("collection");
    let parts: Vec<_> = collection.split('/').collect();
    let is_route = |part: &&str| ROUTE_WORDS.contains(part) || ["query", "history"].contains(part);
    if parts.len() % 2 == 0 || parts[1..].iter().any(is_route) || collection == "_batch" {
        return Err(Failure::new(format!(
            "{} is not the name of a collection.",
            quoted(collection)
        ))
        .advise("Give a slug such as posts, or a nested one such as authors/4/posts."));
    }
    let parts: Result<Vec<_>, _> = parts
        .iter()
        .map(|part| segment("collection", part))
        .collect();
    Ok(format!("/api/data/{}", parts?.join("/")))
}

fn row(method: Method, arguments: &Arguments) -> Result<Request, Failure> {
    let id = arguments.text("id");
    if ROUTE_WORDS.contains(&id) {
        return Err(
            Failure::new(format!("The id \"{id}\" would reach another route."))
                .advise("List the rows with a `where` on their key instead."),
        );
    }
    // The server decodes a nested path before it splits it, so no escape keeps a slash in the id.
    if id.contains('/') && arguments.text("collection").contains('/') {
        return Err(Failure::new(format!(
            "In a nested collection, the id {} would reach another row.",
            quoted(id)
        ))
        .advise("Name the row's own collection instead."));
    }
    Ok(Request::new(
        method,
        format!("{}/{}", path(arguments)?, segment("id", id)?),
    ))
}

fn with_data(request: Request, arguments: &Arguments) -> Request {
    request.json(arguments.get("data").cloned().unwrap_or_default())
}

async fn list(call: &Call, backend: &Backend) -> Outcome {
    let path = path(&call.arguments)?;
    let twin = format!("{path}/query");
    pass_on_rows(call, query(call, backend, path, twin).await?)
}

async fn count(call: &Call, backend: &Backend) -> Outcome {
    let path = format!("{}/count", path(&call.arguments)?);
    call.pass_on(query(call, backend, path.clone(), path).await?)
}

async fn query(
    call: &Call,
    backend: &Backend,
    path: String,
    twin: String,
) -> Result<Reply, Failure> {
    let request = Request {
        query: query_pairs(&call.arguments)?,
        ..Request::get(path)
    };
    if request
        .url(&backend.url)
        .is_ok_and(|url| url.as_str().len() <= LONGEST_URL)
    {
        return backend.send(request).await;
    }
    let mut body = Map::new();
    for (key, value) in &request.query {
        match body.get_mut(key) {
            Some(Value::Array(values)) => values.push(value.as_str().into()),
            Some(first) => *first = vec![first.take(), value.as_str().into()].into(),
            None => drop(body.insert(key.clone(), value.as_str().into())),
        }
    }
    let reply = backend.send(Request::post(twin).json(body.into())).await?;
    // Backends before 0.24 have no such route.
    if matches!(reply.status.as_u16(), 404 | 405) {
        backend.send(request).await
    } else {
        Ok(reply)
    }
}

fn query_pairs(arguments: &Arguments) -> Result<Vec<(String, String)>, Failure> {
    let plain = |name| arguments.get(name).map(plain_text);
    let joined = |names: Vec<&str>| (!names.is_empty()).then(|| names.join(","));
    let options = [
        ("deleted", plain("deleted")),
        ("limit", plain("limit")),
        ("offset", plain("offset")),
        (
            "orderBy",
            arguments
                .get("orderBy")
                .map(filter::order)
                .transpose()?
                .flatten(),
        ),
        ("searchString", plain("searchString")),
        ("include", joined(leaves(arguments.texts("include")))),
        ("fields", joined(arguments.texts("fields"))),
    ];
    let given = options
        .into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?)));
    let conditions = arguments
        .get("where")
        .and_then(Value::as_object)
        .map(filter::conditions);
    Ok(given
        .chain(conditions.transpose()?.into_iter().flatten())
        .collect())
}

/// Drops `a` where `a.b` is given too, since that includes it.
fn leaves(mut relations: Vec<&str>) -> Vec<&str> {
    let sorted = BTreeSet::from_iter(relations.clone());
    relations.retain(|relation| {
        let prefix = format!("{relation}.");
        let next = sorted.range(prefix.as_str()..).next();
        !next.is_some_and(|other| other.starts_with(&prefix))
    });
    relations
}

fn pass_on_row(call: &Call, reply: Reply) -> Outcome {
    row_id::check(call.arguments.text("id"), &reply)?;
    pass_on_rows(call, reply)
}

/// Passes rows on, less the files embedded in them unless those were asked for.
fn pass_on_rows(call: &Call, reply: Reply) -> Outcome {
    let reply = reply.successful()?;
    if call.arguments.flag("includeBinary") || memmem::find(&reply.body, b";base64,").is_none() {
        return call.pass_on(reply);
    }
    // What is too large to take apart is still cut to the cap.
    let Ok(mut rows) = reply.json() else {
        return call.pass_on(reply);
    };
    let wanted = BTreeSet::from_iter(call.arguments.texts("fields"));
    let omitted = omit_binary(&mut rows, &wanted);
    let output = Output::json(&rows, call.tool.paging);
    Ok(if omitted {
        output.advise("Pass includeBinary to get the omitted binary values.")
    } else {
        output
    })
}

fn omit_binary(value: &mut Value, wanted: &BTreeSet<&str>) -> bool {
    let mut omitted = false;
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| omitted |= omit_binary(item, wanted)),
        Value::Object(members) => {
            for (_, member) in members
                .iter_mut()
                .filter(|(key, _)| !wanted.contains(key.as_str()))
            {
                omitted |= omit_binary(member, wanted);
            }
        }
        Value::String(text) => {
            let parts = text
                .strip_prefix("data:")
                .and_then(|rest| rest.split_once(";base64,"));
            if let Some((_, data)) =
                parts.filter(|(kind, _)| kind.contains('/') && !kind.contains(' '))
            {
                (*value, omitted) = (marker("binary", data.len() * 3 / 4), true);
            }
        }
        _ => {}
    }
    omitted
}

fn deleted(call: &Call, reply: Reply) -> Outcome {
    reply.acknowledged()?;
    let noun = call.name().trim_start_matches("delete_");
    let [id, collection] = ["id", "collection"].map(|name| bare(call.arguments.text(name)));
    Ok(Output::message(format!(
        "Deleted {noun} {id} from {collection}"
    )))
}
