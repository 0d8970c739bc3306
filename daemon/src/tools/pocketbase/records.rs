//! Records, and the files in them.

use super::{fields_argument as fields, page_arguments, stored_files, tool};
use crate::backend::Request;
use crate::results::Paging;
use crate::tools::Effect::{Destructive, Read, Write};
use crate::tools::Shape::{Boolean, Object, Objects, String as Text};
use crate::tools::{Endpoint, Tool, optional, required};

const RECORDS: &str = "/api/collections/{collection}/records";
const RECORD: &str = "/api/collections/{collection}/records/{id}";

pub fn tools() -> [Tool; 6] {
    let in_collection =
        |name, effect, endpoint| tool(name, effect, endpoint).source("collection \"{collection}\"");
    let collection = || required("collection", Text);
    let id = || required("id", Text);
    let data = || required("data", Object).about("A file is {name, base64, type}");
    let expand = || optional("expand", Text).about("Relations, comma-separated");
    let rest_of_list = vec![expand(), fields(), optional("skipTotal", Boolean)];
    [
        in_collection("pb_list_records", Read, Endpoint::get(RECORDS))
            .describe("List a collection's records.")
            .takes([vec![collection()], page_arguments(), rest_of_list].concat())
            .paged(Paging::PocketBase),
        in_collection("pb_get_record", Read, Endpoint::get(RECORD))
            .describe("Get one record.")
            .takes([collection(), id(), expand(), fields()]),
        in_collection(
            "pb_create_record",
            Write,
            Endpoint::post(RECORDS).with_body("data"),
        )
        .describe("Create a record.")
        .takes([collection(), data(), expand(), fields()])
        .answer(stored_files::of_record),
        in_collection(
            "pb_update_record",
            Write,
            Endpoint::patch(RECORD).with_body("data"),
        )
        .describe("Change the given fields of a record. \"field+\" appends, \"field-\" removes.")
        .takes([collection(), id(), data(), expand(), fields()])
        .answer(stored_files::of_record)
        .of_one_row(),
        in_collection("pb_delete_record", Destructive, Endpoint::delete(RECORD))
            .describe("Delete a record for good.")
            .takes([collection(), id()])
            .of_one_row(),
        // Any item may be a deletion.
        tool("pb_run_batch", Destructive, Endpoint::post("/api/batch"))
            .describe("Write several records in one transaction, if the settings enable batches.")
            .takes([required("requests", Objects).about(
                "Each {method, url, body}: POST or PUT (upsert) /api/collections/C/records, \
                 PATCH or DELETE /api/collections/C/records/ID",
            )])
            .source("a batch")
            .answer(stored_files::of_batch),
    ]
}

/// The id in a route of records, which is empty for the route of a whole collection.
pub fn id_in(request: &Request) -> Option<String> {
    let segments = request.segments();
    match Vec::from_iter(segments.iter().map(AsRef::as_ref))[..] {
        ["api", "collections", _, "records"] => Some(String::new()),
        ["api", "collections", _, "records", id] if !id.is_empty() => Some(id.into()),
        _ => None,
    }
}

pub fn download_file() -> Tool {
    let endpoint = Endpoint::get("/api/files/{collection}/{recordId}/{filename}");
    tool("pb_download_file", Read, endpoint)
        .describe("Download a record's file, up to 10 MiB.")
        .takes([
            required("collection", Text),
            required("recordId", Text),
            required("filename", Text).about("As the record stores it"),
            optional("thumb", Text).about("Like 100x100"),
        ])
        .source("collection \"{collection}\"")
        .answer(|call, reply| reply.into_file(call.arguments.text("filename")))
}
