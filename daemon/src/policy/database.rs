//! Which database a Rebase project's CLI or dev server will connect to, and whether that is on
//! this machine.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

use crate::backend::is_loopback_host;
use crate::environment::Environment;
use crate::projects::{Workspace, dotenv, read_small};
use crate::results::Failure;

const URL: &str = "DATABASE_URL";
const ADMIN_URL: &str = "ADMIN_CONNECTION_STRING";
const UNPARSEABLE: &str = "(unparseable URL)";

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Local,
    /// Not local, or not understood well enough to say that it is.
    Remote(Remote),
    /// Nothing names a database, so the CLI would use its managed one.
    Managed,
    /// A file that could name the database cannot be read.
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    /// Without user, password or any parameter that does not name a host.
    pub url: String,
    /// Where it was found.
    pub source: String,
}

impl Remote {
    pub fn is_understood(&self) -> bool {
        self.url != UNPARSEABLE
    }
}

/// The variables of one file, or of the child's environment.
struct Source {
    label: String,
    variables: Environment,
}

impl Source {
    /// An unexpanded `${…}` counts, since the child gets it too.
    fn get(&self, name: &str) -> Option<&str> {
        let value = self.variables.raw(name)?.trim();
        (!value.is_empty()).then_some(value)
    }
}

/// The verdict for a CLI command. Releases differ in which of a project's files they load, so
/// every one of them has to be local.
pub fn judge(workspace: &Path, environment: &Environment) -> Verdict {
    let sources = match sources(workspace, environment) {
        Ok(sources) => sources,
        Err(problem) => return Verdict::Unreadable(problem),
    };
    // The shell outranks every file. A branch changes only the path of the URL.
    let (deciding, names): (_, &[_]) = match sources[0].get(URL) {
        Some(_) => (&sources[..1], &[URL]),
        None => (&sources[..], &[URL, ADMIN_URL]),
    };
    let mut verdict = Verdict::Managed;
    for source in deciding {
        for url in names.iter().filter_map(|name| source.get(name)) {
            match remote(url, source, &sources) {
                Some(remote) => return Verdict::Remote(remote),
                None => verdict = Verdict::Local,
            }
        }
    }
    if verdict == Verdict::Managed && uses_docker(workspace) {
        return Verdict::Local;
    }
    verdict
}

/// Differs from an earlier one if a command might now reach another database or branch.
pub fn fingerprint(workspace: &Path, environment: &Environment) -> impl PartialEq + use<> {
    let sources = sources(workspace, environment).unwrap_or_default();
    let urls = sources
        .iter()
        .flat_map(|source| [URL, ADMIN_URL].map(|name| source.get(name)));
    let urls: Vec<String> = urls.flatten().map(String::from).collect();
    (
        judge(workspace, environment),
        urls,
        state_file(workspace, "branch.json"),
    )
}

/// The dev server's database, when that is known to be remote.
pub fn known_remote(workspace: &Path, environment: &Environment) -> Option<Remote> {
    let sources = sources(workspace, environment).ok()?;
    let (url, source) = sources
        .iter()
        .filter(|source| source.label != label(&above(workspace)))
        .find_map(|source| Some((source.get(URL)?, source)))?;
    remote(url, source, &sources).filter(Remote::is_understood)
}

