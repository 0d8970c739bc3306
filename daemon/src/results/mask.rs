//! Hides known secrets in errors, process output and logs.

use std::ops::Range;

use memchr::memmem;

use crate::backend::escape;

const MASK: &str = "[redacted]";
/// Masking a value as short as `true` would damage more text than it protects.
const SHORTEST_SECRET: usize = 8;

/// Whether a variable, field or query parameter of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_plain_key = name == "key" || name.ends_with("public_key") || name.ends_with("publickey");
    ["password", "passwd", "passphrase", "secret", "credential"]
        .iter()
        .any(|word| name.contains(word))
        || ["token", "_pass", "authorization", "signature"]
            .iter()
            .any(|word| name.ends_with(word))
        || (name.ends_with("key") && !is_plain_key)
}

#[derive(Clone, Default)]
pub struct Masker {
    spellings: Vec<String>,
}

impl Masker {
    pub fn new<S: AsRef<str>>(secrets: impl IntoIterator<Item = S>) -> Self {
        let mut spellings = Vec::new();
        for secret in secrets {
            let secret = secret.as_ref();
            if secret.len() >= SHORTEST_SECRET {
                let json = serde_json::Value::from(secret).to_string();
                spellings.extend([
                    secret.into(),
                    escape(secret),
                    json[1..json.len() - 1].into(),
                ]);
            }
        }
        spellings.sort();
        spellings.dedup();
        Self { spellings }
    }

    /// Hides the known secrets, and the passwords and tokens of any URL.
    pub fn apply(&self, text: &str) -> String {
        // All are found before any is hidden, since hiding one could break up another.
        let mut spans: Vec<_> = url_passwords(text).chain(query_secrets(text)).collect();
        for spelling in &self.spellings {
            let starts = memmem::find_iter(text.as_bytes(), spelling);
            spans.extend(starts.map(|start| start..start + spelling.len()));
        }
        spans.sort_by_key(|span| span.start);
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        for span in spans {
            if span.start >= done {
                masked.extend([&text[done..span.start], MASK]);
            }
            done = done.max(span.end);
        }
        masked + &text[done..]
    }
}

fn ends_url(character: char) -> bool {
    character.is_whitespace() || "\"'<>\\".contains(character)
}

fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(text.as_bytes(), "://").filter_map(|scheme_end| {
        let start = scheme_end + "://".len();
        let authority = text[start..].split(|c| c == '/' || ends_url(c)).next()?;
        let (colon, at) = (authority.find(':')?, authority.rfind('@')?);
        (colon < at).then_some(start + colon + 1..start + at)
    })
}

fn query_secrets(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('=') {
        let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
        let name = &before[lead.len()..];
        // Go writes an ampersand in JSON as an escape.
        let is_parameter = lead.ends_with(['?', '&']) || name.starts_with("u0026");
        rest = after;
        if is_parameter && is_secret_name(name) {
            rest = after.trim_start_matches(|c| c != '&' && !ends_url(c));
            spans.push(text.len() - after.len()..text.len() - rest.len());
        }
    }
    spans
}
