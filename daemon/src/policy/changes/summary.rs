//! A call's arguments as the log may store them.

use serde_json::Value;

use crate::results::{Masker, is_secret_name};

const LONGEST_TEXT: usize = 1000;
const MOST_ITEMS: usize = 50;
/// Shared by all the values of one call's arguments.
const ARGUMENTS_ROOM: usize = 4000;

/// `arguments` as they may be stored: secrets masked, large values summarised.
pub fn summarise(arguments: &serde_json::Map<String, Value>, masker: &Masker) -> Value {
    let mut summary = Summary {
        masker,
        room: ARGUMENTS_ROOM,
    };
    // The small ones first, so that a row's data cannot crowd out its id.
    let mut summarised = serde_json::Map::from_iter(
        arguments
            .keys()
            .map(|name| (masker.apply(name), Value::Null)),
    );
    let mut order: Vec<_> = arguments.iter().collect();
    order.sort_by_key(|(_, value)| value.is_object() || value.is_array());
    for (name, value) in order.into_iter().take(MOST_ITEMS) {
        summarised[&masker.apply(name)] = summary.member(is_secret_name(name), value);
    }
    summarised.into()
}

struct Summary<'a> {
    masker: &'a Masker,
    room: usize,
}

impl Summary<'_> {
    fn member(&mut self, is_secret: bool, value: &Value) -> Value {
        if is_secret && !value.is_null() && !value.is_boolean() {
            "[redacted]".into()
        } else {
            self.value(value)
        }
    }

    fn value(&mut self, value: &Value) -> Value {
        self.room = self.room.saturating_sub(8);
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Number(number) if number.as_str().len() > 100 => {
                self.text(number.as_str()).into()
            }
            Value::Array(items) => {
                let mut kept = Vec::new();
                while kept.len() < items.len().min(MOST_ITEMS) && self.room > 0 {
                    kept.push(self.value(&items[kept.len()]));
                }
                let left = items.len() - kept.len();
                kept.extend((left > 0).then(|| format!("[{left} more]").into()));
                kept.into()
            }
            Value::Object(members) => {
                let mut kept = serde_json::Map::new();
                for (index, (name, member)) in members.iter().enumerate() {
                    if index == MOST_ITEMS || self.room == 0 {
                        kept.insert(
                            "…".into(),
                            format!("[{} more]", members.len() - index).into(),
                        );
                        break;
                    }
                    // In a row, a column called `key` is more likely a secret than a file's name.
                    let is_secret = is_secret_name(name)
                        || name.eq_ignore_ascii_case("key")
                        || name == "base64";
                    kept.insert(self.text(name), self.member(is_secret, member));
                }
                kept.into()
            }
            other => other.clone(),
        }
    }

    fn text(&mut self, text: &str) -> String {
        if text.len() > LONGEST_TEXT.min(self.room.max(40)) {
            return format!("[{} bytes]", text.len());
        }
        self.room = self.room.saturating_sub(text.len());
        // A column may hold JSON as text, with secrets of its own.
        match serde_json::from_str::<Value>(text) {
            Ok(inner) if inner.is_object() || inner.is_array() => self.value(&inner).to_string(),
            _ => self.masker.apply(text),
        }
    }
}
