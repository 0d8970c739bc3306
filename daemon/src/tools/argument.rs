//! One declared argument: its schema, and the check that a given value must pass.

use serde_json::{Value, json};

use super::{Dialect, Text};
use crate::results::{Failure, quoted};

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    String,
    /// Listed as a string, but a list may arrive as it is.
    StringOrList,
    Number,
    Integer,
    Boolean,
    Object,
    Strings,
    Objects,
    /// Of anything.
    List,
    Choice(&'static [&'static str]),
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: Text,
    pub later_name: Option<&'static str>,
    /// The only dialect that lists it. Both accept it, so neither can insist on it.
    pub dialect: Option<Dialect>,
    pub shape: Shape,
    pub is_required: bool,
    pub description: Text,
    pub default: Option<Value>,
    /// A custom tool's own schema for it, which may say more than the shape.
    pub listed: Option<Box<Value>>,
}

pub fn optional(name: impl Into<Text>, shape: Shape) -> Argument {
    Argument {
        name: name.into(),
        later_name: None,
        dialect: None,
        shape,
        is_required: false,
        description: "".into(),
        default: None,
        listed: None,
    }
}

pub fn required(name: impl Into<Text>, shape: Shape) -> Argument {
    Argument {
        is_required: true,
        ..optional(name, shape)
    }
}

impl Argument {
    pub fn about(self, description: impl Into<Text>) -> Self {
        Self {
            description: description.into(),
            ..self
        }
    }

    pub fn renamed(self, later_name: &'static str) -> Self {
        Self {
            later_name: Some(later_name),
            ..self
        }
    }

    pub fn only_in(self, dialect: Dialect) -> Self {
        Self {
            dialect: Some(dialect),
            ..self
        }
    }

    /// A value that is sent when none is given.
    pub fn or(self, default: impl Into<Value>) -> Self {
        Self {
            default: Some(default.into()),
            ..self
        }
    }

    /// The name that `dialect` lists it under, if it lists it.
    pub fn name_in(&self, dialect: Dialect) -> Option<&str> {
        let name = self
            .later_name
            .filter(|_| dialect == Dialect::Rows)
            .unwrap_or(&self.name);
        self.dialect
            .is_none_or(|only| only == dialect)
            .then_some(name)
    }

    pub fn schema(&self) -> Value {
        if let Some(listed) = &self.listed {
            return Value::clone(listed);
        }
        let mut schema = match self.shape {
            Shape::String | Shape::StringOrList => json!({"type": "string"}),
            Shape::Number => json!({"type": "number"}),
            Shape::Integer => json!({"type": "integer"}),
            Shape::Boolean => json!({"type": "boolean"}),
            Shape::Object => {
                json!({"type": "object", "properties": {}, "additionalProperties": true})
            }
            Shape::Strings | Shape::List => json!({"type": "array", "items": {"type": "string"}}),
            Shape::Objects => {
                json!({"type": "array", "items": optional("", Shape::Object).schema()})
            }
            Shape::Choice(choices) => json!({"type": "string", "enum": choices}),
        };
        if !self.description.is_empty() {
            schema["description"] = self.description.as_ref().into();
        }
        schema
    }

    /// The value in its declared shape, or `None` for the filler that some models send.
    pub(super) fn accept(&self, given: Value) -> Result<Option<Value>, Failure> {
        let may_be_json = self.shape != Shape::String;
        if let Some(text) = given.as_str().filter(|_| may_be_json) {
            crate::json::check_size(text.as_bytes())
                .map_err(|why| Failure::new(format!("Argument {} {why}.", quoted(&self.name))))?;
        }
        let expects_text = matches!(
            self.shape,
            Shape::String | Shape::StringOrList | Shape::Choice(_)
        );
        let value = match given {
            Value::String(text) if text.is_empty() && !self.is_required => return Ok(None),
            // Some clients send objects, booleans and null as strings.
            Value::String(text) if !expects_text => {
                serde_json::from_str(&text).unwrap_or(text.into())
            }
            Value::Number(number) if self.shape == Shape::String => {
                whole_without_fraction(number).to_string().into()
            }
            Value::Number(number) => whole_without_fraction(number).into(),
            value => value,
        };
        let all =
            |is: fn(&Value) -> bool| value.as_array().is_some_and(|items| items.iter().all(is));
        let (fits, expected) = match self.shape {
            _ if value.is_null() => return Ok(None),
            Shape::String => (value.is_string(), "a string"),
            Shape::StringOrList => (value.is_string() || value.is_array(), "a string or a list"),
            Shape::Number => (value.is_number(), "a number"),
            Shape::Integer => (value.is_i64(), "a whole number"),
            Shape::Boolean => (value.is_boolean(), "true or false"),
            Shape::Object => (value.is_object(), "an object"),
            Shape::List => (value.is_array(), "a list"),
            Shape::Strings => (all(Value::is_string), "a list of strings"),
            Shape::Objects => (all(Value::is_object), "a list of objects"),
            Shape::Choice(choices) => {
                let is_choice = value.as_str().is_some_and(|text| choices.contains(&text));
                (is_choice, &*format!("one of {}", choices.join(", ")))
            }
        };
        if !fits {
            return Err(Failure::new(format!(
                "Argument {} must be {expected}.",
                quoted(&self.name)
            )));
        }
        Ok(Some(value))
    }
}

/// `20.0` as `20`: some clients have only floats, and a backend may read only integers.
pub fn whole_without_fraction(number: serde_json::Number) -> serde_json::Number {
    match number.as_str().split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => {
            whole.parse().unwrap_or(number)
        }
        _ => number,
    }
}
