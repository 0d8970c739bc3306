//! JSON to and from the values of an expression, with every number kept exact.

use std::cmp::Ordering;
use std::sync::Arc;

use minijinja::value::{DynObject, Object, ObjectRepr, Value, ValueKind};
use serde_json::{Map, Number, Value as Json};

/// Room for the largest arguments that a frame can bring.
const LARGEST_RESULT: usize = 16 << 20;
/// About what any value takes in memory, apart from its text.
const VALUE_SIZE: usize = 80;
const MAX_DEPTH: usize = 128;
/// A float holds any decimal of this many digits.
const FLOAT_DIGITS: usize = 15;

/// A number that no machine type holds. It can be passed on and printed, but not computed with.
#[derive(Debug)]
struct Digits(Number);

impl Object for Digits {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    /// MiniJinja would print both for each comparison.
    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        let other = other.downcast_ref::<Self>()?;
        Some(self.0.as_str().cmp(other.0.as_str()))
    }

    fn render(self: &Arc<Self>, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.0.as_str())
    }
}

pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => ().into(),
        Json::Bool(flag) => (*flag).into(),
        Json::String(text) => text.into(),
        Json::Array(items) => items.iter().map(from_json).collect(),
        Json::Object(members) => {
            Value::from_pairs(members.iter().map(|(key, value)| (key, from_json(value))))
        }
        Json::Number(number) => {
            let text = number.as_str();
            let is_exact = |float: &f64| {
                (text.len() <= FLOAT_DIGITS && !text.contains(['e', 'E']))
                    || float.to_string() == text
            };
            match (
                number.as_i64(),
                number.as_i128(),
                number.as_f64().filter(is_exact),
            ) {
                (Some(small), ..) => small.into(),
                (_, Some(large), _) => large.into(),
                (.., Some(float)) => float.into(),
                _ => Value::from_object(Digits(number.clone())),
            }
        }
    }
}

/// A measure of the work of visiting all of `json`: its bytes of text, and some more for each value.
pub fn weight(json: &Json) -> usize {
    const PER_VALUE: usize = 32;
    let member = |(key, value): (&String, _)| PER_VALUE + key.len() + weight(value);
    PER_VALUE
        + match json {
            // A control character is printed as four.
            Json::String(text) => {
                text.len() + 3 * text.bytes().filter(u8::is_ascii_control).count()
            }
            Json::Number(number) => number.as_str().len(),
            Json::Array(items) => items.iter().map(weight).sum(),
            Json::Object(members) => members.iter().map(member).sum(),
            Json::Null | Json::Bool(_) => 0,
        }
}

/// The bytes of a string or of a long number, and 0 for any other value.
pub fn text_length(value: &Value) -> usize {
    match value.downcast_object_ref() {
        Some(Digits(number)) => number.as_str().len(),
        None => value.as_str().map_or(0, str::len),
    }
}

/// A result can name one value many times at no cost in fuel, so this has a bound of its own.
pub fn to_json(value: &Value) -> Result<Json, String> {
    let mut room = LARGEST_RESULT;
    convert(value, &mut room, 0)
}

fn convert(value: &Value, room: &mut usize, depth: usize) -> Result<Json, String> {
    spend(room, VALUE_SIZE + text_length(value))?;
    if depth > MAX_DEPTH {
        return Err("its result is over the limit of 128 levels deep".into());
    }
    if let Some(Digits(number)) = value.downcast_object_ref() {
        return Ok(number.clone().into());
    }
    let items = || value.try_iter().map_err(|error| error.to_string());
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Json::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::String => value.as_str().into(),
        ValueKind::Number => {
            let number = value.to_string().parse::<Number>();
            number
                .map_err(|_| format!("its result holds {value}, which JSON cannot"))?
                .into()
        }
        ValueKind::Seq | ValueKind::Iterable => items()?
            .map(|item| convert(&item, room, depth + 1))
            .collect::<Result<_, _>>()?,
        ValueKind::Map => {
            let mut members = Map::new();
            for key in items()? {
                let name = key
                    .as_str()
                    .ok_or("its result has a key that is not a string")?;
                spend(room, VALUE_SIZE + name.len())?;
                // An argument that was not given must not become a null that clears a field.
                if let Some(member) = value.get_item(&key).ok().filter(|it| !it.is_undefined()) {
                    members.insert(name.into(), convert(&member, room, depth + 1)?);
                }
            }
            members.into()
        }
        kind => {
            return Err(format!(
                "its result holds a value that JSON cannot ({kind})"
            ));
        }
    })
}

fn spend(room: &mut usize, size: usize) -> Result<(), String> {
    *room = room
        .checked_sub(size)
        .ok_or("its result is over the limit of 16 MiB")?;
    Ok(())
}
