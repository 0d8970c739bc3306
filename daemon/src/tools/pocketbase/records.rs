//! Reading and writing records.

use crate::results::Paging;
use crate::tools::Effect::{Destructive, Read, Write};
use crate::tools::Shape::{Boolean, Integer, Object, String as Text};
use crate::tools::{Endpoint, Target, Tool, optional, required};

const RECORDS: &str = "/api/collections/{collection}/records";
const RECORD: &str = "/api/collections/{collection}/records/{id}";

pub fn tools() -> [Tool; 5] {
    let tool = |name, effect, endpoint: Endpoint| {
        Tool::new(name, effect, Target::POCKETBASE, endpoint).source("collection \"{collection}\"")
    };
    let collection = || required("collection", Text);
    let id = || required("id", Text);
    let data = || required("data", Object);
    let expand = || optional("expand", Text).about("Relations, comma-separated");
    let fields = || optional("fields", Text).about("Fields to return, comma-separated");
    [
        tool("pb_list_records", Read, Endpoint::get(RECORDS))
            .describe("List a collection's records.")
            .takes([
                collection(),
                optional("filter", Text).about("Like status='live' && title~'sea'"),
                optional("sort", Text).about("Like -created,title"),
                optional("page", Integer),
                optional("perPage", Integer)
                    .about("At most 1000, default 20")
                    .or(20),
                expand(),
                fields(),
                optional("skipTotal", Boolean),
            ])
            .paged(Paging::PocketBase),
        tool("pb_get_record", Read, Endpoint::get(RECORD))
            .describe("Get one record.")
            .takes([collection(), id(), expand(), fields()]),
        tool(
            "pb_create_record",
            Write,
            Endpoint::post(RECORDS).with_body("data"),
        )
        .describe("Create a record.")
        .takes([collection(), data(), expand(), fields()]),
        tool(
            "pb_update_record",
            Write,
            Endpoint::patch(RECORD).with_body("data"),
        )
        .describe("Change the given fields of a record.")
        .takes([collection(), id(), data(), expand(), fields()])
        .of_one_row(),
        tool("pb_delete_record", Destructive, Endpoint::delete(RECORD))
            .describe("Delete a record for good.")
            .takes([collection(), id()])
            .of_one_row(),
    ]
}
