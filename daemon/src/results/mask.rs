//! Hides known secrets in errors, process output and logs.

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
    /// Longest first, so that a secret which contains another is hidden whole.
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
        spellings.sort_by(|a: &String, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        spellings.dedup();
        Self { spellings }
    }

    /// Hides the known secrets, and the passwords and tokens of any URL.
    pub fn apply(&self, text: &str) -> String {
        let mut masked = mask_query_values(&mask_url_passwords(text));
        for spelling in &self.spellings {
            if masked.contains(spelling) {
                masked = masked.replace(spelling, MASK);
            }
        }
        masked
    }
}

fn ends_url(character: char) -> bool {
    character.is_whitespace() || "\"'<>\\".contains(character)
}

fn mask_url_passwords(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut masked = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        masked.push_str("://");
        let authority = &piece[..piece
            .find(|c| c == '/' || ends_url(c))
            .unwrap_or(piece.len())];
        match (authority.find(':'), authority.rfind('@')) {
            (Some(colon), Some(at)) if colon < at => {
                masked.extend([&piece[..=colon], MASK, &piece[at..]])
            }
            _ => masked.push_str(piece),
        }
    }
    masked
}

fn mask_query_values(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('=') {
        masked.extend([before, "="]);
        let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
        let name = &before[lead.len()..];
        // Go writes an ampersand in JSON as an escape.
        let is_parameter = lead.ends_with(['?', '&']) || name.starts_with("u0026");
        rest = after;
        if is_parameter && is_secret_name(name) {
            masked.push_str(MASK);
            rest = after.trim_start_matches(|c| c != '&' && !ends_url(c));
        }
    }
    masked + rest
}
