//! The routes that describe the schema, each in the shape of its own release.

use serde_json::{Map, Value, json};

use super::access::Caller;
use super::collection::{Collection, Column, ColumnType, DELETED_AT, RowAccess};
use super::error::{Answer, ApiError, object_body, ok, text_field};
use super::router::State;
use crate::http::Request;

impl State {
    pub fn discovery(&self, request: &Request, path: &[&str]) -> Answer {
        let has_tables = self.settings.minor_version >= 31;
        let privileged = || self.caller(request)?.require("schema:read");
        let everything = || self.collections.iter().collect::<Vec<_>>();
        match (request.method.as_str(), path) {
            ("GET", ["meta", "schema-version"]) => ok(self.versions()),
            ("GET", ["meta", "contract"]) => {
                privileged()?;
                let mut slugs: Vec<_> = self.collections.iter().map(|each| &each.slug).collect();
                slugs.sort();
                let mut contract = self.versions();
                contract["collections"] = self.collections.iter().map(definition).collect();
                contract["collectionSlugs"] = json!(slugs);
                contract["generatedAt"] = json!(self.now_text());
                ok(contract)
            }
            ("GET", ["docs"]) if has_tables => ok(openapi(&self.described(request)?)),
            ("GET", ["docs"]) => {
                if self.settings.production {
                    privileged()?;
                }
                ok(openapi(&everything()))
            }
            ("GET", ["schema", "tables"]) if has_tables => {
                ok(self.described(request)?.into_iter().map(table).collect())
            }
            ("GET", ["schema", "tables", slug]) if has_tables => {
                let found = (self.described(request)?.into_iter()).find(|each| each.slug == *slug);
                ok(table(found.ok_or_else(|| ApiError::not_found("table"))?))
            }
            ("GET", ["admin", "schema", "status"]) => {
                privileged()?;
                ok(json!({"enabled": true, "canPlan": true, "canApply": false}))
            }
            ("POST", ["admin", "schema", "plan"]) => {
                privileged()?;
                self.plan(request)
            }
            _ => Err(ApiError::not_found("route")),
        }
    }

    fn versions(&self) -> Value {
        let version = format!("0.{}.0", self.settings.minor_version);
        json!({"schemaVersion": "stand-in-1", "runtime": {"version": version, "contract": 1}})
    }

    /// The collections that a backend of 0.31 or later describes to this caller.
    fn described(&self, request: &Request) -> Result<Vec<&Collection>, ApiError> {
        let caller = self.caller(request)?;
        if !caller.scopes.iter().any(|scope| scope.starts_with("data:")) {
            caller.require("schema:read")?;
        }
        let is_key = request
            .bearer()
            .is_some_and(|token| self.keys.contains_key(token));
        let shown = |collection: &&Collection| {
            caller.holds("schema:read")
                || match is_key {
                    true => has_data_scope(&caller, &collection.slug),
                    false => collection.access != RowAccess::AdminOnly,
                }
        };
        Ok(self.collections.iter().filter(shown).collect())
    }

    /// Plans the columns that a whole new definition of a collection adds.
    fn plan(&self, request: &Request) -> Answer {
        let invalid = || ApiError::bad("INVALID_CHANGE", "Give collectionId and collection.");
        let slug = text_field(request, "collectionId").map_err(|_| invalid())?;
        let wanted = object_body(request)?
            .remove("collection")
            .unwrap_or_default();
        let is_plain =
            |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
        let properties = wanted["properties"].as_object();
        let properties = properties
            .filter(|_| slug.chars().all(is_plain))
            .ok_or_else(invalid)?;
        let existing = self.collection(&slug).ok();
        let is_new = |name: &&String| existing.is_none_or(|found| found.column(name).is_none());
        let (changes, statements): (Vec<_>, Vec<_>) = (properties.keys().filter(is_new))
            .map(|name| {
                let change = json!({"kind": "add-column", "collection": slug, "property": name});
                (
                    change,
                    format!("ALTER TABLE \"{slug}\" ADD COLUMN \"{name}\" text"),
                )
            })
            .unzip();
        ok(json!({
            "applicable": true,
            "verdict": "safe",
            "changes": changes,
            "statements": statements,
            "files": [format!("config/collections/{slug}.ts")],
            "message": format!("Update {slug}"),
            "withheldConstraints": [],
            "followUp": [],
        }))
    }
}

fn has_data_scope(caller: &Caller, slug: &str) -> bool {
    let scopes = ["data:read", "data:write", "data:delete"];
    scopes.iter().any(|scope| caller.holds_for(scope, slug))
}

fn title(collection: &Collection) -> String {
    collection.slug[..1].to_uppercase() + &collection.slug[1..]
}

/// A column's type as a collection property, a Postgres type and a JSON Schema type.
fn type_names(column: &Column) -> [&'static str; 3] {
    match column.kind {
        ColumnType::Text => ["string", "text", "string"],
        ColumnType::Integer => ["number", "bigint", "integer"],
        ColumnType::Number => ["number", "numeric", "number"],
        ColumnType::Boolean => ["boolean", "boolean", "boolean"],
        ColumnType::Date => ["date", "timestamptz", "string"],
        ColumnType::TextList => ["array", "array", "array"],
        ColumnType::Json => ["map", "jsonb", "object"],
    }
}

