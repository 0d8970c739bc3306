//! MiniJinja expressions, with no I/O and a bound on their work.

use std::sync::LazyLock;

use minijinja::value::{Rest, Value};
use minijinja::{Environment, Error, ErrorKind};

use super::values;
use crate::backend;
use crate::results::quoted;

/// A unit pays for one instruction or for 64 bytes made, so this bounds memory as well as time.
const FUEL: u64 = 100_000;
const LONGEST_SOURCE: usize = 2000;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.add_filter("segment", segment);
    environment.add_filter("quote", quote);
    environment.add_filter("pick", pick);
    environment.add_function("fail", |message: String| Err::<Value, _>(refusal(message)));
    environment
});

pub struct Expression(minijinja::Expression<'static, 'static>);

impl Expression {
    /// `variables` are the names that it may use.
    pub fn compile(source: &str, variables: &[&str]) -> Result<Self, String> {
        if source.len() > LONGEST_SOURCE {
            return Err(format!("it is over the limit of {LONGEST_SOURCE} bytes"));
        }
        let compiled = ENVIRONMENT
            .compile_expression_owned(source.to_owned())
            .map_err(|error| describe(&error))?;
        let is_known = |name: &String| {
            variables.contains(&name.as_str())
                || ENVIRONMENT.globals().any(|(global, _)| global == name)
        };
        match compiled
            .undeclared_variables(false)
            .iter()
            .find(|name| !is_known(name))
        {
            Some(name) => Err(format!(
                "{} is not one of its variables: {}",
                quoted(name),
                variables.join(", ")
            )),
            None => Ok(Self(compiled)),
        }
    }

    /// The error may hold the words of the file or of the backend.
    pub fn evaluate(&self, variables: &serde_json::Value) -> Result<serde_json::Value, String> {
        let value = self
            .0
            .eval(values::from_json(variables))
            .map_err(|error| describe(&error))?;
        values::to_json(&value)
    }
}

fn describe(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => "it is over the limit on an expression's work".into(),
        (ErrorKind::InvalidOperation, Some(detail)) => detail.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

/// A value as exactly one segment of a path.
fn segment(value: String) -> Result<String, Error> {
    backend::segment("segment", &value)
        .map_err(|_| refusal("a path segment cannot be empty, \".\" or \"..\""))
}

/// A value as one string literal of a PocketBase filter.
fn quote(value: String) -> Result<String, Error> {
    // A filter can escape a quote, and has no way to escape a backslash before one.
    if value.ends_with('\\') || value.contains("\\'") {
        return Err(refusal(
            "a filter's value cannot have a backslash at its end or before a quote",
        ));
    }
    Ok(format!("'{}'", value.replace('\'', "\\'")))
}

/// An object with only the given keys.
fn pick(object: Value, keys: Rest<String>) -> Result<Value, Error> {
    let members = keys
        .iter()
        .map(|key| Ok((key.clone(), object.get_attr(key)?)));
    Ok(Value::from_pairs(
        members.collect::<Result<Vec<_>, Error>>()?,
    ))
}
