//! Refuses the syntax whose work MiniJinja does not charge for, and which no filter can stand guard over.

const LONGEST_SOURCE: usize = 2000;
/// An object that is the key of another is hashed again at each level.
const DEEPEST_NESTING: usize = 16;
/// A slice of a list is lazy, so each item passes through every slice around it.
const MOST_SLICE_COLONS: usize = 16;

pub fn check(source: &str) -> Result<(), String> {
    if source.len() > LONGEST_SOURCE {
        return Err(format!("it is over the limit of {LONGEST_SOURCE} bytes"));
    }
    let (mut rest, mut brackets, mut slice_colons) = (source, Vec::new(), 0);
    let (mut has_in, mut has_plus) = (false, false);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' | '\'' => string_length(rest, first),
            _ => word_length(rest).max(first.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        match first {
            '*' => return Err("there is no * operator: multiply numbers with a|times(b)".into()),
            'i' => has_in |= token == "in",
            // `1in x` is two tokens.
            '0'..='9' => has_in |= token.ends_with("in"),
            '+' => has_plus = true,
            '(' | '[' | '{' => brackets.push(first),
            ')' | ']' | '}' => drop(brackets.pop()),
            ':' if brackets.last() == Some(&'[') => slice_colons += 1,
            _ => {}
        }
        if brackets.len() > DEEPEST_NESTING {
            return Err(format!(
                "it is over the limit of {DEEPEST_NESTING} brackets deep"
            ));
        }
        if slice_colons > MOST_SLICE_COLONS {
            return Err(format!(
                "it is over the limit of {MOST_SLICE_COLONS} colons in slices"
            ));
        }
    }
    // These two make lazy lists, and `in` walks its left side anew for each item on its right.
    if has_in && (has_plus || slice_colons > 0) {
        return Err("in cannot be used beside + or a slice: write list|contains(value)".into());
    }
    Ok(())
}

/// Of the name or the number that `text` starts with.
pub fn word_length(text: &str) -> usize {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    text.bytes().take_while(is_in_word).count()
}

/// Of the string literal that `text` starts with.
fn string_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((index, character)) = characters.next() {
        if character == quote {
            return index + 1;
        } else if character == '\\' {
            characters.next();
        }
    }
    text.len()
}
