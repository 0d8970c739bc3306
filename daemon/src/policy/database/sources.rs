//! Every place from which the CLI may learn its database.

use std::iter::once;
use std::path::Path;

use crate::environment::Environment;
use crate::projects::{dotenv, read_small};
use crate::supervisor::cli_root;

pub const URL: &str = "DATABASE_URL";
/// Followed by a key, it names one of a project's further databases.
const FURTHER_URL: &str = "DATABASE_URL__";

/// The variables of one file or process.
pub struct Source {
    pub label: String,
    pub variables: Environment,
    pub rank: Rank,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rank {
    /// May be put over the environment or ignored, as by Yarn 4 and 1, so it counts and hides nothing.
    Injected,
    /// Reaches the child as its environment, which outranks every file that it loads.
    Environment,
    File,
    /// The file in the folder above, which often belongs to something else.
    Fallback,
}

impl Source {
    /// An unexpanded `${…}` counts, since the child gets it too.
    pub fn get(&self, name: &str) -> Option<&str> {
        let value = self.variables.raw(name)?.trim();
        (!value.is_empty()).then_some(value)
    }

    /// The variables that may name a database, the default one's first.
    pub fn url_names(&self) -> impl Iterator<Item = &str> {
        let names = self.variables.iter().map(|(name, _)| name);
        once(URL).chain(names.filter(|name| name.starts_with(FURTHER_URL)))
    }
}

#[derive(Default)]
pub struct Sources {
    /// The likeliest first.
    pub found: Vec<Source>,
    /// A file that matters and cannot be read.
    pub problem: Option<String>,
}

impl Sources {
    pub fn of(workspace: &Path, environment: &Environment) -> Self {
        let mut sources = Self::default();
        let root = cli_root(workspace);
        if let Some(top) = root
            .ancestors()
            .find(|above| above.join("yarn.lock").exists())
        {
            sources.read(&top.join(".env.yarn"), Rank::Injected);
        }
        sources.found.push(Source {
            label: "the environment".to_owned(),
            variables: environment.clone(),
            rank: Rank::Environment,
        });
        let chosen = environment
            .raw("DOTENV_CONFIG_PATH")
            .filter(|path| !path.is_empty());
        // A relative path depends on the directory of whichever process reads it.
        for name in [".env"].into_iter().chain(chosen) {
            for directory in [&root, workspace, &workspace.join("app")] {
                sources.read(&directory.join(name), Rank::File);
                sources.read(&directory.join("backend").join(name), Rank::File);
            }
        }
        if let Some(above) = root.parent()
            && sources.first(URL).is_none()
        {
            sources.read(&above.join(".env"), Rank::Fallback);
        }
        sources
    }

    pub fn is_decided_by_environment(&self) -> bool {
        self.first(URL)
            .is_some_and(|source| source.rank == Rank::Environment)
    }

    /// Where the variable comes from, unless Yarn puts another over it.
    pub fn first(&self, name: &str) -> Option<&Source> {
        let mut own = self
            .found
            .iter()
            .filter(|source| matches!(source.rank, Rank::Environment | Rank::File));
        own.find(|source| source.get(name).is_some())
    }

    pub fn injected(&self) -> Option<&Source> {
        self.found
            .iter()
            .find(|source| source.rank == Rank::Injected)
    }

    fn read(&mut self, file: &Path, rank: Rank) {
        let label = file.display().to_string();
        if self.found.iter().any(|known| known.label == label) {
            return;
        }
        let problem = match read_small(file) {
            Ok(None) => return,
            Ok(Some(bytes)) if bytes.contains(&0) => format!("{label} is not UTF-8 (UTF-16?)"),
            Ok(Some(bytes)) => {
                let variables = dotenv::parse(&bytes);
                return self.found.push(Source {
                    label,
                    variables,
                    rank,
                });
            }
            Err(error) => format!("{label} cannot be read ({error})"),
        };
        if !self.is_decided_by_environment() {
            self.problem.get_or_insert(problem);
        }
    }
}

/// A file in which the CLI keeps its own state, or nothing.
pub fn state_file(workspace: &Path, name: &str) -> Vec<u8> {
    let path = cli_root(workspace).join(".rebase").join(name);
    read_small(&path).ok().flatten().unwrap_or_default()
}
