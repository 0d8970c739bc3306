//! JSON with comments and trailing commas.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use super::Document;

/// No editor reads the parser's other liberties, so such a file is broken and should be said to be.
const AS_EDITORS_READ: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub fn parse(text: &str) -> Result<CstRootNode> {
    let root = CstRootNode::parse(text, &AS_EDITORS_READ).map_err(|error| {
        anyhow!(
            "line {} is not valid JSON ({})",
            error.line_display(),
            error.kind()
        )
    })?;
    if let Some(object) = root.object_value_or_create() {
        refuse_repeated_keys(&object)?;
    }
    Ok(root)
}

/// An editor would obey one of the two, and we might edit the other.
fn refuse_repeated_keys(object: &CstObject) -> Result<()> {
    let mut seen = HashSet::new();
    for property in object.properties() {
        let name = property.decoded_name().unwrap_or_default();
        // People write comments as repeated "//" keys.
        let is_comment = name.starts_with("//");
        ensure!(
            is_comment || seen.insert(name.clone()),
            "the key {name:?} appears twice in one object"
        );
        property
            .object_value()
            .as_ref()
            .map_or(Ok(()), refuse_repeated_keys)?;
    }
    Ok(())
}

impl Document for CstRootNode {
    fn value(&self) -> Result<Value> {
        self.to_serde_value()
            .context("it holds a string that is not valid JSON")
    }

    fn set(&mut self, parent: &[&str], key: &str, value: &Value) -> Option<()> {
        let parent = object_at(self, parent)?;
        match parent.get(key) {
            Some(property) => property.set_value(input(value)),
            None => drop(parent.append(key, input(value))),
        }
        Some(())
    }

    fn remove(&mut self, parent: &[&str], key: &str) -> Option<()> {
        object_at(self, parent)?.get(key)?.remove();
        Some(())
    }

    fn text(&self) -> String {
        self.to_string()
    }
}

fn object_at(root: &CstRootNode, path: &[&str]) -> Option<CstObject> {
    path.iter()
        .try_fold(root.object_value()?, |object, key| object.object_value(key))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .iter()
                .map(|(key, value)| (key.clone(), input(value)))
                .collect(),
        ),
    }
}
