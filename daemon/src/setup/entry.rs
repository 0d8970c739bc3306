//! The `rebase` entry among an editor's servers: what one says, and what it should say.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use rebase_mcp_proto::{Home, is_set};
use serde_json::{Value, json};

use super::editors::{Forwarding, Place, ProjectDirectory};
use super::{SHIM, Surroundings, UPSTREAM_PACKAGE};

pub const NAME: &str = "rebase";
pub const PROJECT_VARIABLE: &str = "REBASE_PROJECT_DIR";
pub const TOKEN_VARIABLES: [&str; 3] = ["REBASE_API_TOKEN", "REBASE_TOKEN", "POCKETBASE_TOKEN"];
const TARGET_VARIABLES: [&str; 4] = [
    "REBASE_BASE_URL",
    "POCKETBASE_URL",
    "REBASE_MCP_PROJECT",
    "REBASE_MCP_ALLOW_REMOTE_WRITES",
];

/// Words that do nothing but get a package's program started.
const RUNNER_WORDS: &[&str] = &[
    "pnpm",
    "pnpx",
    "npm",
    "npx",
    "yarn",
    "bun",
    "bunx",
    "node",
    "cmd",
    "/c",
    "exec",
    "dlx",
    "run",
    "x",
    "--",
    "--no",
    "--no-install",
    "-y",
    "--yes",
    "-s",
    "--silent",
    "-p",
    "--package",
];

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub name: &'a str,
    pub value: &'a Value,
}

/// Every server in a file.
pub fn all<'a>(place: &Place, file: &'a Value) -> Result<Vec<Entry<'a>>> {
    match &file[place.servers_key] {
        Value::Null => Ok(Vec::new()),
        Value::Object(servers) => Ok(servers
            .iter()
            .map(|(name, value)| Entry { name, value })
            .collect()),
        _ => bail!("its {} is not a table of servers", place.servers_key),
    }
}

/// The server named `rebase`, in whatever letter case.
pub fn find<'a>(place: &Place, file: &'a Value) -> Result<Option<Entry<'a>>> {
    let mut entries = all(place, file)?;
    entries.retain(|entry| entry.name.trim().eq_ignore_ascii_case(NAME));
    if let [first, second, ..] = entries[..] {
        bail!(
            "it has servers named both {:?} and {:?}",
            first.name,
            second.name
        );
    }
    Ok(entries.pop())
}

impl<'a> Entry<'a> {
    /// The command, then its arguments.
    pub fn words(&self) -> Vec<&'a str> {
        let arguments = self.value["args"].as_array().into_iter().flatten();
        std::iter::once(&self.value["command"])
            .chain(arguments)
            .filter_map(Value::as_str)
            .collect()
    }

    /// The variable's value, unless it is left to the editor to fill in.
    pub fn variable(&self, name: &str) -> Option<&'a str> {
        self.value["env"][name]
            .as_str()
            .filter(|value| is_set(value) && !value.starts_with('$'))
    }

    pub fn forwards(&self, name: &str) -> bool {
        let mut listed = self.value["env_vars"].as_array().into_iter().flatten();
        !self.value["env"][name].is_null() || listed.any(|each| each == name)
    }

    /// Whether it starts the shim, or the server that the shim replaces.
    pub fn is_for_rebase(&self) -> bool {
        self.words()
            .iter()
            .flat_map(|word| word.split_whitespace())
            .any(names_the_server)
    }

    pub fn fetches_upstream(&self) -> bool {
        self.words()
            .iter()
            .any(|word| word.contains(UPSTREAM_PACKAGE))
    }

    /// The project, when the entry names one by an absolute path.
    pub fn fixed_project(&self) -> Option<&'a Path> {
        self.variable(PROJECT_VARIABLE)
            .map(Path::new)
            .filter(|path| path.is_absolute())
    }

    /// The project of a user-wide entry, when that exists and is not this one.
    pub fn other_project(&self, place: &Place, surroundings: &Surroundings) -> Option<&'a Path> {
        let is_other =
            |path: &&Path| dunce::canonicalize(path).is_ok_and(|path| path != surroundings.project);
        self.fixed_project()
            .filter(|_| place.is_in_home)
            .filter(is_other)
    }

    /// A wrapper may load a narrow token or enter a container, and dropping it would change the target.
    pub fn is_wrapped(&self) -> bool {
        let mut words = self.words().into_iter();
        while let Some(word) = words.next() {
            if matches!(word, "--dir" | "-C" | "--prefix") && self.fixed_project().is_some() {
                words.next();
            } else if !RUNNER_WORDS.contains(&word)
                && !RUNNER_WORDS.contains(&program_name(word).as_str())
                && !names_the_server(word)
            {
                return true;
            }
        }
        false
    }
}

