//! The eight tools on Rebase: the daemon's own declarations, in the remote endpoint's vocabulary.

use serde_json::json;

use crate::{
    backend::{Payload, Reply},
    results::{Failure, Outcome, Output, Paging},
    tools::{
        Action, Call, Shape, Tool, group, optional,
        rebase::{collections, documents},
    },
};

pub fn tools() -> Vec<Tool> {
    let shared = collections::tools().into_iter().chain(documents::tools());
    group("documents", shared.map(adapt))
}

fn adapt(mut tool: Tool) -> Tool {
    match &*tool.name {
        "describe_collection" => tool.describe(
            "One collection's JSON Schemas: `row` as it is read, and `create` as it is written. \
             Call this before writing to a collection.",
        ),
        "list_documents" => {
            tool.name = "query_collection".into();
            // It would load rows of collections that the grant may not reach.
            tool.arguments.retain(|it| it.name != "include");
            tool
        }
        "create_document" => with_chosen_id(tool),
        "delete_document" => tool.answer(deleted),
        _ => tool,
    }
}

fn with_chosen_id(mut tool: Tool) -> Tool {
    tool.arguments
        .push(optional("id", Shape::String).about("Usually left to the backend"));
    if let Action::Request(build) = tool.action {
        tool.action = Action::Request(Box::new(move |arguments| {
            let mut request = build(arguments)?;
            if let (Some(id), Payload::Json(row)) = (arguments.get("id"), &mut request.payload) {
                if row
                    .get("id")
                    .is_some_and(|it| crate::tools::plain_text(it) != arguments.text("id"))
                {
                    return Err(Failure::new("\"id\" differs from the id in \"data\"."));
                }
                row["id"] = row.get("id").unwrap_or(id).clone();
            }
            Ok(request)
        }));
    }
    tool
}

fn deleted(call: &Call, reply: Reply) -> Outcome {
    reply.acknowledged()?;
    let result = json!({"deleted": true, "id": call.arguments.text("id")});
    Ok(Output::json(&result, Paging::Single))
}
