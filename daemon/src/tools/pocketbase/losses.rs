//! Refuses a change of schema that would drop data, unless `confirm` names exactly what goes.
//!
//! PocketBase knows a column by its field's id, and drops each one whose id the new list lacks.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use crate::backend::{Backend, Payload, Request};
use crate::results::{Failure, bare, quoted};
use crate::tools::{Call, plain_text};

const SHAPE: &str = "id,name,type,system,fields";

#[derive(Deserialize)]
struct Collection {
    id: String,
    name: String,
    #[serde(rename = "type")]
    kind: String,
    system: bool,
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct Field {
    id: String,
    name: String,
    #[serde(rename = "type")]
    kind: String,
    system: bool,
    #[serde(default, rename = "maxSelect")]
    max_select: f64,
}

pub async fn guard_update(
    call: &Call,
    backend: &Backend,
    request: &mut Request,
) -> Result<(), Failure> {
    let Payload::Json(change) = &mut request.payload else {
        return Ok(());
    };
    check_spelling(change)?;
    if change.get("fields").is_none() {
        return Ok(());
    }
    let reply = backend
        .fetch(Request::get(&request.path).query("fields", SHAPE))
        .await?;
    let lost = reply.json::<Collection>()?.lost_columns(change, true)?;
    require_confirmation(call, lost.into_iter().collect())
}

pub async fn guard_import(
    call: &Call,
    backend: &Backend,
    request: &mut Request,
) -> Result<(), Failure> {
    let Payload::Json(import) = &mut request.payload else {
        return Ok(());
    };
    check_spelling(import)?;
    let deletes_missing = import["deleteMissing"] == true;
    let stored = all_collections(backend).await?;
    let by_id: HashMap<_, _> = stored.iter().map(|it| (it.id.as_str(), it)).collect();
    let by_name: HashMap<_, _> = stored
        .iter()
        .map(|it| (it.name.to_lowercase(), it))
        .collect();
    let (mut lost, mut kept) = (BTreeSet::new(), HashSet::new());
    let changes = import.get_mut("collections").and_then(Value::as_array_mut);
    for change in changes.into_iter().flatten() {
        check_spelling(change)?;
        let existing = match plain_text(&change["id"]).as_str() {
            "" => {
                let name = plain_text(&change["name"]);
                by_id
                    .get(name.as_str())
                    .or(by_name.get(&name.to_lowercase()))
            }
            id => by_id.get(id),
        };
        if let Some(existing) = existing {
            // An empty id would find the collection by name, and then replace it with a new one.
            change["id"] = existing.id.clone().into();
            kept.insert(&existing.id);
            let columns = existing.lost_columns(change, deletes_missing)?;
            lost.extend(
                columns
                    .iter()
                    .map(|column| format!("{}.{column}", existing.name)),
            );
        }
    }
    let missing = stored
        .iter()
        .filter(|it| deletes_missing && !it.system && !kept.contains(&it.id));
    lost.extend(missing.map(|collection| collection.name.clone()));
    require_confirmation(call, lost)
}

async fn all_collections(backend: &Backend) -> Result<Vec<Collection>, Failure> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page {
        items: Vec<Collection>,
        total_pages: u16,
    }
    let mut collections = Vec::new();
    for number in 1..=u16::MAX {
        let request = Request::get("/api/collections")
            .query("fields", SHAPE)
            .query("sort", "id");
        let page: Page = backend
            .fetch(request.query("perPage", 500).query("page", number))
            .await?
            .json()?;
        collections.extend(page.items);
        if number >= page.total_pages {
            break;
        }
    }
    Ok(collections)
}

impl Collection {
    /// The columns that `change` drops, or cuts from many values to one.
    ///
    /// A field that is given by name and type alone gets the stored one's id. PocketBase would make
    /// one up, and drop the column unless the two happened to agree.
    fn lost_columns(
        &self,
        change: &mut Value,
        drops_unlisted: bool,
    ) -> Result<Vec<String>, Failure> {
        let given = change.get_mut("fields").and_then(Value::as_array_mut);
        let given = given.map(Vec::as_mut_slice).unwrap_or_default();
        given.iter().try_for_each(check_spelling)?;
        if self.kind == "view" {
            return Ok(Vec::new());
        }
        let mut lost = Vec::new();
        for field in &self.fields {
            let is_unnamed_twin = |it: &Value| {
                plain_text(&it["id"]).is_empty()
                    && it["name"] == field.name
                    && it["type"] == field.kind
            };
            let by_id = given.iter().rposition(|it| it["id"] == field.id);
            let Some(index) = by_id.or_else(|| given.iter().rposition(is_unnamed_twin)) else {
                lost.extend((drops_unlisted && !field.system).then(|| field.name.clone()));
                continue;
            };
            given[index]["id"] = field.id.clone().into();
            // Of several entries for one field, PocketBase takes the last.
            let is_single = |it: &Value| it["maxSelect"].as_f64().unwrap_or(0.0) <= 1.0;
            let mut entries = given
                .iter()
                .filter(|it| it["id"] == field.id || is_unnamed_twin(it));
            if field.max_select > 1.0 && entries.any(is_single) {
                lost.push(field.name.clone());
            }
        }
        Ok(lost)
    }
}

/// Go matches keys in any letter case, so `Fields` would be obeyed without having been judged.
fn check_spelling(object: &Value) -> Result<(), Failure> {
    const JUDGED: [&str; 7] = [
        "id",
        "name",
        "type",
        "fields",
        "maxSelect",
        "collections",
        "deleteMissing",
    ];
    for key in object
        .as_object()
        .into_iter()
        .flat_map(|members| members.keys())
    {
        let folded = key.to_uppercase();
        if let Some(proper) = JUDGED
            .iter()
            .find(|it| *it != key && it.eq_ignore_ascii_case(&folded))
        {
            return Err(Failure::new(format!(
                "Spell the key {} as \"{proper}\". Nothing was done.",
                quoted(key)
            )));
        }
    }
    Ok(())
}

fn require_confirmation(call: &Call, lost: BTreeSet<String>) -> Result<(), Failure> {
    let listed = call
        .arguments
        .text("confirm")
        .split(',')
        .chain(call.arguments.texts("confirm"));
    let confirmed: BTreeSet<_> = listed
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .collect();
    if lost.is_empty() || lost.iter().eq(confirmed) {
        return Ok(());
    }
    let names = Vec::from_iter(lost.iter().map(|name| bare(name))).join(", ");
    Err(Failure::new(format!("This change would drop the data in: {names}. Nothing was done."))
        .advise(
            "To keep a column, list its field with the id, type and maxSelect that \
             pb_get_collection shows. To keep a collection, list it with its id.",
        )
        .advise("If the loss is meant, repeat the call with \"confirm\" listing exactly those names, comma-separated."))
}
