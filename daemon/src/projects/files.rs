//! What a workspace's own files say: its kind, its `.env`, and its dev server's `state.json`.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::SystemTime;

use jiff::Timestamp;
use semver::Version;
use serde::Deserialize;
use serde_json::Value;

use super::dotenv;
use crate::backend::{BaseUrl, Kind, Token};
use crate::environment::Environment;

const MAX_FILE: u64 = 4 << 20;
const SHORTEST_SERVICE_KEY: usize = 32;
const ENV_FILES: [&str; 3] = [".env", "app/.env", "backend/.env"];
const STATE_FILES: [&str; 2] = [".rebase/state.json", "app/.rebase/state.json"];
/// The directories, below the workspace, that hold the files above.
pub(super) const WATCHED: [&str; 5] = ["", "app", "backend", ".rebase", "app/.rebase"];

#[derive(Default)]
pub struct Files {
    /// The kind that the directory's layout shows.
    pub kind: Option<Kind>,
    /// The first `.env` that exists.
    pub env: Environment,
    pub service_key: Option<Token>,
    /// The secrets of every `.env`, for masking.
    pub secrets: Vec<String>,
    /// As `state.json` has it. The server may be long dead.
    pub(super) dev_server: Option<DevServer>,
    /// The installed release of Rebase.
    pub rebase_version: Option<Version>,
    /// Files that exist and could not be used, with the reason.
    pub problems: Vec<String>,
    /// A `.env` exists and could not be read, so it may name a token that we do not know.
    pub(super) has_unusable_env: bool,
}

#[derive(Clone)]
pub struct DevServer {
    pub url: BaseUrl,
    pub pid: u32,
    pub service_key: Option<Token>,
    /// The server was running by then, so a process that started later only reuses its pid.
    pub running_at: Timestamp,
}

impl Files {
    pub fn read(directory: &Path) -> Self {
        let mut files = Self {
            kind: kind_of(directory),
            ..Self::default()
        };
        let envs: Vec<_> = ENV_FILES
            .iter()
            .filter_map(|name| files.read_env(directory, name))
            .collect();
        files.has_unusable_env = !files.problems.is_empty();
        let keys = envs.iter().filter_map(|env| env.get("REBASE_SERVICE_KEY"));
        files.service_key = keys
            .into_iter()
            .find(|key| key.len() >= SHORTEST_SERVICE_KEY)
            .map(Token::new);
        files.secrets = envs
            .iter()
            .flat_map(Environment::secrets)
            .map(String::from)
            .collect();
        files.env = envs.into_iter().next().unwrap_or_default();
        // A workspace with a manifest of its own may have another project under `app`.
        let names = if files.kind.is_some() {
            &STATE_FILES[..1]
        } else {
            &STATE_FILES
        };
        let state = names
            .iter()
            .find_map(|name| Some((name, files.read_file(directory, name)?)));
        if let Some((name, bytes)) = state {
            match read_state(&directory.join(name), &bytes) {
                Ok(server) => files.dev_server = Some(server),
                Err(error) => files
                    .problems
                    .push(format!("{name} is not usable: {error}.")),
            }
        }
        if files.kind != Some(Kind::PocketBase) {
            files.rebase_version = rebase_version(directory);
        }
        files
    }

    /// Whether the project's Rebase is known to be release `0.minor` or later.
    pub fn has_rebase(&self, minor: u64) -> bool {
        self.rebase_version
            .as_ref()
            .is_some_and(|version| (version.major, version.minor) >= (0, minor))
    }

    fn read_env(&mut self, directory: &Path, name: &str) -> Option<Environment> {
        let bytes = self.read_file(directory, name)?;
        if bytes.contains(&0) {
            self.problems.push(format!(
                "{name} is not UTF-8 (UTF-16?), so Rebase cannot read it either."
            ));
        }
        Some(dotenv::parse(&bytes))
    }

    fn read_file(&mut self, directory: &Path, name: &str) -> Option<Vec<u8>> {
        let path = directory.join(name);
        // A directory that we may not enter is no part of the project.
        path.symlink_metadata().ok()?;
        let problem = |error| {
            self.problems
                .push(format!("{name} cannot be read: {error}."))
        };
        read_small(&path).map_err(problem).ok().flatten()
    }
}

