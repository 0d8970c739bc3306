//! Which database a Rebase project's CLI or dev server will connect to, and whether that is on
//! this machine.

mod address;
mod dev_script;
mod sources;

use std::collections::HashSet;
use std::path::Path;

pub use address::Remote;

use crate::environment::Environment;
use crate::projects::Workspace;
use crate::results::Failure;
use address::{remote, surely_remote};
use sources::{Rank, Source, Sources, URL, state_file};

const ADMIN_URL: &str = "ADMIN_CONNECTION_STRING";

/// Has a line with the [`Remote::url`] of each remote database that a dev server is started on.
/// Its backend loads `.env` for itself, so nothing else in its environment would tell.
pub const BOOTED_ON: &str = "REBASE_MCPD_REMOTE_DATABASES";

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Local,
    /// Each one that is not local, or not understood well enough to say that it is.
    Remote(Vec<Remote>),
    /// Nothing names a database, so the CLI would use its managed one.
    Managed,
    /// A file that could name the database cannot be read.
    Unreadable(String),
}

/// The verdict for a CLI command. Releases differ in which of a project's files they load, so
/// every one of them has to be local. A branch changes only the path of the URL.
pub fn judge(workspace: &Path, environment: &Environment) -> Verdict {
    let sources = Sources::of(workspace, environment);
    if let Some(problem) = sources.problem {
        return Verdict::Unreadable(problem);
    }
    let urls = candidates(&sources);
    let as_remote = |(url, source): &(&str, &Source)| remote(url, source, &sources.found);
    let remotes = distinct(urls.iter().filter_map(as_remote));
    if !remotes.is_empty() {
        Verdict::Remote(remotes)
    } else if urls.is_empty() && !uses_docker(workspace) {
        Verdict::Managed
    } else {
        Verdict::Local
    }
}

/// Differs from an earlier one if a command might now reach another database or branch.
pub fn fingerprint(workspace: &Path, environment: &Environment) -> impl PartialEq + use<> {
    let sources = Sources::of(workspace, environment);
    let urls = candidates(&sources)
        .into_iter()
        .map(|(url, _)| url.to_owned());
    let branch = state_file(workspace, "branch.json");
    (judge(workspace, environment), Vec::from_iter(urls), branch)
}

/// The databases that a dev server would boot on and that are known to be remote. Booting creates
/// tables in the further databases too, which no CLI tool touches.
pub fn known_remotes(workspace: &Path, environment: &Environment) -> Vec<Remote> {
    let sources = Sources::of(workspace, environment);
    let in_script = dev_script::sources(workspace, environment);
    // Whether these outrank the others depends on the package manager and on the script.
    let unranked = sources.injected().into_iter().chain(&in_script);
    let unranked = unranked.flat_map(|source| source.url_names().map(move |name| (name, source)));
    let ranked = sources.found.iter().flat_map(Source::url_names);
    let ranked = ranked.filter_map(|name| Some((name, sources.first(name)?)));
    distinct(unranked.chain(ranked).filter_map(|(name, source)| {
        let mut remote = surely_remote(source.get(name)?, source, &sources.found)?;
        if name != URL {
            remote.source = format!("{name} in {}", remote.source);
        }
        Some(remote)
    }))
}

/// The remote databases behind a workspace's dev server. One that runs keeps those that it was
/// started with, whatever the files or the caller's environment say by now.
pub fn behind(workspace: &Workspace, environment: &Environment) -> Vec<Remote> {
    let mut remotes = known_remotes(&workspace.directory, environment);
    if let Some(server) = workspace.dev_server() {
        let its_own = crate::supervisor::variables_of(server.pid);
        let noted = its_own.get(BOOTED_ON).unwrap_or_default().lines();
        let named = known_remotes(&workspace.directory, &its_own).into_iter();
        let urls = noted.map(String::from).chain(named.map(|it| it.url));
        remotes.extend(urls.map(|url| Remote {
            url,
            source: "the running dev server".to_owned(),
        }));
    }
    distinct(remotes)
}

/// Each database once, with the first place that names it.
fn distinct(remotes: impl IntoIterator<Item = Remote>) -> Vec<Remote> {
    let mut seen = HashSet::new();
    let is_new = |remote: &Remote| seen.insert(remote.url.clone());
    remotes.into_iter().filter(is_new).collect()
}

pub fn unknown_refusal(tool: &str, problem: &str) -> Failure {
    Failure::new(format!(
        "Refusing to run \"{tool}\": {problem}, so there is no telling which database it would use."
    ))
}

/// The refusal for [`Verdict::Managed`]. No permission would help, so it offers none.
pub fn managed_refusal(tool: &str, project: &str) -> Failure {
    let way_out = if tool.contains("branch") {
        "Branches do not work there."
    } else {
        "The dev server applies additive changes to it as it boots: call rebase_dev_stop, then \
         rebase_dev_start. For any other change, a person can run `rebase db push` in a terminal."
    };
    Failure::new(format!(
        "Refusing to run \"{tool}\": project \"{project}\" sets no DATABASE_URL, so it uses the \
         managed development database."
    ))
    .advise(way_out)
    .advise("For a PostgreSQL of its own, run `rebase dev --docker` or set DATABASE_URL in .env.")
}

/// Each connection string that a command might use, and where it stands.
fn candidates(sources: &Sources) -> Vec<(&str, &Source)> {
    let is_decided = sources.is_decided_by_environment();
    let names: &[_] = if is_decided {
        &[URL]
    } else {
        &[URL, ADMIN_URL]
    };
    let deciding = sources
        .found
        .iter()
        .filter(|source| !is_decided || matches!(source.rank, Rank::Injected | Rank::Environment));
    let urls = |source| {
        names
            .iter()
            .filter_map(move |name| Some((Source::get(source, name)?, source)))
    };
    deciding.flat_map(urls).collect()
}

/// The compose file's `db` service is reached through a port on loopback.
fn uses_docker(workspace: &Path) -> bool {
    let record =
        serde_json::from_slice::<serde_json::Value>(&state_file(workspace, "dev-database.json"));
    record.is_ok_and(|record| record["kind"] == "docker")
}
