//! Creating, changing and deleting rows.

use serde_json::{Value, json};

use super::access::Caller;
use super::collection::{Collection, DELETED_AT, OWNER_ID, RowAccess, is_trashed};
use super::error::ApiError;
use super::router::State;

impl State {
    pub fn insert(&mut self, caller: &Caller, slug: &str, data: Value) -> Result<Value, ApiError> {
        let collection = self.collection_mut(slug)?;
        let names = collection.columns.iter().map(|column| &column.name);
        let mut blank: Value = names.map(|name| (name, Value::Null)).collect();
        blank["id"] = json!(collection.last_id + 1);
        if collection.access == RowAccess::Owner {
            blank[OWNER_ID] = json!(caller.uid);
        }
        let row = merged(collection, blank, data)?;
        check(collection, caller, &row, None)?;
        collection.last_id += 1;
        collection.rows.push(row.clone());
        Ok(row)
    }

    pub fn update(
        &mut self,
        caller: &Caller,
        slug: &str,
        id: &str,
        data: Value,
    ) -> Result<Value, ApiError> {
        let restores = data.get(DELETED_AT) == Some(&Value::Null);
        let position = self.find(caller, slug, id, |row| restores || !is_trashed(row))?;
        let collection = self.collection_mut(slug)?;
        let row = merged(collection, collection.rows[position].clone(), data)?;
        if row["id"] != collection.rows[position]["id"] {
            return Err(ApiError::bad("KEY_IMMUTABLE", "An id cannot change."));
        }
        check(collection, caller, &row, Some(position))?;
        collection.rows[position] = row.clone();
        Ok(row)
    }

    pub fn delete(
        &mut self,
        caller: &Caller,
        slug: &str,
        id: &str,
        hard: Option<&str>,
    ) -> Result<(), ApiError> {
        let hard: bool = (hard.unwrap_or("false").parse())
            .map_err(|_| ApiError::bad("INVALID_HARD_PARAM", "Give true or false."))?;
        let position = self.find(caller, slug, id, |row| hard || !is_trashed(row))?;
        let now = self.now_text();
        let collection = self.collection_mut(slug)?;
        if collection.has_trash() && !hard {
            collection.rows[position][DELETED_AT] = json!(now);
        } else {
            collection.rows.remove(position);
        }
        Ok(())
    }
}

fn merged(collection: &Collection, mut row: Value, data: Value) -> Result<Value, ApiError> {
    let Value::Object(data) = data else {
        return Err(ApiError::bad("INVALID_INPUT", "Expected a JSON object."));
    };
    for (name, value) in data {
        if collection.column(&name).is_none() {
            let error = ApiError::bad(
                "VALIDATION_UNKNOWN_FIELDS",
                format!("No such field: {name}."),
            );
            return Err(error.with_details(json!({"fields": [name]})));
        }
        row[&name] = operated(row[&name].take(), value)
            .ok_or_else(|| ApiError::bad("INVALID_FIELD_OPERATION", "That cannot be applied."))?;
    }
    Ok(row)
}

/// The new value of a field, which may be given as an operation on the old one.
fn operated(mut old: Value, new: Value) -> Option<Value> {
    let operation = new.as_object().and_then(|members| members.iter().next());
    let Some((name, operand)) = operation.filter(|(name, _)| name.starts_with('$')) else {
        return Some(new);
    };
    match (name.as_str(), &mut old) {
        ("$inc", Value::Number(number)) => *number = (number.as_i64()? + operand.as_i64()?).into(),
        ("$push", Value::Array(items)) => items.push(operand.clone()),
        ("$pull", Value::Array(items)) => items.retain(|item| item != operand),
        ("$merge", Value::Object(members)) => members.extend(operand.as_object()?.clone()),
        _ => return None,
    }
    Some(old)
}

/// Checks a row that is to be stored in place of the one at `position`, or as a new one.
fn check(
    collection: &Collection,
    caller: &Caller,
    row: &Value,
    position: Option<usize>,
) -> Result<(), ApiError> {
    if !collection.admits(caller, row) {
        return Err(ApiError::new(
            403,
            "WRITE_DENIED",
            "No rule admits this row.",
        ));
    }
    for column in &collection.columns {
        let (name, value) = (&column.name, &row[&column.name]);
        if value.is_null() {
            if column.required || name == "id" {
                return Err(ApiError::bad(
                    "VALIDATION_CONSTRAINT",
                    format!("{name} is required."),
                ));
            }
            continue;
        }
        if !column.kind.accepts(value) {
            let message = format!("{name} has the wrong type.");
            return Err(ApiError::bad("VALIDATION_INVALID_VALUE", message));
        }
        let mut rows = collection.rows.iter().enumerate();
        if column.unique && rows.any(|(at, other)| Some(at) != position && other[name] == *value) {
            return Err(ApiError::new(
                409,
                "PG_23505",
                format!("That {name} is in use."),
            ));
        }
    }
    Ok(())
}
