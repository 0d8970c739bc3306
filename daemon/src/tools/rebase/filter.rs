//! `where` and `orderBy` in the dialect that Rebase reads from a query string.

use serde_json::{Map, Value, json};

use crate::results::{Failure, quoted};
use crate::tools::whole_without_fraction;

const OPERATORS: [(&str, &str); 16] = [
    ("==", "eq"),
    ("!=", "neq"),
    (">", "gt"),
    (">=", "gte"),
    ("<", "lt"),
    ("<=", "lte"),
    ("in", "in"),
    ("not-in", "nin"),
    ("array-contains", "cs"),
    ("array-contains-any", "csa"),
    ("like", "like"),
    ("ilike", "ilike"),
    ("not-like", "nlike"),
    ("not-ilike", "nilike"),
    ("is-null", "isnull"),
    ("is-not-null", "notnull"),
];

/// The server reads these query keys as options, so a column of such a name goes inside `where=`.
const RESERVED_KEYS: &str = "limit offset page after orderBy include fields distinct count \
    searchString searchExplain vector_search vector vector_distance vector_threshold or and not \
    where select groupBy deleted hard";

/// A name is repeated for each of its conditions, so without a bound the query grows quadratically.
const LONGEST_COLUMN: usize = 256;

pub fn conditions(filter: &Map<String, Value>) -> Result<Vec<(String, String)>, Failure> {
    let mut pairs = Vec::new();
    let mut reserved = Map::new();
    for (column, condition) in filter {
        if column.len() > LONGEST_COLUMN {
            return Err(Failure::new(format!(
                "The column name {} is over the limit of {LONGEST_COLUMN} bytes.",
                quoted(column)
            )));
        }
        let mut encoded = encode_all(condition)
            .filter(|_| !column.is_empty())
            .ok_or_else(|| {
                let operators = OPERATORS.map(|(name, _)| name).join(" ");
                Failure::new(format!(
                    "The condition on {} is not valid. Nothing was read.",
                    quoted(column)
                ))
                .advise(format!(
                    "Write [operator, value], as in [\"==\", 3], or a list of such pairs. Test \
                     for null with [\"==\", null] or [\"!=\", null] only. The operators are: {operators}"
                ))
            })?;
        if !RESERVED_KEYS.split(' ').any(|key| key == column) {
            pairs.extend(encoded.into_iter().map(|value| (column.clone(), value)));
        } else if encoded.len() == 1 {
            reserved.insert(column.clone(), encoded.remove(0).into());
        } else {
            reserved.insert(column.clone(), encoded.into());
        }
    }
    if !reserved.is_empty() {
        pairs.push(("where".into(), Value::Object(reserved).to_string()));
    }
    Ok(pairs)
}

fn encode_all(condition: &Value) -> Option<Vec<String>> {
    match condition {
        Value::String(text) => Some(vec![text.clone()]),
        Value::Null => Some(vec!["isnull.null".into()]),
        Value::Array(items) if items.first()?.is_array() => items.iter().map(encode).collect(),
        pair => Some(vec![encode(pair)?]),
    }
}

fn encode(pair: &Value) -> Option<String> {
    let [operator, operand] = pair.as_array()?.as_slice() else {
        return None;
    };
    let (_, code) = OPERATORS.into_iter().find(|(name, _)| operator == name)?;
    let list = |items: &[Value]| {
        if items.is_empty() {
            return Some(format!("{code}.(\\)"));
        }
        let items: Option<Vec<_>> = items
            .iter()
            .map(|item| Some(escape(&scalar(item)?)))
            .collect();
        Some(format!("{code}.({})", items?.join(",")))
    };
    match (code, operand) {
        // The server ignores this operand, and would return the opposite rows.
        ("isnull" | "notnull", _) if operand == false || operand == "false" => None,
        ("isnull", _) | ("eq", Value::Null) => Some("isnull.null".into()),
        ("notnull", _) | ("neq", Value::Null) => Some("notnull.null".into()),
        ("eq" | "neq" | "in" | "nin" | "csa", Value::Array(items)) => list(items),
        // The server would read `in.x` as equal to that very text, and quietly match nothing.
        ("in" | "nin" | "csa", _) => list(std::slice::from_ref(operand)),
        _ => {
            let text = scalar(operand)?;
            Some(format!(
                "{code}.{}",
                if looks_like_list(&text) {
                    escape(&text)
                } else {
                    text
                }
            ))
        }
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(whole_without_fraction(number.clone()).to_string()),
        Value::Bool(_) => Some(value.to_string()),
        // A query string has no null: the server would compare with the text "null".
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if matches!(character, '\\' | ',' | '(' | ')') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Whether the server would take `text` for a list, or for the escaped form of such a text.
fn looks_like_list(text: &str) -> bool {
    if !text.starts_with('\\') {
        return text.starts_with('(') && text.ends_with(')');
    }
    let mut characters = text.chars();
    let mut unescaped = String::new();
    while let Some(character) = characters.next() {
        unescaped.extend(if character == '\\' {
            characters.next()
        } else {
            Some(character)
        });
    }
    escape(&unescaped) == text && looks_like_list(&unescaped)
}

/// Takes `"f"`, `"f:desc"`, `["f", "desc"]` or a list of such pairs.
pub fn order(given: &Value) -> Result<Option<String>, Failure> {
    let keys = match given {
        Value::String(text) => {
            // The server would read a pair that arrives as a string as two field names.
            return match serde_json::from_str::<Value>(text) {
                Ok(list) if list.is_array() && !list[0].is_object() => order(&list),
                _ => Ok(Some(text.clone())),
            };
        }
        Value::Array(items) if items.iter().all(Value::is_array) => {
            items.iter().map(sort_key).collect()
        }
        pair => sort_key(pair).map(|key| vec![key]),
    };
    let keys = keys.ok_or_else(|| {
        Failure::new("Argument \"orderBy\" is not valid (INVALID_ORDER_BY).").advise(
            "Write field, field:desc, or [field, direction] with the direction asc or desc.",
        )
    })?;
    let as_object =
        |(field, direction): &(&str, &str)| json!({"field": field, "direction": direction});
    Ok(match keys.as_slice() {
        [] => None,
        [(field, direction)] => Some(format!("{field}:{direction}")),
        several => Some(Value::from_iter(several.iter().map(as_object)).to_string()),
    })
}

fn sort_key(pair: &Value) -> Option<(&str, &str)> {
    match pair.as_array()?.as_slice() {
        [field] => Some((field.as_str()?, "asc")),
        [field, way] if way == "asc" || way == "desc" => field.as_str().zip(way.as_str()),
        _ => None,
    }
}
