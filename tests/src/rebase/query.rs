//! The parameters of the list and count routes.

use std::cmp::Ordering;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Map, Value};

use super::collection::{Collection, ColumnType, is_trashed};
use super::error::{ApiError, bounded, limit, object_body, offset};
use super::filter::{Filter, compare};
use crate::http::Request;

/// Every other key is a filter on the column of that name.
const RESERVED: &str = "limit offset page after orderBy include fields distinct count \
    searchString searchExplain vector_search vector vector_distance vector_threshold \
    or and not where select groupBy deleted hard";

pub struct Query(Vec<(String, String)>);

impl Query {
    /// From the URL, or for a `POST` from a body of strings and lists of strings.
    pub fn of(request: &Request) -> Result<Query, ApiError> {
        if request.method != "POST" {
            return Ok(Query(request.query.clone()));
        }
        let invalid = || ApiError::bad("INVALID_QUERY_BODY", "Send only strings, in the body.");
        if !request.query.is_empty() {
            return Err(invalid());
        }
        let mut pairs = Vec::new();
        for (key, value) in object_body(request)? {
            for item in value.as_array().unwrap_or(&vec![value.clone()]) {
                pairs.push((key.clone(), item.as_str().ok_or_else(invalid)?.into()));
            }
        }
        Ok(Query(pairs))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().rfind(|(key, _)| key == name)?;
        Some(value)
    }

    pub fn names(&self, key: &str) -> Vec<&str> {
        (self.get(key).iter())
            .flat_map(|names| names.split(','))
            .collect()
    }

    pub fn limit(&self) -> Result<usize, ApiError> {
        limit(self.get("limit"), 50)
    }

    /// How many rows to skip, by whichever of `offset`, `page` and `after` was given.
    pub fn offset(&self) -> Result<usize, ApiError> {
        let offset = offset(self.get("offset"))?;
        let page = bounded(self.get("page"), 1..=u32::MAX as usize, "INVALID_PAGE")?;
        match (offset, page, self.get("after")) {
            (_, None, None) => Ok(offset.unwrap_or(0)),
            (None, Some(page), None) => Ok((page - 1) * self.limit()?),
            (None, None, Some(cursor)) => (BASE64_URL_SAFE_NO_PAD.decode(cursor).ok())
                .and_then(|bytes| String::from_utf8(bytes).ok()?.parse().ok())
                .ok_or_else(|| ApiError::bad("INVALID_CURSOR", "That is not a cursor.")),
            (.., None) => Err(ApiError::bad("PAGE_WITH_OFFSET", "Give page or offset.")),
            _ => Err(ApiError::bad("CURSOR_WITH_OFFSET", "Give after or offset.")),
        }
    }

    pub fn cursor(offset: usize) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(offset.to_string())
    }

    /// Which rows `deleted` lets through.
    pub fn trash(&self) -> Result<fn(&Value) -> bool, ApiError> {
        match self.get("deleted") {
            None => Ok(|row| !is_trashed(row)),
            Some("include") => Ok(|_| true),
            Some("only") => Ok(is_trashed),
            Some(_) => Err(ApiError::bad(
                "INVALID_DELETED_PARAM",
                "Give include or only.",
            )),
        }
    }

    pub fn filter(&self, collection: &Collection) -> Result<Filter, ApiError> {
        let is_reserved = |key: &str| RESERVED.split_whitespace().any(|name| name == key);
        let mut filters = Vec::new();
        for (field, text) in self.0.iter().filter(|(key, _)| !is_reserved(key)) {
            filters.push(Filter::from_text(collection, field, text)?);
        }
        let members: Map<_, _> = serde_json::from_str(self.get("where").unwrap_or("{}"))
            .map_err(|_| ApiError::bad("INVALID_WHERE", "Expected a JSON object."))?;
        for (field, value) in &members {
            if is_reserved(field) || self.get(field).is_none() {
                filters.push(Filter::from_json(collection, field, value)?);
            }
        }
        let mut groups = ["or", "and", "not"].into_iter();
        if let Some((kind, text)) = groups.find_map(|kind| Some((kind, self.get(kind)?))) {
            filters.push(Filter::from_group(collection, kind, text)?);
        }
        if let Some(text) = self.get("searchString") {
            let columns = collection.columns.iter();
            let searched = columns.filter(|column| column.kind == ColumnType::Text);
            let each = searched.map(|column| {
                Filter::Condition(column.name.clone(), "ilike", format!("%{text}%").into())
            });
            filters.push(Filter::Any(each.collect()));
        }
        Ok(Filter::All(filters))
    }

    pub fn sort(&self, collection: &Collection, rows: &mut [&Value]) -> Result<(), ApiError> {
        let keys = self.sort_keys()?;
        if let Some(key) = keys
            .iter()
            .find(|key| collection.column(&key.field).is_none())
        {
            let message = format!("No such field: {}.", key.field);
            return Err(ApiError::bad("UNKNOWN_ORDER_BY_FIELD", message));
        }
        rows.sort_by(|left, right| {
            let orders = keys.iter().map(|key| key.order(left, right));
            orders.fold(Ordering::Equal, Ordering::then)
        });
        Ok(())
    }

    fn sort_keys(&self) -> Result<Vec<SortKey>, ApiError> {
        let keys = match self.get("orderBy") {
            None => Some(Vec::new()),
            Some(text) if text.starts_with('[') => serde_json::from_str::<Vec<Value>>(text)
                .ok()
                .and_then(|entries| entries.iter().map(SortKey::from_json).collect()),
            Some(text) => SortKey::new(&text.split(':').collect::<Vec<_>>()).map(|key| vec![key]),
        };
        keys.ok_or_else(|| ApiError::bad("INVALID_ORDER_BY", "The order does not parse."))
    }
}

struct SortKey {
    field: String,
    descending: bool,
    nulls_first: bool,
}

impl SortKey {
    fn new(parts: &[&str]) -> Option<SortKey> {
        let (descending, nulls_first) = match parts[1..] {
            [] | ["asc"] | ["asc", "last"] => (false, false),
            ["asc", "first"] => (false, true),
            ["desc"] | ["desc", "first"] => (true, true),
            ["desc", "last"] => (true, false),
            _ => return None,
        };
        Some(SortKey {
            field: parts[0].into(),
            descending,
            nulls_first,
        })
    }

    fn from_json(entry: &Value) -> Option<SortKey> {
        let field = entry.as_str().or(entry["field"].as_str())?;
        let mut parts = vec![field, entry["direction"].as_str().unwrap_or("asc")];
        parts.extend(entry["nulls"].as_str());
        SortKey::new(&parts)
    }

    fn order(&self, left: &Value, right: &Value) -> Ordering {
        let (left, right) = (&left[&self.field], &right[&self.field]);
        let reversed = match left.is_null() || right.is_null() {
            true => self.nulls_first,
            false => self.descending,
        };
        match reversed {
            true => compare(right, left),
            false => compare(left, right),
        }
    }
}
