//! Finds the parts of a query that reach beyond the collection it names.
//!
//! Only a superuser can ask PocketBase where a relation leads, so the gateway cannot check its
//! target against a scope. It finds every such path, and errs on the side of finding one.

use serde_json::Value;

use crate::tools::Arguments;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Reach {
    OwnCollection,
    Relations,
    /// A superuser may join any collection and compare hidden fields, and so spell out a hash.
    Secrets,
}

pub fn of_pocketbase_query(query: &[(String, String)], is_superuser: bool) -> Reach {
    let reach = |(key, value): &(String, String)| match key.as_str() {
        "expand" if !value.trim().is_empty() => Reach::Relations,
        "filter" | "sort" => of_expression(value, is_superuser),
        _ => Reach::OwnCollection,
    };
    query
        .iter()
        .map(reach)
        .max()
        .unwrap_or(Reach::OwnCollection)
}

fn of_expression(expression: &str, is_superuser: bool) -> Reach {
    // If the quotes cannot be trusted, text that seems quoted is searched too.
    let unquoted = without_strings(expression);
    let code = unquoted.as_deref().unwrap_or(expression);
    let is_path = |word: &str| {
        let is_number = word.bytes().all(|it| it.is_ascii_digit() || it == b'.');
        word.contains("_via_") || word.contains('.') && !is_number
    };
    let mut words = code.split(|it: char| it.is_ascii_whitespace() || "=!<>~?&|(),+-".contains(it));
    let is_secret = |name: &str| match name.to_ascii_lowercase().as_str() {
        "password" | "tokenkey" => is_superuser,
        other => other.contains("@collection") || other.contains("@request"),
    };
    let mut names = code.split(|it: char| !it.is_ascii_alphanumeric() && !"_@".contains(it));
    if names.any(is_secret) {
        Reach::Secrets
    } else if words.any(is_path) {
        Reach::Relations
    } else {
        Reach::OwnCollection
    }
}

/// `None` where PocketBase might end a string elsewhere than we do: after a comment, which may
/// hold a quote, or after a doubled backslash, which its releases read differently.
fn without_strings(expression: &str) -> Option<String> {
    if expression.contains(r"\\") {
        return None;
    }
    let mut code = String::new();
    let mut quote = None;
    let mut characters = expression.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '/' | '\\') => return None,
            (None, '\'' | '"') => quote = Some(character),
            (None, _) => code.push(character),
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => {
                quote = None;
                code.push(' ');
            }
            (Some(_), _) => {}
        }
    }
    quote.is_none().then_some(code)
}

/// Rebase writes a path through a relation with a dot, and an aggregate over one with brackets.
pub fn of_rebase_arguments(arguments: &Arguments) -> Reach {
    let filters = arguments.get("where").and_then(Value::as_object);
    let filtered = filters.into_iter().flat_map(|it| it.keys().cloned());
    let named = ["orderBy", "fields"].map(|name| arguments.get(name).map(Value::to_string));
    let mut names = filtered.chain(named.into_iter().flatten());
    match names.any(|name| name.contains(['.', '(', '\\'])) {
        true => Reach::Relations,
        false => Reach::OwnCollection,
    }
}

#[cfg(test)]
mod tests {
    use super::{Reach::*, of_expression};

    #[test]
    fn paths_are_found_outside_strings_and_behind_tricks_with_quotes() {
        for (expression, reach) in [
            ("title = 'a.b' && price >= -1.5", OwnCollection),
            (r#"mail="x@y.z" || note~'it\'s a.b'"#, OwnCollection),
            ("-created,+title", OwnCollection),
            ("author.name = 'a'", Relations),
            ("-author.name", Relations),
            ("comments_via_post:length > 0", Relations),
            ("@request.auth.team.name = 'a'", Secrets),
            ("owner.tokenKey:lower ~ 'a'", Secrets),
            ("-password", Secrets),
            ("password_hint = 'password'", OwnCollection),
            ("id != '' // '\n&& author.name = \"a\" // '", Relations),
            (r"a = '\\' && author.name = 'x' && b = '\\'", Relations),
            ("@collection.users.email ?= 'a'", Secrets),
        ] {
            assert_eq!(of_expression(expression, true), reach, "{expression}");
        }
    }
}
