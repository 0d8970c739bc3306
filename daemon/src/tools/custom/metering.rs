//! Charges fuel for the work that MiniJinja's filters would do for nothing.

use minijinja::value::{Kwargs, Rest, Value, ValueKind, ValueOrKwargs};
use minijinja::{Error, State, filters};

use super::filters::{refusal, to_json_text};
use super::values;

const LONGEST_OPTIONS: usize = 300;
const BYTES_PER_FUEL: usize = 64;
/// Copying is much faster than the rest of what fuel pays for.
const COPIED_BYTES_PER_FUEL: usize = 1024;

/// For a filter that applies its options to each item, and is not charged for their size.
pub fn with_short_options(
    filter: Value,
) -> impl Fn(&mut State, Rest<ValueOrKwargs>) -> Result<Value, Error> {
    move |state, arguments| {
        let arguments = shorten(state, arguments)?;
        filter.call(state, &arguments)
    }
}

/// For a filter that compares items, which costs the same fuel whatever they hold.
pub fn comparing(
    filter: Value,
) -> impl Fn(&mut State, Rest<ValueOrKwargs>) -> Result<Value, Error> {
    move |state, arguments| {
        let mut arguments = shorten(state, arguments)?;
        let attribute = arguments.last().filter(|it| it.is_kwargs());
        let attribute = attribute.and_then(|it| it.get_attr("attribute").ok());
        let keys = attribute.map_or(1, |it| it.to_string().split(',').count());
        if let Some(items) = arguments.first_mut() {
            let mut walk = Walk::new(state, keys);
            *items = walk.solid(items)?;
            // Each comparison may copy both texts, and the longest may be in all of them.
            let copied = walk.longest_text.saturating_mul(items.len().unwrap_or(0));
            state.consume_fuel((copied / COPIED_BYTES_PER_FUEL) as u64)?;
        }
        filter.call(state, &arguments)
    }
}

/// MiniJinja's own makes all the pieces before it counts them.
pub fn split(
    state: &State,
    text: &Value,
    separator: Option<&str>,
    most: Option<i64>,
) -> Result<Value, Error> {
    let whole = text.as_str().unwrap_or_default();
    let pieces = match separator {
        Some(separator) => whole.split(separator).count(),
        None => whole.split_whitespace().count(),
    };
    let limit = most.and_then(|most| usize::try_from(most).ok());
    state.consume_fuel(pieces.min(limit.unwrap_or(usize::MAX)) as u64)?;
    filters::split(text, separator.map(Into::into), most)
}

/// Each character of the text is compared with each of `characters`.
pub fn trim(state: &State, text: &Value, characters: Option<&str>) -> Result<String, Error> {
    let text = text.to_string();
    let Some(characters) = characters else {
        return Ok(text.trim().into());
    };
    state.consume_fuel((text.len().saturating_mul(characters.len()) / BYTES_PER_FUEL) as u64)?;
    Ok(text.trim_matches(|it| characters.contains(it)).into())
}

/// Of numbers only. With a string or a list to start from, each step would copy all before it.
pub fn sum(
    state: &State,
    items: Value,
    attribute: Option<&str>,
    named: Kwargs,
) -> Result<Value, Error> {
    filters::sum(state, items, attribute, Some(0.into()), named)
}

/// The arguments of a filter, if all but its input are short.
fn shorten(state: &State, arguments: Rest<ValueOrKwargs>) -> Result<Vec<Value>, Error> {
    let mut arguments = Vec::from_iter(arguments.0.into_iter().map(Value::from));
    let options = arguments.get_mut(1..).unwrap_or_default();
    if to_json_text(&Value::from(options.to_vec()))?.len() > LONGEST_OPTIONS {
        return Err(refusal(&format!(
            "a filter's arguments are over the limit of {LONGEST_OPTIONS} bytes"
        )));
    }
    for option in options.iter_mut().filter(|it| !it.is_kwargs()) {
        *option = Walk::new(state, 1).solid(option)?;
    }
    Ok(arguments)
}

/// One visit to every part of a value, which pays for `passes` of them.
struct Walk<'a, 'template, 'environment> {
    state: &'a State<'template, 'environment>,
    passes: usize,
    longest_text: usize,
}

impl<'a, 'template, 'environment> Walk<'a, 'template, 'environment> {
    fn new(state: &'a State<'template, 'environment>, passes: usize) -> Self {
        Self {
            state,
            passes,
            longest_text: 0,
        }
    }

    /// A copy with no lazy part. A slice of one item may skip any number of others at each visit.
    fn solid(&mut self, value: &Value) -> Result<Value, Error> {
        let length = values::text_length(value);
        self.longest_text = self.longest_text.max(length);
        let fuel = self.passes * (1 + length / BYTES_PER_FUEL);
        self.state.consume_fuel(fuel as u64)?;
        match value.kind() {
            ValueKind::Seq | ValueKind::Iterable => {
                value.try_iter()?.map(|item| self.solid(&item)).collect()
            }
            ValueKind::Map => {
                let member = |key| Ok((self.solid(&key)?, self.solid(&value.get_item(&key)?)?));
                let members: Result<Vec<_>, Error> = value.try_iter()?.map(member).collect();
                Ok(Value::from_pairs(members?))
            }
            _ => Ok(value.clone()),
        }
    }
}
