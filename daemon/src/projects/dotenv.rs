//! Reads a `.env` file exactly as Node's `dotenv` does, since the Rebase CLI will read it that way.
//! The Rust crates differ from it: they expand `$`, stop at a junk line, or let the first key win.

use crate::environment::Environment;

const QUOTES: [char; 3] = ['\'', '"', '`'];
const LINE_ENDS: [char; 3] = ['\n', '\u{2028}', '\u{2029}'];

pub fn parse(bytes: &[u8]) -> Environment {
    let text = String::from_utf8_lossy(bytes)
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let mut pairs = Vec::new();
    let mut rest = skip_space(&text);
    while !rest.is_empty() {
        let exported = rest
            .strip_prefix("export")
            .filter(|after| after.starts_with(is_space));
        if let Some((key, after)) = exported
            .and_then(|after| key(skip_space(after)))
            .or_else(|| key(rest))
        {
            let length = quoted_length(after)
                .or_else(|| after.find(['#', '\n']))
                .unwrap_or(after.len());
            pairs.push((key.to_owned(), value(&after[..length])));
            rest = &after[length..];
        }
        rest = skip_space(
            rest.split_once(LINE_ENDS)
                .map_or("", |(_, next_line)| next_line),
        );
    }
    pairs.into_iter().collect()
}

/// JavaScript's idea of white space, which includes the byte order mark.
fn is_space(character: char) -> bool {
    (character.is_whitespace() && character != '\u{85}') || character == '\u{feff}'
}

fn skip_space(text: &str) -> &str {
    text.trim_start_matches(is_space)
}

/// A key and what follows its `=` or `: `.
fn key(text: &str) -> Option<(&str, &str)> {
    let after = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.-".contains(c));
    let key = &text[..text.len() - after.len()];
    let after_colon = || after.strip_prefix(':')?.strip_prefix(is_space);
    let after = skip_space(after).strip_prefix('=').or_else(after_colon)?;
    (!key.is_empty()).then_some((key, after))
}

/// The length of a quoted value, which may span lines and must have only a comment after it.
fn quoted_length(text: &str) -> Option<usize> {
    let quote = skip_space(text)
        .chars()
        .next()
        .filter(|first| QUOTES.contains(first))?;
    let inside = text.len() - skip_space(text).len() + 1;
    let mut longest = None;
    for (offset, _) in text[inside..].match_indices(quote) {
        let end = inside + offset + 1;
        let after = text[end..].trim_start_matches(|c| is_space(c) && !LINE_ENDS.contains(&c));
        if after.is_empty() || after.starts_with('#') || after.starts_with(LINE_ENDS) {
            longest = Some(end);
        }
        if !text[..end - 1].ends_with('\\') {
            break;
        }
    }
    longest
}

fn value(raw: &str) -> String {
    let raw = raw.trim_matches(is_space);
    let mut value = String::new();
    let mut rest = raw;
    // Looking again for a quote that nothing closes would take quadratic time.
    let mut unclosed = Vec::new();
    // dotenv strips a pair of quotes from any line's start to any later line's end.
    while !rest.is_empty() {
        let opens = |first: &char| QUOTES.contains(first) && !unclosed.contains(first);
        if let Some(quote) = rest.chars().next().filter(opens) {
            match closing_quote(rest, quote) {
                Some(closing) => {
                    value.push_str(&rest[1..closing]);
                    rest = &rest[closing + 1..];
                }
                None => unclosed.push(quote),
            }
        }
        let line = rest.split_inclusive(LINE_ENDS).next().unwrap_or_default();
        value.push_str(line);
        rest = &rest[line.len()..];
    }
    if raw.starts_with('"') {
        value.replace("\\n", "\n").replace("\\r", "\r")
    } else {
        value
    }
}

fn closing_quote(text: &str, quote: char) -> Option<usize> {
    let ends_line = |&index: &usize| {
        text[index + 1..]
            .chars()
            .next()
            .is_none_or(|c| LINE_ENDS.contains(&c))
    };
    text.rmatch_indices(quote)
        .map(|(index, _)| index)
        .filter(|&index| index > 0)
        .find(ends_line)
}
