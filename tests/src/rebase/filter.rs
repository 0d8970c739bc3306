//! The filter dialect: `code.operand` strings, JSON tuples and logical groups.

use std::cmp::Ordering;

use regex::RegexBuilder;
use serde_json::{Value, json};

use super::collection::{Collection, ColumnType};
use super::error::ApiError;

/// Each operator's long name and its code.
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

pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    /// A column, an operator's code and its operand.
    Condition(String, &'static str, Value),
}

impl Filter {
    /// From `field=code.operand`. Text that does not parse as that is compared for equality.
    pub fn from_text(collection: &Collection, field: &str, text: &str) -> Result<Filter, ApiError> {
        let parsed = text.split_once('.').and_then(|(name, operand)| {
            let (_, code) = OPERATORS.into_iter().find(|(_, code)| *code == name)?;
            match (code, list(operand)) {
                ("isnull" | "notnull", _) => (operand == "null").then_some((code, Value::Null)),
                (_, Some(items)) => Some((code, json!(items))),
                ("in" | "nin" | "csa", None) => None,
                (_, None) => Some((code, json!(scalar(operand)))),
            }
        });
        let (code, operand) = parsed.unwrap_or(("eq", json!(text)));
        condition(collection, field, code, operand)
    }

    /// From one member of the JSON in `where`.
    pub fn from_json(
        collection: &Collection,
        field: &str,
        value: &Value,
    ) -> Result<Filter, ApiError> {
        let is_condition = |item: &Value| item.is_array() || is_dot_string(item);
        let items = match value {
            Value::String(text) => return Filter::from_text(collection, field, text),
            Value::Array(items) => items,
            _ => return condition(collection, field, "eq", value.clone()),
        };
        if !items.is_empty() && items.iter().all(is_condition) {
            let each = items
                .iter()
                .map(|item| Filter::from_json(collection, field, item));
            return each.collect::<Result<_, _>>().map(Filter::All);
        }
        let [Value::String(name), operand] = &items[..] else {
            return condition(collection, field, "in", value.clone());
        };
        match OPERATORS
            .iter()
            .find(|(long, code)| long == name || code == name)
        {
            Some((_, code)) => condition(collection, field, code, operand.clone()),
            None => Err(ApiError::bad(
                "UNKNOWN_FILTER_OPERATOR",
                "No such operator.",
            )),
        }
    }

    /// From `or=(a.eq.1,and(b.gt.2,c.isnull.null))`, given `or` and the part in parentheses.
    pub fn from_group(collection: &Collection, kind: &str, text: &str) -> Result<Filter, ApiError> {
        let invalid = || ApiError::bad("INVALID_LOGICAL_GROUP", "The group does not parse.");
        let inner = parenthesised(text).ok_or_else(invalid)?;
        if inner.is_empty() {
            return Ok(Filter::All(Vec::new()));
        }
        let member = |text: &str| {
            let nested = ["or", "and", "not"].into_iter().find_map(|kind| {
                let rest = text.strip_prefix(kind)?;
                rest.starts_with('(').then_some((kind, rest))
            });
            if let Some((kind, rest)) = nested {
                return Filter::from_group(collection, kind, rest);
            }
            let (field, rest) = text.split_once('.').ok_or_else(invalid)?;
            match rest.split_once('.').ok_or_else(invalid)? {
                (_, operand) if list(operand).is_some() => {
                    Filter::from_text(collection, field, rest)
                }
                (code, operand) => {
                    let tuple = json!([code, unescape(operand)]);
                    Filter::from_json(collection, field, &tuple)
                }
            }
        };
        let members = split(inner)
            .into_iter()
            .map(member)
            .collect::<Result<_, _>>()?;
        Ok(match kind {
            "or" => Filter::Any(members),
            "and" => Filter::All(members),
            _ => Filter::Not(Box::new(Filter::All(members))),
        })
    }

    pub fn matches(&self, row: &Value) -> bool {
        match self {
            Filter::All(filters) => filters.iter().all(|filter| filter.matches(row)),
            Filter::Any(filters) => filters.iter().any(|filter| filter.matches(row)),
            Filter::Not(filter) => !filter.matches(row),
            Filter::Condition(field, code, operand) => holds(&row[field], code, operand),
        }
    }
}

fn condition(
    collection: &Collection,
    field: &str,
    code: &'static str,
    operand: Value,
) -> Result<Filter, ApiError> {
    let Some(column) = collection.column(field) else {
        let error = ApiError::bad("UNKNOWN_FILTER_FIELD", format!("No such field: {field}."));
        return Err(error.with_details(json!({"field": field})));
    };
    let (code, operand) = match (code, operand) {
        ("isnull", _) | ("eq", Value::Null) => ("isnull", Value::Null),
        ("notnull", _) | ("neq", Value::Null) => ("notnull", Value::Null),
        (_, operand) => (code, typed(column.kind, operand)?),
    };
    Ok(Filter::Condition(field.into(), code, operand))
}