/// The remote database behind a workspace's running dev server, which keeps the one that it was
/// started with whatever the files say by now.
pub fn behind(workspace: &Workspace, environment: &Environment) -> Option<Remote> {
    known_remote(&workspace.directory, environment).or_else(|| {
        let source = Source {
            label: "the running dev server".to_owned(),
            variables: crate::supervisor::variables_of(workspace.dev_server()?.pid),
        };
        remote(source.get(URL)?, &source, std::slice::from_ref(&source))
            .filter(Remote::is_understood)
    })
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

/// The environment, then each file that the CLI may load, the likeliest first.
fn sources(workspace: &Path, environment: &Environment) -> Result<Vec<Source>, String> {
    let mut sources = vec![Source {
        label: "the environment".to_owned(),
        variables: environment.clone(),
    }];
    let root = root(workspace);
    let directories = [root.clone(), workspace.into(), workspace.join("app")];
    let directories = directories.map(|directory| [directory.clone(), directory.join("backend")]);
    let directories = directories.as_flattened();
    let mut files: Vec<_> = directories.iter().map(|place| place.join(".env")).collect();
    if let Some(given) = sources[0].get("DOTENV_CONFIG_PATH") {
        // A relative path depends on the directory of whichever process reads it.
        files.extend(directories.iter().map(|place| place.join(given)));
    }
    let is_decided = sources[0].get(URL).is_some();
    for file in files {
        if sources.iter().all(|known| known.label != label(&file)) {
            match read(&file) {
                Err(problem) if !is_decided => return Err(problem),
                source => sources.extend(source.ok().flatten()),
            }
        }
    }
    // The folder above is only a fallback, and its file often belongs to something else.
    if sources.iter().all(|source| source.get(URL).is_none()) {
        sources.extend(read(&above(workspace))?);
    }
    Ok(sources)
}

fn read(file: &Path) -> Result<Option<Source>, String> {
    let bytes =
        read_small(file).map_err(|error| format!("{} cannot be read ({error})", file.display()))?;
    Ok(bytes.map(|bytes| Source {
        label: label(file),
        variables: dotenv::parse(&bytes),
    }))
}

fn label(file: &Path) -> String {
    file.display().to_string()
}

/// Where the CLI ends up when it walks upward from the directory that it is run in.
fn root(workspace: &Path) -> PathBuf {
    let start = crate::supervisor::rebase_root(workspace);
    let is_root = |directory: &&Path| {
        let has = |name| directory.join(name).exists();
        has("rebase.json") || (has("backend") && has("config"))
    };
    start.ancestors().find(is_root).unwrap_or(&start).into()
}

fn above(workspace: &Path) -> PathBuf {
    let root = root(workspace);
    root.parent().unwrap_or(&root).join(".env")
}

/// The compose file's `db` service is reached through a port on loopback.
fn uses_docker(workspace: &Path) -> bool {
    let record =
        serde_json::from_slice::<serde_json::Value>(&state_file(workspace, "dev-database.json"));
    record.is_ok_and(|record| record["kind"] == "docker")
}

fn state_file(workspace: &Path, name: &str) -> Vec<u8> {
    let path = root(workspace).join(".rebase").join(name);
    read_small(&path).ok().flatten().unwrap_or_default()
}

fn remote(text: &str, source: &Source, all: &[Source]) -> Option<Remote> {
    let remote = |url: String| {
        let source = source.label.clone();
        Some(Remote { url, source })
    };
    let Some(url) = parse(text) else {
        return remote(UNPARSEABLE.into());
    };
    let host = url.host_str().unwrap_or_default();
    let port = url.port().map(|port| format!(":{port}"));
    let port = port.unwrap_or_default();
    let mut shown = format!("{}://{host}{port}{}", url.scheme(), url.path());
    let mut is_local =
        host.is_empty() || is_local_host(&percent_decode_str(host).decode_utf8_lossy());
    let mut names_host = !host.is_empty();
    let mut separator = '?';
    let mut consider = |name: &str, value: &str| {
        // A service file can name any host.
        if name.ends_with("service") || !value.split(',').all(is_local_host) {
            let value: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            shown += &format!("{}{name}={value}", std::mem::replace(&mut separator, '&'));
            is_local = false;
        }
    };
    for (name, value) in url.query_pairs().filter(|(_, value)| !value.is_empty()) {
        let name = name.to_ascii_lowercase();
        if matches!(&*name, "host" | "hostaddr" | "service") {
            names_host |= name == "host";
            consider(&name, &value);
        }
    }
    let fallbacks = [
        ("PGHOSTADDR", "hostaddr", true),
        ("PGHOST", "host", !names_host),
        ("PGSERVICE", "service", !names_host),
    ];
    for (variable, name, _) in fallbacks.into_iter().filter(|fallback| fallback.2) {
        let values = all.iter().filter_map(|source| source.get(variable));
        values.for_each(|value| consider(name, value));
    }
    if is_local { None } else { remote(shown) }
}

fn is_local_host(host: &str) -> bool {
    let is_socket_directory = host.starts_with('/') && !host.contains(',');
    is_socket_directory || is_loopback_host(host)
}

/// Only a URL that every PostgreSQL client splits in the same way.
fn parse(text: &str) -> Option<Url> {
    let (scheme, rest) = text.split_once("://")?;
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    // An `@` this late may end a password with a raw `/`, `?` or `#` in it.
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let is_user_parameter = |part: &str| part.starts_with("user=") || part.starts_with("password=");
    let mut parameters = query.split('&');
    let has_late_at =
        path.contains('@') || parameters.any(|part| part.contains('@') && !is_user_parameter(part));
    if has_late_at || rest.contains('#') {
        return None;
    }
    let address = authority.rsplit('@').next()?;
    Url::parse(&format!("{scheme}://{address}{rest}")).ok()
}
