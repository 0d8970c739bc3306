//! A call's arguments as the log may store them.

use serde_json::Value;

use crate::results::{Masker, is_secret_name};

const LONGEST_TEXT: usize = 1000;
const MOST_ITEMS: usize = 50;
/// Shared by all the values of one call's arguments.
const ARGUMENTS_ROOM: usize = 4000;
const MASK: &str = "[redacted]";
/// The arguments that hold SQL.
const CODE: [&str; 2] = ["query", "sql"];
const SHORT_SECRET_NAMES: [&str; 7] = ["base64", "pass", "pwd", "pin", "otp", "jwt", "cookie"];
const SECRET_LABELS: [&str; 2] = ["Bearer ", "PRIVATE KEY-----"];

/// `arguments` as they may be stored: secrets masked, large values summarised.
pub fn summarise(arguments: &serde_json::Map<String, Value>, masker: &Masker) -> Value {
    let mut summary = Summary {
        masker,
        room: ARGUMENTS_ROOM,
    };
    let mut kept: Vec<_> = arguments.iter().take(MOST_ITEMS).collect();
    let mut summarised = serde_json::Map::new();
    // The small ones first, so that a row's data cannot crowd out its id.
    kept.sort_by_key(|(_, value)| value.is_object() || value.is_array());
    for (name, value) in kept {
        let value = match value.as_str().filter(|_| CODE.contains(&name.as_str())) {
            Some(code) => summary.text(&without_secret_literals(code)).into(),
            None if name == "value" => summary.member(is_secret_pair(arguments), value),
            None => summary.member(is_secret_argument(name), value),
        };
        summarised.insert(summary.text(name), value);
    }
    summarised.into()
}

fn is_secret_argument(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let singular = name.strip_suffix('s').unwrap_or(&name);
    [&name, singular]
        .iter()
        .any(|name| is_secret_name(name) || SHORT_SECRET_NAMES.contains(name))
}

/// In a row, a column called `key` is more likely a secret than a file's name.
fn is_secret_column(name: &str) -> bool {
    is_secret_argument(name)
        || ["key", "keys"]
            .iter()
            .any(|key| name.eq_ignore_ascii_case(key))
}

/// A row of a table of settings, or a header, such as `{"name": "smtp_password", "value": "…"}`.
fn is_secret_pair(members: &serde_json::Map<String, Value>) -> bool {
    let name_in = |column| members.get(column)?.as_str();
    let mut names = ["name", "key"].into_iter().filter_map(name_in);
    names.any(is_secret_argument)
}

/// Nothing says which literal of a statement is the password, so one that names any loses them all.
fn without_secret_literals(code: &str) -> String {
    let mut words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
    match code.find(['\'', '"']) {
        Some(first) if words.any(is_secret_argument) => format!("{}{MASK}", &code[..first]),
        _ => code.into(),
    }
}

/// Where a secret begins that its text announces, as in `password=…` or `Authorization: …`.
/// Nothing says where it ends.
fn start_of_labelled_secret(text: &str) -> Option<usize> {
    let after_names = text.match_indices(['=', ':']).filter_map(|(sign, _)| {
        let before = text[..sign].trim_end_matches([' ', '"', '\'']);
        let mut words = before.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
        is_secret_argument(words.next()?).then_some(sign + 1)
    });
    let labels = SECRET_LABELS.iter();
    let after_labels = labels.filter_map(|label| Some(text.find(label)? + label.len()));
    after_names.take(1).chain(after_labels).min()
}

/// A Rebase API key or a JSON Web Token, whatever field it is in.
fn is_token(word: &str) -> bool {
    word.len() >= 20 && (word.starts_with("rk_") || (word.starts_with("eyJ") && word.contains('.')))
}

struct Summary<'a> {
    masker: &'a Masker,
    room: usize,
}

impl Summary<'_> {
    fn member(&mut self, is_secret: bool, value: &Value) -> Value {
        if is_secret && !value.is_null() && !value.is_boolean() {
            MASK.into()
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
                    let is_secret =
                        is_secret_column(name) || (name == "value" && is_secret_pair(members));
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
            _ => {
                let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
                let tokens = words.filter(|word| is_token(word));
                let masked = tokens.fold(self.masker.apply(text), |text, token| {
                    text.replace(token, MASK)
                });
                match start_of_labelled_secret(&masked) {
                    Some(start) => format!("{}{MASK}", &masked[..start]),
                    None => masked,
                }
            }
        }
    }
}