fn names_the_server(word: &str) -> bool {
    program_name(word) == SHIM || word.replace('\\', "/").contains(UPSTREAM_PACKAGE)
}

/// Without directory or extension, whichever system the file was written on.
fn program_name(word: &str) -> String {
    let file = word.rsplit(['/', '\\']).next().unwrap_or(word).trim();
    file.split('.').next().unwrap_or(file).to_ascii_lowercase()
}

/// The entry that `place` should hold. Whatever else `existing` says is kept.
pub fn wanted(
    place: &Place,
    existing: Option<Entry>,
    surroundings: &Surroundings,
) -> Result<Value> {
    if let Some(existing) = existing {
        ensure_replaceable(existing, place, surroundings)?;
    }
    let mut entry = existing.map_or_else(|| json!({}), |existing| existing.value.clone());
    if place.needs_type {
        entry["type"] = "stdio".into();
    }
    let command = match place.project_directory {
        ProjectDirectory::Absolute => vec![path_text(&surroundings.installation.shim_path()?)?],
        _ => surroundings.installation.portable_command(),
    };
    entry["command"] = json!(command[0]);
    if command.len() > 1 || !entry["args"].is_null() {
        entry["args"] = json!(command[1..]);
    }
    if let Some(directory) = project_directory(place, existing, surroundings)? {
        entry["env"][PROJECT_VARIABLE] = directory.into();
    }
    let is_forwarded = existing.is_some_and(|existing| existing.forwards(Home::VARIABLE));
    if surroundings.has_moved_home && !is_forwarded {
        match place.forwarding {
            Forwarding::Placeholder(placeholder) => {
                entry["env"][Home::VARIABLE] = placeholder.into()
            }
            Forwarding::Path => {
                entry["env"][Home::VARIABLE] = path_text(surroundings.home.path())?.into()
            }
            Forwarding::ByName => match &mut entry["env_vars"] {
                Value::Array(names) => names.push(Home::VARIABLE.into()),
                absent => *absent = json!([Home::VARIABLE]),
            },
        }
    }
    Ok(entry)
}

fn ensure_replaceable(entry: Entry, place: &Place, surroundings: &Surroundings) -> Result<()> {
    ensure!(
        entry.is_for_rebase(),
        "its {:?} entry is some other server; rename that one",
        entry.name
    );
    ensure!(
        !entry.is_wrapped(),
        "its {:?} entry has an unfamiliar command or argument, which may be a wrapper that you need",
        entry.name
    );
    let variables = &entry.value["env"];
    ensure!(
        variables.is_object() || variables.is_null(),
        "its entry's env is not a table of variables"
    );
    let mut bound = TOKEN_VARIABLES.iter().chain(&TARGET_VARIABLES);
    if let Some(other) = entry.other_project(place, surroundings)
        && let Some(variable) = bound.find(|name| entry.forwards(name))
    {
        bail!(
            "its entry serves {} with a {variable} that this project must not inherit",
            other.display()
        );
    }
    Ok(())
}

/// The value to give `REBASE_PROJECT_DIR`, if it needs a new one.
fn project_directory(
    place: &Place,
    existing: Option<Entry>,
    surroundings: &Surroundings,
) -> Result<Option<String>> {
    let is_given = existing.is_some_and(|entry| entry.forwards(PROJECT_VARIABLE));
    Ok(match place.project_directory {
        ProjectDirectory::Absolute => {
            // A project file may point at a directory within the project, or at a teammate's disk.
            let given = existing.and_then(|entry| entry.variable(PROJECT_VARIABLE));
            let given = given
                .filter(|_| !place.is_in_home)
                .map(|path| surroundings.project.join(path));
            let directory = given
                .filter(|path| path.is_dir())
                .map(|path| path.components().collect());
            Some(path_text(
                &directory.unwrap_or_else(|| surroundings.project.clone()),
            )?)
        }
        _ if is_given => None,
        ProjectDirectory::Placeholder => Some("${workspaceFolder}".into()),
        // The daemon finds a marked project from any directory in it, which "." would prevent.
        ProjectDirectory::WorkingDirectory => (!surroundings.is_marked).then(|| ".".into()),
    })
}

fn path_text(path: &Path) -> Result<String> {
    super::path_text(path).map(str::to_owned)
}
