//! MiniJinja expressions, with no I/O and a bound on their work.
//!
//! Fuel alone is no bound, since printing, hashing or comparing a value is not charged by its size.
//! So no value may be larger than the input that is weighed here: `syntax` refuses the operators
//! that would repeat it, and `filters` has only filters that do not, or that pay for it.

use std::sync::LazyLock;

use minijinja::{Environment, Error, ErrorKind};
use serde_json::Value as Json;

use super::{filters, syntax, values};
use crate::results::quoted;

/// A unit pays for one instruction or for 64 bytes made, so this bounds memory as well as time.
const FUEL: u64 = 250_000;
/// For all the uses of variables together. It lets the largest file be named twice.
const LARGEST_INPUT: usize = 32 << 20;
const OVER_LIMIT: &str = "it is over the limit on an expression's work";

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::empty();
    environment.set_fuel(Some(FUEL));
    filters::add_to(&mut environment);
    environment
});

pub struct Expression {
    compiled: minijinja::Expression<'static, 'static>,
    source: String,
}

impl Expression {
    /// `variables` are the names that it may use.
    pub fn compile(source: &str, variables: &[&str]) -> Result<Self, String> {
        syntax::check(source)?;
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
            None => Ok(Self {
                compiled,
                source: source.into(),
            }),
        }
    }

    /// The error may hold the words of the file or of the backend.
    pub fn evaluate(&self, variables: &Json) -> Result<Json, String> {
        let mut room = LARGEST_INPUT;
        for (name, variable) in variables.as_object().into_iter().flatten() {
            for (start, _) in self.source.match_indices(name) {
                let used = named_part(variable, &self.source[start + name.len()..]);
                room = room.checked_sub(values::weight(used)).ok_or(OVER_LIMIT)?;
            }
        }
        let value = self
            .compiled
            .eval(values::from_json(variables))
            .map_err(|error| describe(&error))?;
        values::to_json(&value)
    }
}

/// The part of `value` that the source after its name picks out with `.key`s.
fn named_part<'a>(value: &'a Json, after: &str) -> &'a Json {
    let Some(rest) = after.strip_prefix('.').filter(|_| value.is_object()) else {
        return value;
    };
    match rest.split_at(syntax::word_length(rest)) {
        ("", _) => value,
        (key, after) => named_part(&value[key], after),
    }
}

fn describe(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => OVER_LIMIT.into(),
        (ErrorKind::InvalidOperation, Some(detail)) => detail.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}
