//! Gives edited text the line endings of the text that it came from.

/// Lines before and after the edit keep their own ending, and the others take the first line's.
pub fn restore(original: &str, edited: &str) -> String {
    let old: Vec<&str> = original.split_inclusive('\n').collect();
    let new: Vec<&str> = edited.split_inclusive('\n').collect();
    let is_same = |(old, new): &(&&str, &&str)| old.replace("\r\n", "\n") == **new;
    let before = old.iter().zip(&new).take_while(is_same).count();
    let (old_rest, new_rest) = (&old[before..], &new[before..]);
    let from_the_end = old_rest.iter().rev().zip(new_rest.iter().rev());
    let after = from_the_end.take_while(is_same).count();

    let uses_crlf = old.first().is_some_and(|line| line.ends_with("\r\n"));
    let changed = new[before..new.len() - after].concat();
    let changed = if uses_crlf {
        changed.replace('\n', "\r\n")
    } else {
        changed
    };
    old[..before].concat() + &changed + &old[old.len() - after..].concat()
}
