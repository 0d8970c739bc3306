//! A scope that the operator declares, and the requests that it reaches.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::FULL;
use crate::backend::Method;

/// A `[[scope]]` entry of the tools file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declared {
    pub name: String,
    pub description: String,
    methods: Vec<String>,
    paths: Vec<String>,
}

impl Declared {
    pub fn check(&self) -> Result<()> {
        let name = &self.name;
        let is_plain = |it: u8| it.is_ascii_alphanumeric() || b"_-.:".contains(&it);
        ensure!(
            !name.is_empty() && name.bytes().all(is_plain),
            "the scope name {name:?} may hold only letters, digits and _ - . :"
        );
        ensure!(
            name != FULL && !name.starts_with("data:") && !name.starts_with("mcp:"),
            "the scope name {name} is reserved"
        );
        ensure!(
            !self.description.trim().is_empty()
                && !self.methods.is_empty()
                && !self.paths.is_empty(),
            "the scope {name} needs a description, methods and paths"
        );
        for method in &self.methods {
            let known = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
            let is_known = known.iter().any(|it| it.eq_ignore_ascii_case(method));
            ensure!(
                is_known,
                "the scope {name} has the unknown method {method:?}"
            );
        }
        for path in &self.paths {
            let mut segments = path.strip_suffix("/**").unwrap_or(path).split('/');
            let is_clear = segments.all(|it| is_wildcard(it) || !it.contains(['*', '{', '?']));
            ensure!(
                path.starts_with('/') && is_clear,
                "the path {path:?} of the scope {name} must start with /; * or {{name}} stands \
                 for one whole segment, and a final /** for any number"
            );
        }
        Ok(())
    }

    /// Whether a path spells `segment` out, so that the operator surely meant it.
    pub fn names(&self, segment: &str) -> bool {
        let mut segments = self.paths.iter().flat_map(|it| it.split('/'));
        segments.any(|it| it == segment)
    }

    /// `matches` compares a literal segment of a pattern with one of `path`.
    pub fn reaches(&self, method: &Method, path: &str, matches: fn(&str, &str) -> bool) -> bool {
        let fits = |pattern: &String| {
            let mut segments = path.split('/');
            for wanted in pattern.split('/') {
                match segments.next() {
                    _ if wanted == "**" => return true,
                    Some(found) if is_wildcard(wanted) || matches(wanted, found) => {}
                    _ => return false,
                }
            }
            segments.next().is_none()
        };
        let mut methods = self.methods.iter();
        methods.any(|it| it.eq_ignore_ascii_case(method.as_str())) && self.paths.iter().any(fits)
    }
}

fn is_wildcard(segment: &str) -> bool {
    segment == "*" || segment.starts_with('{') && segment.ends_with('}')
}