/// Reads an operand that travelled as text in the type of its column.
fn typed(kind: ColumnType, operand: Value) -> Result<Value, ApiError> {
    use ColumnType::{Boolean, Integer, Number};
    match (kind, operand) {
        (_, Value::Array(items)) => items.into_iter().map(|item| typed(kind, item)).collect(),
        (Integer | Number | Boolean, Value::String(text)) => serde_json::from_str(&text)
            .ok()
            .filter(|value| kind.accepts(value))
            .ok_or_else(|| ApiError::bad("INVALID_FILTER_VALUE", "The value has the wrong type.")),
        (_, operand) => Ok(operand),
    }
}

fn holds(value: &Value, code: &str, operand: &Value) -> bool {
    let order = compare(value, operand);
    let among = |item: &Value, list: &Value| {
        let mut items = list.as_array().into_iter().flatten();
        items.any(|other| compare(item, other).is_eq())
    };
    match code {
        "isnull" => value.is_null(),
        // As in SQL, no comparison with null is true.
        _ if value.is_null() => false,
        "eq" => order.is_eq(),
        "neq" => order.is_ne(),
        "gt" => order.is_gt(),
        "gte" => order.is_ge(),
        "lt" => order.is_lt(),
        "lte" => order.is_le(),
        "in" => among(value, operand),
        "nin" => !among(value, operand),
        "cs" => among(operand, value),
        "csa" => (value.as_array().into_iter().flatten()).any(|item| among(item, operand)),
        "like" | "ilike" => like(value, operand, code == "ilike"),
        "nlike" | "nilike" => !like(value, operand, code == "nilike"),
        _ => true,
    }
}

/// Orders values of one column, with null last as in Postgres.
pub fn compare(left: &Value, right: &Value) -> Ordering {
    match (left, right) {
        (Value::Null, _) | (_, Value::Null) => left.is_null().cmp(&right.is_null()),
        (Value::String(left), Value::String(right)) => left.cmp(right),
        _ if left.is_i64() && right.is_i64() => left.as_i64().cmp(&right.as_i64()),
        _ => match (left.as_f64(), right.as_f64()) {
            (Some(left), Some(right)) => left.total_cmp(&right),
            _ => left.to_string().cmp(&right.to_string()),
        },
    }
}

fn like(value: &Value, pattern: &Value, ignore_case: bool) -> bool {
    let pattern = regex::escape(pattern.as_str().unwrap_or_default());
    let pattern = format!("(?s)^{}$", pattern.replace('%', ".*").replace('_', "."));
    let matcher = RegexBuilder::new(&pattern)
        .case_insensitive(ignore_case)
        .build();
    matcher.is_ok_and(|matcher| matcher.is_match(value.as_str().unwrap_or_default()))
}

fn is_dot_string(value: &Value) -> bool {
    let name = value.as_str().and_then(|text| text.split_once('.'));
    name.is_some_and(|(name, _)| OPERATORS.iter().any(|(_, code)| *code == name))
}

fn parenthesised(text: &str) -> Option<&str> {
    text.strip_prefix('(')?.strip_suffix(')')
}

fn list(operand: &str) -> Option<Vec<String>> {
    Some(match parenthesised(operand)? {
        "\\" => Vec::new(),
        inner => split(inner).into_iter().map(unescape).collect(),
    })
}

/// A scalar is escaped only when it would otherwise read as a list, or as the escape of one.
fn scalar(operand: &str) -> String {
    fn is_escaped(text: &str) -> bool {
        let plain = unescape(text);
        plain != text
            && escape(&plain) == text
            && (parenthesised(&plain).is_some() || is_escaped(&plain))
    }
    match is_escaped(operand) {
        true => unescape(operand),
        false => operand.into(),
    }
}

/// Splits at the commas that are neither escaped nor inside parentheses.
fn split(text: &str) -> Vec<&str> {
    let (mut depth, mut escaped) = (0, false);
    let is_separator = |character| {
        match (std::mem::take(&mut escaped), character) {
            (false, '\\') => escaped = true,
            (false, '(') => depth += 1,
            (false, ')') => depth -= 1,
            (false, ',') => return depth == 0,
            _ => {}
        }
        false
    };
    text.split(is_separator).collect()
}

fn escape(text: &str) -> String {
    ['\\', ',', '(', ')']
        .iter()
        .fold(text.into(), |text: String, special| {
            text.replace(*special, &format!("\\{special}"))
        })
}

fn unescape(text: &str) -> String {
    let mut escaped = false;
    let is_kept = |character: &char| {
        escaped = !escaped && *character == '\\';
        !escaped
    };
    text.chars().filter(is_kept).collect()
}
