//! A call's arguments after checking: only declared ones, under their first names, in declared order.

use serde_json::{Map, Value};

use super::{Dialect, Tool};
use crate::results::{Failure, quoted};

/// Gemini CLI adds this to calls for its own scheduling.
const CLIENT_ARGUMENT: &str = "wait_for_previous";

#[derive(Clone, Debug, Default)]
pub struct Arguments(pub Map<String, Value>);

impl Arguments {
    pub fn check(
        tool: &Tool,
        dialect: Dialect,
        mut given: Map<String, Value>,
    ) -> Result<Self, Failure> {
        given.shift_remove(CLIENT_ARGUMENT);
        let is_declared = |name: &str| {
            tool.arguments
                .iter()
                .any(|argument| argument.name == name || argument.later_name == Some(name))
        };
        let takes_undeclared = tool.custom.as_ref().is_some_and(|it| it.takes_undeclared);
        // A misspelt filter must never become an unfiltered read.
        if let Some(unknown) = given
            .keys()
            .find(|name| !takes_undeclared && !is_declared(name))
        {
            let known: Vec<_> = tool
                .arguments
                .iter()
                .filter_map(|a| a.name_in(dialect))
                .collect();
            let known = if known.is_empty() {
                "no arguments".into()
            } else {
                known.join(", ")
            };
            return Err(Failure::new(format!(
                "Unknown argument {}. Nothing was done.",
                quoted(unknown)
            ))
            .advise(format!("{} takes {known}.", tool.name_in(dialect))));
        }
        let mut checked = Map::new();
        for argument in &tool.arguments {
            let mut take = |name| {
                given
                    .shift_remove(name)
                    .map_or(Ok(None), |value| argument.accept(value))
            };
            let first = take(&*argument.name)?;
            let later = argument.later_name.map_or(Ok(None), take)?;
            let shown = argument.name_in(dialect).unwrap_or(&argument.name);
            if first.is_some() && later.is_some() && first != later {
                let name = quoted(shown);
                return Err(Failure::new(format!(
                    "Argument {name} is given under both its names."
                )));
            }
            match first.or(later).or_else(|| argument.default.clone()) {
                Some(value) => drop(checked.insert(argument.name.to_string(), value)),
                None if argument.is_required && argument.dialect.is_none() => {
                    return Err(Failure::new(format!(
                        "Argument {} is required.",
                        quoted(shown)
                    )));
                }
                None => {}
            }
        }
        checked.extend(given);
        Ok(Self(checked))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn optional_text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    /// A string argument, or "" when it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.optional_text(name).unwrap_or_default()
    }

    pub fn texts(&self, name: &str) -> Vec<&str> {
        let items = self.get(name).and_then(Value::as_array);
        items
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == Some(&Value::Bool(true))
    }

    /// A number argument that must be whole and not negative.
    pub fn count(&self, name: &str) -> Result<Option<usize>, Failure> {
        let invalid = || {
            Failure::new(format!(
                "Argument \"{name}\" must be a whole number, 0 or more."
            ))
        };
        self.get(name)
            .map(|value| value.as_u64().map(|n| n as usize).ok_or_else(invalid))
            .transpose()
    }

    /// `template` with each `{name}` replaced by what `spell` makes of that argument's text.
    pub fn fill<E>(
        &self,
        template: &str,
        mut spell: impl FnMut(&str, &str) -> Result<String, E>,
    ) -> Result<String, E> {
        let mut filled = String::new();
        let mut rest = template;
        while let Some((before, (name, after))) = rest
            .split_once('{')
            .and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        {
            let value = self.get(name).map(plain_text).unwrap_or_default();
            filled.extend([before, &spell(name, &value)?]);
            rest = after;
        }
        Ok(filled + rest)
    }
}

/// A value as it stands in a path or a query: a string as itself, anything else as JSON.
pub fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
