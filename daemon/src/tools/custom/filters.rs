//! The filters, tests and functions that an expression may use.

use minijinja::value::{Rest, Value, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, filters, functions, tests};

use super::{metering, values};
use crate::backend;

/// Our own filters are not charged for each item that they visit.
const LONGEST_LIST: usize = 10_000;

pub fn add_to(environment: &mut Environment) {
    macro_rules! stock_filters {
        ($($name:ident)*) => { $(environment.add_filter(stringify!($name), filters::$name);)* };
    }
    macro_rules! metered {
        ($meter:ident: $($name:ident = $filter:path),*) => {
            $(environment.add_filter(stringify!($name), metering::$meter(Value::from_function($filter)));)*
        };
    }
    stock_filters!(abs default first float int last length list lower replace round string upper);
    metered!(comparing: max = filters::max, min = filters::min, sort = filters::sort, unique = filters::unique);
    metered!(with_short_options: join = filters::join, sum = metering::sum);
    metered!(with_short_options: selectattr = filters::selectattr, rejectattr = filters::rejectattr);
    metered!(with_short_options: contains = contains, pick = pick, pluck = pluck);
    environment.add_filter("split", metering::split);
    environment.add_filter("trim", metering::trim);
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

pub fn refusal(message: &str) -> Error {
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
pub fn to_json_text(value: &Value) -> Result<String, Error> {
    let json = values::to_json(value).map_err(|problem| refusal(&problem))?;
    Ok(json.to_string())
}

fn contains(state: &State, whole: &Value, part: &Value) -> Result<bool, Error> {
    tests::is_in(state, part, whole)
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
