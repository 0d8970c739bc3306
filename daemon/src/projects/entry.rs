//! A registered project as it is stored. It says where its token is, and never holds it.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::DEFAULT;
use crate::backend::{BaseUrl, Kind};
use crate::results::{Failure, quoted};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub kind: Kind,
    pub directory: Option<PathBuf>,
    /// Only ever one that was given. A dev server's port moves, so it is looked up at each call.
    pub url: Option<BaseUrl>,
    pub token: Option<TokenPlace>,
    /// What is known of a PocketBase token without reading it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<Account>,
    pub added_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub is_superuser: bool,
    /// The auth collection that a person signed in to.
    pub collection: Option<String>,
    /// Present for a login that the daemon keeps alive.
    pub renew_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenPlace {
    /// Under this account. Each token gets a new one, so a crash cannot pair it with another URL.
    Keychain(String),
    /// In the daemon's memory under this name, because no keychain would take it.
    Memory(String),
    /// In this variable of the calling session.
    Variable(String),
    /// Printed by this command.
    Command(String),
    /// Still only in the registry file of `@rebasepro/mcp`, under this name.
    UpstreamFile { path: PathBuf, name: String },
}

impl Entry {
    /// Whether a token that was given for `self` may be used for `other`.
    pub fn has_same_target(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.url == other.url
            && (self.url.is_some() || self.directory == other.directory)
    }
}

impl std::fmt::Display for TokenPlace {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Keychain(_) => write!(formatter, "keychain"),
            Self::Memory(_) => write!(formatter, "daemon memory only"),
            Self::Variable(name) => write!(formatter, "variable {name}"),
            Self::Command(_) => write!(formatter, "command"),
            Self::UpstreamFile { .. } => write!(formatter, "plain text in projects.json"),
        }
    }
}

/// A name appears in results and in commands that we suggest, so it has to be harmless in both.
pub fn check_name(name: &str) -> Result<(), Failure> {
    if name == DEFAULT {
        return Err(Failure::new(
            "\"default\" is each session's own project, derived from its environment, and is never stored.",
        )
        .advise("Choose another name."));
    }
    let is_plain = |c: char| c.is_alphanumeric() || " _-.:@+/".contains(c);
    let starts_well = name.starts_with(|c: char| c.is_alphanumeric() || "_@".contains(c));
    let is_word =
        starts_well && name.len() <= 100 && name.chars().all(is_plain) && !name.ends_with(' ');
    if !is_word || Path::new(name).is_absolute() {
        return Err(
            Failure::new(format!("{} cannot be a project's name.", quoted(name))).advise(
                "Use up to 100 letters, digits and _-.:@+/, starting with a letter or digit.",
            ),
        );
    }
    Ok(())
}
