//! Guards the places that build a tree from someone else's JSON. A tree costs about a hundred bytes
//! a value, so a limit on the text's length bounds neither its memory nor its time.

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const MOST_VALUES: usize = 500_000;
/// Shorter text can do no harm, so an ordinary call pays nothing.
const HARMLESS_LENGTH: usize = 8 << 10;
/// serde_json parses the string under this key as JSON again, with its depth limit reset, which
/// lets nested strings overflow the stack.
const REPARSED_KEY: &str = "$serde_json::private::RawValue";
/// How serde_json hands a visitor a number that it keeps digit for digit.
const NUMBER_KEY: &str = "$serde_json::private::Number";

/// Work on more bytes than this would hold up other sessions, so it leaves the runtime's thread.
pub const LARGE: usize = 64 << 10;

/// Whether the tree takes more than [`LARGE`] bytes. Looks at no more than that.
pub fn is_large(members: &Map<String, Value>) -> bool {
    fn spend(value: &Value, budget: usize) -> Option<usize> {
        let budget = budget.checked_sub(size_of::<Value>())?;
        match value {
            Value::String(text) => budget.checked_sub(text.len()),
            Value::Array(items) => items
                .iter()
                .try_fold(budget, |left, item| spend(item, left)),
            Value::Object(members) => spend_on_members(members, budget),
            _ => Some(budget),
        }
    }
    fn spend_on_members(members: &Map<String, Value>, budget: usize) -> Option<usize> {
        members.iter().try_fold(budget, |left, (key, value)| {
            spend(value, left.checked_sub(key.len())?)
        })
    }
    spend_on_members(members, LARGE).is_none()
}

/// The error completes a sentence such as "The request …". Broken JSON is left to the real parse.
pub fn check_size(text: &[u8]) -> Result<(), &'static str> {
    let mut census = Census::default();
    if text.len() > HARMLESS_LENGTH {
        let _ = (&mut census).deserialize(&mut serde_json::Deserializer::from_slice(text));
    }
    census.refusal.map_or(Ok(()), Err)
}

#[derive(Default)]
struct Census {
    values: usize,
    refusal: Option<&'static str>,
}

impl Census {
    fn refuse<E: Error>(&mut self, refusal: &'static str) -> Result<(), E> {
        self.refusal = Some(refusal);
        Err(E::custom(refusal))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Census {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        self.values += 1;
        if self.values > MOST_VALUES {
            return self.refuse("is over the limit of 500,000 JSON values");
        }
        input.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($scalar:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $scalar)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for &mut Census {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    accept! {
        visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            match &*key {
                REPARSED_KEY => return self.refuse("has a key that serde_json reserves"),
                NUMBER_KEY => drop(members.next_value::<String>()?),
                _ => members.next_value_seed(&mut *self)?,
            }
        }
        Ok(())
    }
}
