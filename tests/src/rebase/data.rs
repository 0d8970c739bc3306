//! `/api/data`: the routes, and those that read.

use serde_json::{Value, json};

use super::access::Caller;
use super::collection::Collection;
use super::error::{Answer, ApiError, ok};
use super::query::Query;
use super::router::State;
use crate::http::{Request, Response};

impl State {
    pub fn data(&mut self, request: &Request, path: &[&str]) -> Answer {
        let caller = self.caller(request)?;
        let Some((slug, rest)) = path.split_first() else {
            return Err(ApiError::not_found("route"));
        };
        self.collection(slug)?;
        let require = |scope| caller.require_for(scope, slug);
        let has_post_twins = self.settings.minor_version >= 25;
        match (request.method.as_str(), rest) {
            ("POST", ["query" | "count"]) if !has_post_twins => Err(ApiError::not_found("route")),
            ("GET", []) | ("POST", ["query"]) => {
                require("data:read")?;
                self.list(&caller, slug, &Query::of(request)?)
            }
            ("GET" | "POST", ["count"]) => {
                require("data:read")?;
                let rows = matching(self.collection(slug)?, &caller, &Query::of(request)?)?;
                ok(json!({"count": rows.len()}))
            }
            ("GET", [id]) => {
                require("data:read")?;
                let (collection, query) = (self.collection(slug)?, Query::of(request)?);
                let row = &collection.rows[self.find(&caller, slug, id, query.trash()?)?];
                ok(self.present(&caller, collection, &query, &[row])?.remove(0))
            }
            ("POST", []) => {
                require("data:write")?;
                let row = self.insert(&caller, slug, request.json())?;
                Ok(Response::json(201, row))
            }
            ("PATCH", [id]) => {
                require("data:write")?;
                ok(self.update(&caller, slug, id, request.json())?)
            }
            ("DELETE", [id]) => {
                require("data:delete")?;
                self.delete(&caller, slug, id, request.parameter("hard"))?;
                Ok(Response::empty(204))
            }
            _ => Err(ApiError::not_found("route")),
        }
    }

    /// The position of a row. One that is hidden from the caller is as missing as one that is absent.
    pub fn find(
        &self,
        caller: &Caller,
        slug: &str,
        id: &str,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<usize, ApiError> {
        let collection = self.collection(slug)?;
        // Like the releases that read a key only as far as its digits go.
        let number = id.split(|c: char| !c.is_ascii_digit()).next();
        let number = number.and_then(|digits| digits.parse::<i64>().ok());
        let position = collection.rows.iter().position(|row| {
            row["id"].as_i64() == number && wanted(row) && collection.admits(caller, row)
        });
        position.ok_or_else(|| match self.settings.production {
            true => ApiError::not_found("row"),
            false => ApiError::not_found("row").with_details(json!({"collection": slug, "id": id})),
        })
    }

    fn list(&self, caller: &Caller, slug: &str, query: &Query) -> Answer {
        let collection = self.collection(slug)?;
        let (limit, offset) = (query.limit()?, query.offset()?);
        let mut rows = matching(collection, caller, query)?;
        query.sort(collection, &mut rows)?;
        let page: Vec<_> = rows.iter().skip(offset).take(limit).copied().collect();
        let has_more = offset + page.len() < rows.len();
        let mut meta = match query.get("count") {
            None | Some("exact") => json!({"total": rows.len()}),
            Some("none") => json!({}),
            Some(_) => return Err(ApiError::bad("INVALID_COUNT", "Give exact or none.")),
        };
        meta["limit"] = json!(limit);
        meta["offset"] = json!(offset);
        meta["hasMore"] = json!(has_more);
        if has_more {
            meta["nextCursor"] = json!(Query::cursor(offset + page.len()));
        }
        ok(json!({"data": self.present(caller, collection, query, &page)?, "meta": meta}))
    }

    /// Applies `fields` and `include`.
    fn present(
        &self,
        caller: &Caller,
        collection: &Collection,
        query: &Query,
        rows: &[&Value],
    ) -> Result<Vec<Value>, ApiError> {
        let (fields, included) = (query.names("fields"), query.names("include"));
        if let Some(name) = fields.iter().find(|name| collection.column(name).is_none()) {
            return Err(ApiError::bad(
                "UNKNOWN_FIELD",
                format!("No such field: {name}."),
            ));
        }
        let is_known =
            |name: &str| name == "*" || collection.relations().any(|(known, ..)| known == name);
        if let Some(name) = included.iter().find(|name| !is_known(name)) {
            return Err(ApiError::bad(
                "UNKNOWN_RELATION",
                format!("No such relation: {name}."),
            ));
        }
        let present = |row: &&Value| {
            let mut shown = row.as_object().unwrap().clone();
            shown.retain(|name, _| fields.is_empty() || name == "id" || fields.contains(&&**name));
            for (name, target, key) in collection.relations() {
                if included.contains(&name) || included.contains(&"*") {
                    let target = self.collection(target)?;
                    let mut visible = target.rows.iter().filter(|row| target.admits(caller, row));
                    shown.insert(
                        name.into(),
                        json!(visible.find(|other| other["id"] == row[key])),
                    );
                }
            }
            Ok(shown.into())
        };
        rows.iter().map(present).collect()
    }
}

fn matching<'a>(
    collection: &'a Collection,
    caller: &Caller,
    query: &Query,
) -> Result<Vec<&'a Value>, ApiError> {
    let (filter, trash) = (query.filter(collection)?, query.trash()?);
    let wanted = |row: &&Value| collection.admits(caller, row) && trash(row) && filter.matches(row);
    Ok(collection.rows.iter().filter(wanted).collect())
}
