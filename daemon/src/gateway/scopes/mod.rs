//! Scopes: the ones that exist, the ones that a grant holds, and their words for a person.

mod declared;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use declared::Declared;

pub const READ: &str = "data:read";
pub const WRITE: &str = "data:write";
pub const DELETE: &str = "data:delete";
/// Everything that the account may do.
pub const FULL: &str = "full";
const VERBS: [&str; 3] = [READ, WRITE, DELETE];
const MOST_SCOPES: usize = 100;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Scopes(Vec<String>);

impl Scopes {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, scope: &str) -> bool {
        self.iter().any(|held| held == scope)
    }

    /// Whether `scope` is held, itself or by a broader one.
    pub fn covers(&self, scope: &str) -> bool {
        let bare = narrowed(scope).map(|(verb, _)| verb);
        self.iter()
            .any(|held| held == scope || held == FULL || Some(held) == bare)
    }

    /// Whether `verb` is held for at least one collection.
    pub fn has_any(&self, verb: &str) -> bool {
        self.covers(verb) || self.iter().filter_map(narrowed).any(|it| it.0 == verb)
    }

    pub fn keeping(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.iter().filter(|it| keep(it)).collect()
    }

    /// What both sets allow.
    pub fn within(&self, other: &Self) -> Self {
        let ours = self.iter().filter(|it| other.covers(it));
        ours.chain(other.iter().filter(|it| self.covers(it)))
            .collect()
    }

    pub fn or_default(self) -> Self {
        if self.is_empty() {
            [READ].into_iter().collect()
        } else {
            self
        }
    }
}

impl<'a> FromIterator<&'a str> for Scopes {
    fn from_iter<T: IntoIterator<Item = &'a str>>(scopes: T) -> Self {
        let distinct: indexmap::IndexSet<_> = scopes.into_iter().collect();
        Self(distinct.into_iter().map(String::from).collect())
    }
}

impl std::fmt::Display for Scopes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0.join(" "))
    }
}

/// The verb and collection of a scope such as `data:read:posts`.
fn narrowed(scope: &str) -> Option<(&str, &str)> {
    let (verb, collection) = scope.rsplit_once(':')?;
    (VERBS.contains(&verb) && is_collection_name(collection)).then_some((verb, collection))
}

pub fn is_collection_name(name: &str) -> bool {
    let is_plain = |it: char| it.is_alphanumeric() || matches!(it, '_' | '-' | '.');
    (1..=100).contains(&name.len()) && name.chars().all(is_plain) && !name.starts_with('.')
}

/// The scopes that this gateway knows.
pub struct Vocabulary {
    pub declared: Vec<Declared>,
    has_full: bool,
    pub is_read_only: bool,
}

impl Vocabulary {
    pub fn new(declared: Vec<Declared>, has_full: bool, is_read_only: bool) -> Result<Self> {
        for (index, scope) in declared.iter().enumerate() {
            scope.check()?;
            let is_repeat = declared[..index].iter().any(|it| it.name == scope.name);
            ensure!(!is_repeat, "the scope {} is declared twice", scope.name);
        }
        Ok(Self {
            declared,
            has_full,
            is_read_only,
        })
    }

    pub fn names(&self) -> Vec<&str> {
        let verbs = VERBS
            .into_iter()
            .filter(|it| *it == READ || !self.is_read_only);
        let declared = self.declared.iter().map(|it| it.name.as_str());
        verbs
            .chain(declared)
            .chain(self.has_full.then_some(FULL))
            .collect()
    }

    /// Reads a `scope` parameter. Unknown scopes are dropped.
    pub fn parse(&self, text: &str) -> Scopes {
        let names = self.names();
        let unalias = |scope| match scope {
            "mcp:read" => vec![READ],
            "mcp:write" => vec![WRITE, DELETE],
            other => vec![other],
        };
        let is_known = |scope: &&str| names.contains(&narrowed(scope).map_or(*scope, |it| it.0));
        let known = text.split_whitespace().flat_map(unalias).filter(is_known);
        known.take(MOST_SCOPES).collect()
    }

    /// What the consent page has a box for. A client that asked for the default has only followed
    /// our challenge, and would stay read-only for good if the person could not give it more.
    pub fn offer(&self, asked: &Scopes) -> Scopes {
        let has_no_wish = asked.iter().eq([READ]);
        let more = self
            .names()
            .into_iter()
            .filter(|it| has_no_wish || *it == FULL);
        asked.iter().chain(more).collect()
    }

    pub fn describe(&self, scope: &str) -> String {
        let (verb, what) = match narrowed(scope) {
            Some((verb, collection)) => (verb, format!("your data in “{collection}”")),
            None => (scope, "your data".to_owned()),
        };
        let declared = self.declared.iter().find(|it| it.name == scope);
        match verb {
            READ => format!("Read {what}"),
            WRITE => format!("Add to and change {what}"),
            DELETE => format!("Delete {what}"),
            FULL if self.is_read_only => "Read everything that your account can".to_owned(),
            FULL => "Have full access: everything that your account can do".to_owned(),
            _ => declared.map_or(scope, |it| &it.description).to_owned(),
        }
    }
}
