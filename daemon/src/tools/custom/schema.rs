//! An `input_schema` as declared arguments, in the subset of JSON Schema that every client accepts.

use serde_json::{Map, Value, json};

use super::declaration::check_text;
use crate::backend::Request;
use crate::results::{Failure, quoted};
use crate::tools::{Argument, Arguments, Endpoint, Shape, optional};

const LARGEST_SCHEMA: usize = 8 << 10;
const DEEPEST_SCHEMA: usize = 8;
const REJECTED_KEYWORDS: [&str; 5] = ["$ref", "anyOf", "oneOf", "allOf", "not"];
/// These are listed as they are, for the agent to read and the endpoint to enforce.
const PASSED_KEYWORDS: [&str; 11] = [
    "title",
    "description",
    "default",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

pub struct Input {
    pub arguments: Vec<Argument>,
    pub choices: Choices,
    pub takes_undeclared: bool,
}

/// The allowed values of each argument that has an `enum`.
pub struct Choices(Vec<(String, Vec<Value>)>);

pub fn check_root(schema: &Value) -> Result<(), String> {
    if !schema.is_object() || schema.get("type").is_some_and(|kind| kind != "object") {
        return Err("it must be a table with type = \"object\"".into());
    }
    check_text(&schema.to_string(), LARGEST_SCHEMA)
}

impl Input {
    pub fn read(schema: &Value) -> Result<Self, String> {
        check_root(schema)?;
        let mut root = schema.clone();
        root["type"] = "object".into();
        let listed = portable(&root, "the schema", 0)?;
        let required = listed["required"].as_array().map_or(&[][..], Vec::as_slice);
        let (mut arguments, mut choices) = (Vec::new(), Vec::new());
        for (name, property) in listed["properties"].as_object().into_iter().flatten() {
            let is_plain = |c: u8| c.is_ascii_alphanumeric() || b"_-.".contains(&c);
            if !(1..=64).contains(&name.len()) || !name.bytes().all(is_plain) {
                return Err(format!(
                    "the name {} may hold only letters, digits and _ - .",
                    quoted(name)
                ));
            }
            let shape = match property["type"].as_str() {
                Some("string") => Shape::String,
                Some("number") => Shape::Number,
                Some("integer") => Shape::Integer,
                Some("boolean") => Shape::Boolean,
                Some("array") => Shape::List,
                _ => Shape::Object,
            };
            arguments.push(Argument {
                is_required: required.iter().any(|it| it == name),
                listed: Some(Box::new(property.clone())),
                ..optional(name.clone(), shape)
            });
            let allowed = schema["properties"][name]["enum"].as_array();
            choices.extend(allowed.map(|allowed| (name.clone(), allowed.clone())));
        }
        Ok(Self {
            arguments,
            choices: Choices(choices),
            takes_undeclared: schema["additionalProperties"] != false,
        })
    }

    /// Makes the path's arguments required, and returns a request that stands for any call's.
    pub fn require_path(&mut self, endpoint: &Endpoint) -> Result<Request, String> {
        let path = Arguments::default().fill(&endpoint.path, |name, _| {
            let argument = self.arguments.iter_mut().find(|it| it.name == name);
            let missing = || format!("{} is not a property of input_schema", quoted(name));
            argument.ok_or_else(missing)?.is_required = true;
            Ok::<_, String>("_".into())
        })?;
        if path.contains(['{', '}']) {
            return Err("its braces do not pair up".into());
        }
        Ok(Request::new(endpoint.method.clone(), path))
    }
}

impl Choices {
    pub fn check(&self, arguments: &Arguments) -> Result<(), Failure> {
        for (name, allowed) in &self.0 {
            let is_allowed = |given: &Value| {
                allowed
                    .iter()
                    .any(|it| it == given || (it.is_f64() && it.as_f64() == given.as_f64()))
            };
            if !arguments.get(name).is_none_or(is_allowed) {
                return Err(Failure::new(format!(
                    "Argument {} must be one of {}.",
                    quoted(name),
                    json!(allowed)
                )));
            }
        }
        Ok(())
    }
}

/// One client's rejecting one schema can take away all of a server's tools.
fn portable(schema: &Value, place: &str, depth: usize) -> Result<Value, String> {
    if let Some(keyword) = REJECTED_KEYWORDS.iter().find(|it| schema.get(it).is_some()) {
        return Err(format!(
            "{place} uses {keyword}, which some clients reject: write out one type"
        ));
    }
    if depth > DEEPEST_SCHEMA {
        return Err(format!(
            "{place} is over the limit of {DEEPEST_SCHEMA} levels deep"
        ));
    }
    let kind = type_of(schema).ok_or_else(|| {
        format!("{place} needs one type: string, number, integer, boolean, array or object")
    })?;
    let mut listed = json!({"type": kind});
    for keyword in PASSED_KEYWORDS {
        let Some(value) = schema.get(keyword) else {
            continue;
        };
        let is_bound = keyword.starts_with("min") || keyword.starts_with("max");
        match keyword {
            "default" => {}
            _ if is_bound && !value.is_number() => {
                return Err(format!("the {keyword} of {place} must be a number"));
            }
            _ if !is_bound && !value.is_string() => {
                return Err(format!("the {keyword} of {place} must be a string"));
            }
            _ => {}
        }
        listed[keyword] = value.clone();
    }
    match schema.get("enum") {
        None => {}
        Some(Value::Array(allowed))
            if kind == "string" && allowed.iter().all(Value::is_string) && !allowed.is_empty() =>
        {
            listed["enum"] = allowed.clone().into();
        }
        Some(allowed @ Value::Array(_)) if kind != "string" => {
            let before = listed["description"].as_str().unwrap_or_default();
            listed["description"] = format!("{before} One of {allowed}").trim().into();
        }
        Some(_) => return Err(format!("the enum of {place} must be a list of {kind}s")),
    }
    match kind {
        "array" => {
            listed["items"] = portable(&schema["items"], &format!("an item of {place}"), depth + 1)?
        }
        "object" => add_members(schema, &mut listed, place, depth)?,
        _ => {}
    }
    Ok(listed)
}

fn add_members(
    schema: &Value,
    listed: &mut Value,
    place: &str,
    depth: usize,
) -> Result<(), String> {
    let mut properties = Map::new();
    if let Some(declared) = schema.get("properties") {
        let declared = declared
            .as_object()
            .ok_or_else(|| format!("the properties of {place} must be a table"))?;
        for (name, property) in declared {
            let place = format!("the property {}", quoted(name));
            properties.insert(name.clone(), portable(property, &place, depth + 1)?);
        }
    }
    if let Some(required) = schema.get("required") {
        let is_property = |name: &Value| {
            name.as_str()
                .is_some_and(|name| properties.contains_key(name))
        };
        if !required
            .as_array()
            .is_some_and(|names| names.iter().all(is_property))
        {
            return Err(format!(
                "the required list of {place} must name only its properties"
            ));
        }
        listed["required"] = required.clone();
    }
    listed["properties"] = properties.into();
    listed["additionalProperties"] = (schema["additionalProperties"] != false).into();
    Ok(())
}

/// Null is how a client leaves an argument out, so `["string", "null"]` is one type.
fn type_of(schema: &Value) -> Option<&str> {
    let kind = match &schema["type"] {
        Value::Null if schema["enum"][0].is_string() => "string",
        Value::Array(kinds) => match Vec::from_iter(kinds.iter().filter(|it| *it != "null"))[..] {
            [only] => only.as_str()?,
            _ => return None,
        },
        kind => kind.as_str()?,
    };
    ["string", "number", "integer", "boolean", "array", "object"]
        .contains(&kind)
        .then_some(kind)
}
