//! Previewing a schema change.

use crate::backend::{Reply, Request};
use crate::results::{Failure, Outcome};
use crate::tools::Dialect::{Documents, Rows};
use crate::tools::{Action, Arguments, Call, Effect, Endpoint, Shape, Target, Tool, required};

pub fn tool() -> Tool {
    Tool::new(
        "rebase_schema_plan",
        Effect::Read,
        Target::REBASE,
        Action::request(request),
    )
    .describe("Show the SQL and risks of a schema change. Applies nothing.")
    .takes([
        required("collectionId", Shape::String).only_in(Documents),
        required("collection", Shape::Object)
            .about("All of it, as it should become")
            .only_in(Documents),
        required("patches", Shape::Objects)
            .about("Each has an op, such as addColumn")
            .only_in(Rows),
    ])
    .source("POST /api/admin/schema/plan")
    .answer(answer)
}

fn request(arguments: &Arguments) -> Result<Request, Failure> {
    let patches = arguments
        .get("patches")
        .and_then(|patches| patches.as_array())
        .map(Vec::len);
    match (
        arguments.get("collectionId"),
        arguments.get("collection"),
        patches,
    ) {
        (Some(_), Some(_), None) | (None, None, Some(1..)) => {
            Endpoint::post("/api/admin/schema/plan").request(arguments)
        }
        _ => Err(Failure::new(
            "Give \"collectionId\" and \"collection\" or, from Rebase 0.31, one or more \"patches\".",
        )),
    }
}

fn answer(call: &Call, reply: Reply) -> Outcome {
    if reply.status == 501 {
        return Err(reply.failure().advise(
            "This backend cannot plan: it needs its schema's source, through collectionsDir \
             (later schemaDir) or liveSchema.repository.",
        ));
    }
    call.pass_on(reply)
}
