//! Listing and describing the Rebase collections that a grant reaches.

use serde_json::{Map, Value, json};

use super::bearer::Bearer;
use crate::{
    gateway::scopes::READ,
    results::Outcome,
    tools::{
        Call,
        rebase::collections::{self, Collection, FOR_NAMES, FOR_SCHEMAS},
    },
};

pub const TOOLS: [&str; 2] = ["list_collections", "describe_collection"];

/// `fallback` is the operator's schema file, for a backend that shows this person no schema.
pub async fn answer(call: &Call, bearer: &Bearer, fallback: Option<&Vec<Collection>>) -> Outcome {
    let is_listing = call.tool.name == TOOLS[0];
    let routes = if is_listing { FOR_NAMES } else { FOR_SCHEMAS };
    let mut found = match (
        collections::discover(&bearer.backend, routes).await,
        fallback,
    ) {
        (Err(failure), Some(saved)) if matches!(failure.status, Some(401 | 403 | 404)) => {
            saved.clone()
        }
        (discovered, _) => discovered?,
    };
    let may_read = |name: &Value| {
        bearer
            .scopes
            .covers(&format!("{READ}:{}", name.as_str().unwrap_or_default()))
    };
    found.retain(|it| may_read(&it["name"]));
    if is_listing {
        return collections::listing(call, found);
    }
    found.retain(|it| it["name"] == call.arguments.text("collection"));
    collections::description(call, found.into_iter().map(with_json_schemas).collect())
}

/// Newer backends describe a table by its columns, beside rules that are not an assistant's business.
fn with_json_schemas(table: Collection) -> Collection {
    let Some(columns) = table.get("columns").and_then(Value::as_array) else {
        return table;
    };
    let relations = table.get("relations").and_then(Value::as_array);
    let (mut row, mut create, mut required) = (Map::new(), Map::new(), Vec::new());
    for column in columns {
        let Some(key) = column["key"].as_str() else {
            continue;
        };
        let mut schema = column_schema(column);
        let relation = relations
            .into_iter()
            .flatten()
            .find(|it| it["name"] == column["foreignKeyOf"]);
        if let Some(relation) = relation {
            schema["x-references"] = relation["target"].clone();
        }
        let has = |name| column.get(name).is_some_and(|it| *it != false);
        if !has("readOnly") && !has("generated") && !has("stamp") {
            create.insert(key.into(), schema.clone());
            let is_serial = column["type"]["kind"]
                .as_str()
                .is_some_and(|it| it.ends_with("serial"));
            if column["nullable"] == false && column.get("default").is_none() && !is_serial {
                required.push(key);
            }
        }
        row.insert(key.into(), schema);
    }
    let mut described: Collection = table
        .iter()
        .take(3)
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    described.insert("row".into(), json!({"type": "object", "properties": row}));
    described.insert(
        "create".into(),
        json!({"type": "object", "properties": create, "required": required}),
    );
    if let Some(field) = table.get("softDelete").and_then(|it| it.get("field")) {
        described.insert("softDeleteField".into(), field.clone());
    }
    described
}

fn column_schema(column: &Value) -> Value {
    let mut schema = type_schema(&column["type"]);
    for (ours, theirs) in [("enum", "oneOf"), ("description", "description")] {
        if let Some(value) = column.get(theirs) {
            schema[ours] = value.clone();
        }
    }
    if column["nullable"] == true {
        schema["nullable"] = true.into();
    }
    schema
}

fn type_schema(column_type: &Value) -> Value {
    match column_type["kind"].as_str().unwrap_or_default() {
        "text" | "varchar" | "char" | "time" | "bytea" => json!({"type": "string"}),
        "uuid" => json!({"type": "string", "format": "uuid"}),
        "timestamptz" => json!({"type": "string", "format": "date-time"}),
        "date" => json!({"type": "string", "format": "date"}),
        "enum" => json!({"type": "string", "enum": column_type["values"]}),
        "smallint" | "integer" | "bigint" | "smallserial" | "serial" | "bigserial" => {
            json!({"type": "integer"})
        }
        "real" | "doublePrecision" | "numeric" => json!({"type": "number"}),
        "boolean" => json!({"type": "boolean"}),
        "vector" => json!({"type": "array", "items": {"type": "number"}}),
        "array" => json!({"type": "array", "items": type_schema(&column_type["of"])}),
        _ => json!({}),
    }
}
