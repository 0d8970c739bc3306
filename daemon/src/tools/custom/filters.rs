//! The filters, tests and functions that an expression may use.

use minijinja::value::{Rest, Value, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, filters, functions, tests};

use super::values;
use crate::backend;

/// Our own filters are not charged for each item that they visit.
const LONGEST_LIST: usize = 10_000;
const LONGEST_OPTIONS: usize = 300;

pub fn add_to(environment: &mut Environment) {
    macro_rules! stock_filters {
        ($($name:ident)*) => { $(environment.add_filter(stringify!($name), filters::$name);)* };
    }
    macro_rules! stock_filters_with_options {
        ($($name:ident)*) => { $(add_with_options(environment, stringify!($name), Value::from_function(filters::$name));)* };
    }
    stock_filters!(abs default first float int last length list lower replace round split string upper);
    stock_filters_with_options!(join max min rejectattr selectattr sort sum trim unique);
    add_with_options(environment, "pick", Value::from_function(pick));
    add_with_options(environment, "pluck", Value::from_function(pluck));
    environment.add_filter("quote", quote);
    environment.add_filter("segment", segment);
    environment.add_filter("times", times);
    environment.add_filter("tojson", to_json_text);
    environment.add_test("defined", tests::is_defined);
    environment.add_test("none", tests::is_none);
    environment.add_test("eq", tests::is_eq);
    environment.add_function("dict", functions::dict);
    environment.add_function("fail", |message: &str| Err::<Value, _>(refusal(message)));
}

/// For a filter that applies its options to each item, and is not charged for their size.
fn add_with_options(environment: &mut Environment, name: &'static str, filter: Value) {
    environment.add_filter(
        name,
        move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
            let arguments = Vec::from_iter(arguments.0.into_iter().map(Value::from));
            let options = Value::from_iter(arguments.iter().skip(1).cloned());
            if to_json_text(&options)?.len() > LONGEST_OPTIONS {
                return Err(refusal(&format!(
                    "the arguments of {name} are over the limit of {LONGEST_OPTIONS} bytes"
                )));
            }
            filter.call(state, &arguments)
        },
    );
}

fn refusal(message: &str) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.to_owned())
}

fn text(value: &Value) -> Result<String, Error> {
    match value.kind() {
        ValueKind::String | ValueKind::Number => Ok(value.to_string()),
        _ => Err(refusal("segment and quote take a string or a number")),
    }
}

/// A value as exactly one segment of a path.
fn segment(value: &Value) -> Result<String, Error> {
    backend::segment("segment", &text(value)?)
        .map_err(|_| refusal("a path segment cannot be empty, \".\" or \"..\""))
}

/// A value as one string literal of a PocketBase filter.
fn quote(value: &Value) -> Result<String, Error> {
    let text = text(value)?;
    // Releases differ on what a backslash escapes, and one reading ends the literal early.
    if text.contains('\\') {
        return Err(refusal("a filter's value cannot hold a backslash"));
    }
    Ok(format!("'{}'", text.replace('\'', "\\'")))
}

/// MiniJinja's own takes an indent of any width.
fn to_json_text(value: &Value) -> Result<String, Error> {
    let json = values::to_json(value).map_err(|problem| refusal(&problem))?;
    Ok(json.to_string())
}

fn times(left: Value, right: Value) -> Result<Value, Error> {
    if left.is_integer() && right.is_integer() {
        let product = i128::try_from(left)?.checked_mul(right.try_into()?);
        return product
            .map(Value::from)
            .ok_or_else(|| refusal("the product is too large"));
    }
    Ok((f64::try_from(left)? * f64::try_from(right)?).into())
}

/// An object with only the given keys, or a list of such objects.
fn pick(value: &Value, keys: Rest<Value>) -> Result<Value, Error> {
    let keys: Option<Vec<_>> = keys.iter().map(|key| key.as_str().zip(Some(key))).collect();
    let keys = keys.ok_or_else(|| refusal("pick takes the names of keys"))?;
    let of_one = |object: &Value| {
        let member = |&(name, key): &(&str, &Value)| {
            let found = object.get_attr(name).ok().filter(|it| !it.is_undefined())?;
            Some((key.clone(), found))
        };
        Ok(Value::from_pairs(keys.iter().filter_map(member)))
    };
    match value.kind() {
        ValueKind::Map => of_one(value),
        _ => for_each(value, of_one),
    }
}

/// The value under `key` in each object of a list.
fn pluck(list: &Value, key: &str) -> Result<Value, Error> {
    for_each(list, |object| object.get_attr(key))
}

fn for_each(list: &Value, change: impl Fn(&Value) -> Result<Value, Error>) -> Result<Value, Error> {
    let items: Vec<_> = list.try_iter()?.take(LONGEST_LIST + 1).collect();
    if list.is_undefined() || items.len() > LONGEST_LIST {
        return Err(refusal("pick and pluck take a list of at most 10000 items"));
    }
    items.iter().map(change).collect()
}
