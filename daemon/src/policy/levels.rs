//! A policy, and the things that one can be bound to.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// From the tightest to the loosest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Refuse every change.
    ReadOnly,
    /// Allow changes on this machine; others need an approval. The default.
    #[default]
    Local,
    /// Allow changes, also when the target is remote.
    Allow,
}

/// Policies belong to targets, so registering one under another name gains nothing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binding {
    /// A backend's scheme, host and port.
    Origin(String),
    /// A directory: its files, its local database, and its dev server on whatever port.
    Workspace(PathBuf),
    /// A remote database, without its credentials.
    Database(String),
    /// A project's name, whatever it comes to point at. It can only tighten, being never remote.
    Name(String),
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub lasting: Level,
    /// Holds until its time, after which the lasting level is back.
    pub temporary: Option<(Level, Timestamp)>,
}

impl Policy {
    pub fn level_at(&self, time: Timestamp) -> Level {
        self.temporary
            .filter(|(_, until)| time < *until)
            .map_or(self.lasting, |(level, _)| level)
    }

    /// This policy with `level` set, for good or until a time.
    pub fn with(self, level: Level, until: Option<Timestamp>) -> Self {
        match until {
            Some(until) => Self {
                temporary: Some((level, until)),
                ..self
            },
            None => Self {
                lasting: level,
                temporary: None,
            },
        }
    }

    pub fn at_most(self, loosest: Level) -> Self {
        Self {
            lasting: self.lasting.min(loosest),
            temporary: self
                .temporary
                .map(|(level, until)| (level.min(loosest), until)),
        }
    }

    /// Whether it allows more than `other` at any time from now on.
    pub fn is_looser_than(&self, other: &Self) -> bool {
        let now = Timestamp::now();
        let turns = [self.temporary, other.temporary]
            .into_iter()
            .flatten()
            .map(|(_, until)| until.max(now));
        turns
            .chain([now])
            .any(|time| self.level_at(time) > other.level_at(time))
    }
}

impl std::fmt::Display for Level {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::ReadOnly => "read-only",
            Self::Local => "local",
            Self::Allow => "allow",
        })
    }
}

impl std::fmt::Display for Policy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self
            .temporary
            .filter(|(_, until)| Timestamp::now() < *until)
        {
            Some((level, until)) => {
                let left = crate::time::span(Timestamp::now(), until);
                write!(formatter, "{level} ({left} left, then {})", self.lasting)
            }
            None => self.lasting.fmt(formatter),
        }
    }
}

impl std::fmt::Display for Binding {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Origin(origin) => {
                let usual_port = if origin.starts_with("https:") {
                    ":443"
                } else {
                    ":80"
                };
                write!(
                    formatter,
                    "backend {}",
                    origin.strip_suffix(usual_port).unwrap_or(origin)
                )
            }
            Self::Workspace(directory) => write!(formatter, "workspace {}", directory.display()),
            Self::Database(address) => write!(formatter, "database {address}"),
            Self::Name(name) => write!(formatter, "project {name}"),
        }
    }
}
