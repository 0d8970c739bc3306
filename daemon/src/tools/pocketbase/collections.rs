//! The schema.

use super::{checked_tool, confirmed, fields_argument, page_arguments, tool};
use crate::backend::{Payload, Request};
use crate::results::{Failure, Paging};
use crate::tools::Effect::{Destructive, Read, Write};
use crate::tools::Shape::{Boolean, Object, Objects, String as Text, StringOrList};
use crate::tools::{Endpoint, Tool, optional, required};

const COLLECTIONS: &str = "/api/collections";
const COLLECTION: &str = "/api/collections/{collection}";

pub fn tools() -> Vec<Tool> {
    let collection = || required("collection", Text);
    let losses = || optional("confirm", StringOrList).about("What may be dropped, comma-separated");
    let irreversible = |name, path| {
        checked_tool(name, Destructive, Endpoint::delete(path), |it| {
            confirmed(it, "collection")
        })
        .takes([
            collection(),
            required("confirm", Text).about("The collection again"),
        ])
    };
    let tools = [
        tool("pb_list_collections", Read, Endpoint::get(COLLECTIONS))
            .describe("List collections. For an overview, pass fields=name,type.")
            .takes([page_arguments(), vec![fields_argument()]].concat())
            .paged(Paging::PocketBase),
        tool("pb_get_collection", Read, Endpoint::get(COLLECTION))
            .describe("A collection's fields, rules and indexes.")
            .takes([collection()]),
        tool(
            "pb_create_collection",
            Write,
            Endpoint::post(COLLECTIONS).with_body("data"),
        )
        .describe("Create a collection.")
        .takes([required("data", Object).about("{name, type, fields, indexes, listRule, ...}")]),
        tool(
            "pb_update_collection",
            Destructive,
            Endpoint::patch(COLLECTION).with_body("data"),
        )
        .describe(
            "Change a collection. data.fields replaces the whole list; keep a field's id to \
                 rename it. A new authRule signs its accounts out.",
        )
        .takes([collection(), required("data", Object), losses()]),
        irreversible("pb_delete_collection", COLLECTION)
            .describe("Delete a collection and its records."),
        irreversible(
            "pb_truncate_collection",
            "/api/collections/{collection}/truncate",
        )
        .describe("Delete all of a collection's records."),
        tool(
            "pb_import_collections",
            Destructive,
            Endpoint::put("/api/collections/import"),
        )
        .describe("Create or change several collections in one transaction.")
        .takes([
            required("collections", Objects),
            optional("deleteMissing", Boolean).about("Drop unlisted collections and fields"),
            losses(),
        ]),
        tool(
            "pb_get_collection_scaffolds",
            Read,
            Endpoint::get("/api/collections/meta/scaffolds"),
        )
        .describe("Blank definitions of each type of collection."),
        tool(
            "pb_list_oauth2_providers",
            Read,
            Endpoint::get("/api/collections/meta/oauth2-providers"),
        )
        .describe("The OAuth2 providers that can be configured."),
        tool(
            "pb_dry_run_view",
            Read,
            Endpoint::post("/api/collections/meta/dry-run-view"),
        )
        .describe("The fields and sample rows that a view's SELECT would give.")
        .takes([required("query", Text)])
        .paged(Paging::Rows("sample")),
    ];
    tools.map(|tool| tool.source("the schema")).into()
}

/// A dry run counts as a read, yet PocketBase runs and keeps a second statement that quotes and
/// comments hide from its own check. So no semicolon is trusted to be part of a string.
pub fn require_one_statement(request: &Request) -> Result<(), Failure> {
    let Payload::Json(serde_json::Value::Object(members)) = &request.payload else {
        return Ok(());
    };
    // Go reads keys in any letter case, so any of these may be the query.
    let mut texts = members.values().filter_map(|value| value.as_str());
    if texts.any(|text| text.trim_end().trim_end_matches(';').contains(';')) {
        return Err(Failure::new(
            "A view's query is one SELECT, with no semicolon before its end. Nothing was done.",
        )
        .advise("In a string, write char(59) for a semicolon."));
    }
    Ok(())
}
