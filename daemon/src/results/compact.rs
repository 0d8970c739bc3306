//! Checks a backend's JSON and strips its spacing without rebuilding it, so that numbers and key
//! order stay the backend's.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::Failure;

const MAX_DEPTH: usize = 128;

pub fn compact(body: &[u8]) -> Result<Cow<'_, str>, Failure> {
    let text = str::from_utf8(body).map_err(|_| Failure::not_json(body))?;
    let text = text.trim_start_matches('\u{feff}').trim_ascii();
    serde_json::from_str::<IgnoredAny>(text).map_err(|_| Failure::not_json(body))?;

    let bytes = text.as_bytes();
    let (mut stripped, mut copied) = (String::new(), 0);
    let (mut index, mut depth) = (0, 0);
    while let Some(&byte) = bytes.get(index) {
        match byte {
            b'"' => index = closing_quote(bytes, index + 1),
            b'[' | b'{' if depth == MAX_DEPTH => {
                return Err(Failure::new(
                    "The backend's JSON is over the limit of 128 levels deep.",
                ));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b' ' | b'\t' | b'\r' | b'\n' => {
                stripped.push_str(&text[copied..index]);
                copied = index + 1;
            }
            _ => {}
        }
        index += 1;
    }
    Ok(if copied == 0 {
        text.into()
    } else {
        (stripped + &text[copied..]).into()
    })
}

fn closing_quote(bytes: &[u8], mut index: usize) -> usize {
    while let Some(offset) = memchr::memchr2(b'"', b'\\', &bytes[index..]) {
        if bytes[index + offset] == b'"' {
            return index + offset;
        }
        index += offset + 2;
    }
    bytes.len()
}
