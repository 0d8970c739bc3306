//! Finding a program as the user's terminal would, also under the short `PATH` of a desktop editor.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::launch::Invocation;
use super::platform;
use crate::environment::Environment;

/// What this product reads as credentials or permissions. No child needs them.
const WITHHELD: [&str; 4] = [
    "REBASE_API_TOKEN",
    "REBASE_TOKEN",
    "POCKETBASE_TOKEN",
    "REBASE_MCP_ALLOW_REMOTE_WRITES",
];

pub struct Search<'a> {
    environment: &'a Environment,
    project: Vec<PathBuf>,
    path: Vec<PathBuf>,
    installed: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    /// Looks in the `project` directories, then on `PATH`, then where installers put things.
    pub fn new(environment: &'a Environment, project: Vec<PathBuf>, workspace: &Path) -> Self {
        let path = std::env::split_paths(environment.raw("PATH").unwrap_or_default());
        let patterns = platform::INSTALL_DIRECTORIES.iter();
        let wanted = wanted_node_version(workspace, environment);
        Self {
            environment,
            project,
            path: path.filter(|directory| directory.is_absolute()).collect(),
            installed: patterns
                .flat_map(|pattern| expand(pattern, environment, wanted.as_deref()))
                .collect(),
        }
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.find_among(self.directories(), name)
    }

    pub fn find_in_project(&self, name: &str) -> Option<PathBuf> {
        self.find_among(self.project.iter(), name)
    }

    pub fn not_found(&self, name: &str) -> String {
        let mut places: Vec<String> = Vec::new();
        for place in self.directories().map(|place| place.display().to_string()) {
            if !places.contains(&place) {
                places.push(place);
            }
        }
        format!("Cannot find {name}. Looked in: {}.", places.join(", "))
    }

    /// Runs `program` in the session's environment, less our own tokens. `first` goes before the
    /// session's `PATH`, and the install directories after it, since the child has to find `node`
    /// and its package manager again.
    pub fn invocation(
        &self,
        program: PathBuf,
        arguments: Vec<String>,
        directory: PathBuf,
        first: Option<PathBuf>,
    ) -> Invocation {
        let installed = self.installed.iter().filter(|place| place.is_dir());
        let added = installed.filter(|place| !self.path.contains(place));
        let path = std::env::join_paths(first.iter().chain(&self.path).chain(added));
        let variables = self
            .environment
            .iter()
            .filter(|(name, _)| !WITHHELD.iter().any(|own| own.eq_ignore_ascii_case(name)));
        let invocation = Invocation {
            program,
            arguments,
            directory,
            variables: variables
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
        };
        match path {
            Ok(path) => invocation.with_variable("PATH", &path.to_string_lossy()),
            Err(_) => invocation,
        }
    }

    fn directories(&self) -> impl Iterator<Item = &PathBuf> {
        self.project.iter().chain(&self.path).chain(&self.installed)
    }

    fn find_among<'d>(
        &self,
        mut directories: impl Iterator<Item = &'d PathBuf>,
        name: &str,
    ) -> Option<PathBuf> {
        let extensions = self.environment.raw("PATHEXT");
        directories.find_map(|directory| platform::program_in(directory, name, extensions))
    }
}

/// The version that the project, or else nvm's default, asks for.
fn wanted_node_version(workspace: &Path, environment: &Environment) -> Option<String> {
    let names = [".nvmrc", ".node-version"];
    let in_project = workspace
        .ancestors()
        .flat_map(|directory| names.map(|name| directory.join(name)));
    let mut files = in_project.chain(expand("$HOME/.nvm/alias/default", environment, None));
    let text = files.find_map(|file| std::fs::read_to_string(file).ok())?;
    Some(text.trim().trim_start_matches(['\u{feff}', 'v']).to_owned())
}

/// The directory that a pattern names, if its variable is set and a version is installed.
fn expand(pattern: &str, environment: &Environment, wanted: Option<&str>) -> Option<PathBuf> {
    if !pattern.starts_with('$') {
        return Some(pattern.into());
    }
    let mut parts = pattern[1..].split('/');
    let mut path = PathBuf::from(environment.get(parts.next()?)?);
    for part in parts {
        match part {
            "*" => path = best_version(&path, wanted)?,
            name => path.push(name),
        }
    }
    path.is_absolute().then_some(path)
}

/// The newest of the wanted versions, else the newest of all.
fn best_version(versions: &Path, wanted: Option<&str>) -> Option<PathBuf> {
    let entries = std::fs::read_dir(versions).ok()?.flatten();
    let ranked = entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let number = name.trim_start_matches('v');
        let is_wanted =
            wanted.is_some_and(|wanted| format!("{number}.").starts_with(&format!("{wanted}.")));
        let rank = (is_wanted, semver::Version::parse(number).ok()?);
        Some((Reverse(rank), entry.path()))
    });
    ranked.min().map(|(_, path)| path)
}