/// The size and time of each file that names a server or a key.
#[derive(PartialEq)]
pub(super) struct Stamps(Vec<Option<(u64, SystemTime)>>);

impl Stamps {
    pub fn of(directory: &Path) -> Self {
        let stamp = |name| {
            let metadata = directory.join(name).metadata().ok()?;
            Some((metadata.len(), metadata.modified().ok()?))
        };
        Self(ENV_FILES.iter().chain(&STATE_FILES).map(stamp).collect())
    }
}

/// A settings file's bytes, or `None` when there is no such file.
pub fn read_small(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match path.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
        // Python projects keep a virtual environment in `.env`.
        Ok(metadata) if metadata.is_dir() => Ok(None),
        // Opening a named pipe would block.
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        Ok(metadata) if metadata.len() > MAX_FILE => {
            Err(io::Error::other("it is over the limit of 4 MiB"))
        }
        Ok(_) => std::fs::read(path).map(Some),
    }
}

/// Parses a JSON file, which an editor on Windows may have saved with a byte order mark.
pub fn parse_json<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // The error's own text could quote a secret, unless it only names a field of ours.
    serde_json::from_slice(bytes).map_err(|error| {
        let text = error.to_string();
        let what = match (text.starts_with("missing field"), error.is_data()) {
            (true, _) => return text,
            (_, true) => "a value of the wrong type",
            _ => "not UTF-8 JSON",
        };
        format!("{what}, at line {} column {}", error.line(), error.column())
    })
}

pub(super) fn kind_of(directory: &Path) -> Option<Kind> {
    let has = |name| directory.join(name).exists();
    if has("rebase.json") {
        return Some(Kind::Rebase);
    }
    ["pb_data", "pb_migrations", "pb_hooks"]
        .into_iter()
        .any(has)
        .then_some(Kind::PocketBase)
}

fn read_state(path: &Path, bytes: &[u8]) -> Result<DevServer, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct State {
        base_url: String,
        pid: std::num::NonZeroU32,
        started_at: Option<String>,
        service_key: Option<String>,
    }
    let state: State = parse_json(bytes)?;
    let url = BaseUrl::parse(&state.base_url).map_err(|error| format!("in baseUrl, {error}"))?;
    if !url.is_loopback() {
        return Err(format!("a dev server is on this machine, and {url} is not"));
    }
    let written_at = || Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok();
    let running_at = state
        .started_at
        .and_then(|time| time.parse().ok())
        .or_else(written_at);
    Ok(DevServer {
        url,
        pid: state.pid.get(),
        service_key: state
            .service_key
            .as_deref()
            .filter(|key| !key.is_empty())
            .map(Token::new),
        running_at: running_at.unwrap_or_default(),
    })
}

/// What is installed, here or in a parent workspace, else what the project asks for.
fn rebase_version(directory: &Path) -> Option<Version> {
    let manifest = |place: &Path| -> Option<Value> {
        parse_json(&read_small(&place.join("package.json")).ok()??).ok()
    };
    let packages = [
        "@rebasepro/cli",
        "@rebasepro/server",
        "@rebasepro/client",
        "@rebasepro/mcp",
    ];
    let own = [
        directory.to_owned(),
        directory.join("app"),
        directory.join("backend"),
    ];
    let places = own
        .iter()
        .map(|place| &**place)
        .chain(directory.ancestors().skip(1));
    let installed = places
        .map(|place| place.join("node_modules"))
        .filter(|modules| modules.is_dir());
    let installed = installed.flat_map(|modules| packages.map(|package| modules.join(package)));
    let installed = installed.filter_map(|package| Some(manifest(&package)?["version"].take()));
    let declared = own
        .iter()
        .filter_map(|place| manifest(place))
        .flat_map(|manifest| {
            let sections = ["dependencies", "devDependencies"];
            sections
                .map(|section| packages.map(|package| manifest[section][package].clone()))
                .concat()
        });
    let mut versions = installed.chain(declared);
    versions.find_map(|version| {
        version
            .as_str()?
            .trim_start_matches(['^', '~', '=', '>'])
            .parse()
            .ok()
    })
}