/// An entry of `/api/meta/contract`.
fn definition(collection: &Collection) -> Value {
    let mut properties = Map::new();
    for column in &collection.columns {
        let mut property = json!({"name": column.name, "type": type_names(column)[0]});
        if column.name == "id" {
            property["isId"] = json!("increment");
        } else if column.required || column.unique {
            property["validation"] = json!({"required": column.required, "unique": column.unique});
        }
        if column.kind == ColumnType::TextList {
            property["of"] = json!({"type": "string"});
        }
        properties.insert(column.name.clone(), property);
    }
    let relations = collection.relations().map(|(name, target, key)| {
        json!({"relationName": name, "kind": "belongsTo", "target": target, "localKey": key})
    });
    let mut definition = json!({
        "slug": collection.slug,
        "name": title(collection),
        "table": collection.slug,
        "properties": properties,
        "relations": relations.collect::<Value>(),
    });
    if collection.has_trash() {
        definition["softDelete"] = json!({"field": DELETED_AT});
    }
    definition
}

/// An entry of `/api/schema/tables`.
fn table(collection: &Collection) -> Value {
    let columns = collection.columns.iter().map(|column| {
        let mut described = json!({
            "key": column.name,
            "column": column.name,
            "type": {"kind": type_names(column)[1]},
            "nullable": !column.required && column.name != "id",
        });
        if column.name == "id" {
            described["type"]["kind"] = json!("serial");
            described["primaryKey"] = json!(true);
        } else if column.unique {
            described["unique"] = json!(true);
        }
        if column.kind == ColumnType::TextList {
            described["type"]["of"] = json!({"kind": "text"});
        }
        if let Some((name, _)) = &column.relation {
            described["foreignKeyOf"] = json!(name);
        }
        described
    });
    let relations = collection.relations().map(|(name, target, key)| {
        json!({
            "name": name, "target": target, "cardinality": "one", "kind": "belongsTo",
            "localKey": key, "localField": key, "index": true, "constraint": true,
        })
    });
    let posture = match collection.access {
        RowAccess::AdminOnly => "admin-only",
        _ => "rules",
    };
    let mut table = json!({
        "name": collection.slug,
        "slug": collection.slug,
        "table": collection.slug,
        "schema": "public",
        "kind": "table",
        "columns": columns.collect::<Value>(),
        "primaryKey": ["id"],
        "relations": relations.collect::<Value>(),
        "rls": {"posture": posture, "rules": [], "defaultPolicies": true},
    });
    if collection.has_trash() {
        table["softDelete"] = json!({"field": DELETED_AT});
    }
    table
}

fn json_schema(columns: &[Column]) -> Value {
    let property = |column: &Column| match column.kind {
        ColumnType::TextList => json!({"type": "array", "items": {"type": "string"}}),
        ColumnType::Date => json!({"type": "string", "format": "date-time"}),
        _ => json!({"type": type_names(column)[2]}),
    };
    let properties = columns
        .iter()
        .map(|column| (&column.name, property(column)));
    let required = columns.iter().filter(|column| column.required);
    json!({
        "type": "object",
        "required": required.map(|column| &*column.name).collect::<Value>(),
        "properties": properties.collect::<Value>(),
    })
}

/// `/api/docs`. Its paths are relative to the server URL `/api`.
fn openapi(collections: &[&Collection]) -> Value {
    let (mut paths, mut schemas, mut tags) = (json!({}), json!({}), Vec::new());
    let content = |schema| json!({"content": {"application/json": {"schema": schema}}});
    for collection in collections {
        let (slug, title) = (&collection.slug, title(collection));
        // Rebase names a component after the singular, so it cannot be guessed from the slug.
        let name = title.trim_end_matches('s');
        let reference = |suffix| json!({"$ref": format!("#/components/schemas/{name}{suffix}")});
        schemas[name] = json_schema(&collection.columns);
        schemas[format!("{name}Input")] = json_schema(&collection.columns[1..]);
        let rows = json!({"type": "array", "items": reference("")});
        let page = json!({"type": "object", "properties": {"data": rows}});
        paths[format!("/data/{slug}/count")] = json!({"get": {"tags": [title]}});
        paths[format!("/data/{slug}")] = json!({
            "get": {"tags": [title], "responses": {"200": content(page)}},
            "post": {
                "tags": [title],
                "requestBody": content(reference("Input")),
                "responses": {"201": content(reference(""))},
            },
        });
        paths[format!("/data/{slug}/{{id}}")] =
            json!({"get": {"tags": [title], "responses": {"200": content(reference(""))}}});
        tags.push(json!({"name": title, "description": format!("Rows of {title}")}));
    }
    json!({
        "openapi": "3.0.3",
        "info": {"title": "Rebase API", "version": "1.0.0"},
        "servers": [{"url": "/api"}],
        "paths": paths,
        "components": {"schemas": schemas},
        "tags": tags,
    })
}
