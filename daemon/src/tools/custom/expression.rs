//! MiniJinja expressions, with no I/O and a bound on their work.
//!
//! Fuel alone is no bound. Repeating a list costs none, and printing or hashing the result is not
//! always charged. So nothing here can repeat a value: there is no `*`, `range`, `batch` or `map`.

use std::sync::LazyLock;

use minijinja::{Environment, Error, ErrorKind};

use super::{filters, values};
use crate::results::quoted;

/// A unit pays for one instruction or for 64 bytes made, so this bounds memory as well as time.
const FUEL: u64 = 100_000;
/// For all the uses of variables together, each counted in full. No value can be larger than that.
const LARGEST_INPUT: usize = 160 << 20;
const OVER_LIMIT: &str = "it is over the limit on an expression's work";
const LONGEST_SOURCE: usize = 2000;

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
        if source.len() > LONGEST_SOURCE {
            return Err(format!("it is over the limit of {LONGEST_SOURCE} bytes"));
        }
        if has_asterisk_operator(source) {
            return Err("there is no * operator: multiply numbers with a|times(b)".into());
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
            None => Ok(Self {
                compiled,
                source: source.into(),
            }),
        }
    }

    /// The error may hold the words of the file or of the backend.
    pub fn evaluate(&self, variables: &serde_json::Value) -> Result<serde_json::Value, String> {
        let used = |(name, value): (&String, _)| match self.source.matches(name).count() {
            0 => 0,
            uses => values::length(value)
                .saturating_mul(uses)
                .min(LARGEST_INPUT),
        };
        if variables
            .as_object()
            .into_iter()
            .flatten()
            .map(used)
            .sum::<usize>()
            >= LARGEST_INPUT
        {
            return Err(OVER_LIMIT.into());
        }
        let value = self
            .compiled
            .eval(values::from_json(variables))
            .map_err(|error| describe(&error))?;
        values::to_json(&value)
    }
}

fn has_asterisk_operator(source: &str) -> bool {
    let (mut bytes, mut open_quote) = (source.bytes(), None);
    while let Some(byte) = bytes.next() {
        match (open_quote, byte) {
            (None, b'*') => return true,
            (None, b'"' | b'\'') => open_quote = Some(byte),
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(quote), _) if quote == byte => open_quote = None,
            _ => {}
        }
    }
    false
}

fn describe(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => OVER_LIMIT.into(),
        (ErrorKind::InvalidOperation, Some(detail)) => detail.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}
