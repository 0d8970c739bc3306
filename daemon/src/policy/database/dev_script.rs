//! The databases that a project's `dev` script names. It is read as words, and never run or
//! fully parsed, since each platform has a shell of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::sources::{Rank, Source, URL};
use crate::environment::Environment;
use crate::projects::{dotenv, read_small};
use crate::supervisor::{manifest, rebase_root};

/// What comes before a file of variables for dotenv-cli, dotenvx, env-cmd, Node and the shell.
const LOADERS: [&str; 8] = [
    "-e",
    "-f",
    "--file",
    "--env-file",
    "--env-file-if-exists",
    "DOTENV_CONFIG_PATH",
    "source",
    ".",
];

/// One source for each URL that the script sets, and for each file that it loads.
pub fn sources(workspace: &Path, environment: &Environment) -> Vec<Source> {
    let root = rebase_root(workspace);
    let source = |label, variables| Source {
        label,
        variables,
        rank: Rank::Injected,
    };
    let (mut sources, mut files) = (Vec::new(), BTreeSet::new());
    let words = words_run_by_dev(&root);
    for (index, word) in words.iter().enumerate() {
        let next = words.get(index + 1).map_or("", String::as_str);
        let (name, value) = word.split_once('=').unwrap_or((word, next));
        let name = if name == "--database-url" { URL } else { name };
        let value = expand(value, environment);
        if name.starts_with(URL) {
            let variables = Environment::from_iter([(name.to_owned(), value)]);
            sources.push(source("the dev script".to_owned(), variables));
        } else if LOADERS.contains(&name) && value.contains("env") {
            files.extend(dunce::canonicalize(root.join(value)));
        }
    }
    for file in files {
        let label = format!("{}, which the dev script loads", file.display());
        let bytes = read_small(&file).ok().flatten().unwrap_or_default();
        sources.push(source(label, dotenv::parse(&bytes)));
    }
    sources
}

/// The words of `dev`, and of each script that a word among them names, without their quotes.
fn words_run_by_dev(root: &Path) -> Vec<String> {
    let manifest = manifest(root);
    let scripts = manifest["scripts"].as_object().into_iter().flatten();
    let mut unread: BTreeMap<_, _> = scripts
        .filter_map(|(name, text)| Some((name.as_str(), text.as_str()?)))
        .collect();
    let (mut words, mut looked_up) = (vec!["dev".to_owned()], 0);
    while let Some(word) = words.get(looked_up) {
        for text in take_scripts(&mut unread, word) {
            let text = text.replace("\\\"", "").replace(['"', '\''], "");
            let pieces = text.split_whitespace();
            words.extend(pieces.map(|word| word.trim_end_matches([';', '&']).to_owned()));
        }
        looked_up += 1;
    }
    words
}

/// Also understands `npm:dev:api` and `dev:*`, as concurrently and npm-run-all do.
fn take_scripts<'a>(unread: &mut BTreeMap<&'a str, &'a str>, word: &str) -> Vec<&'a str> {
    let name = match word.split_once(':') {
        Some(("npm" | "pnpm" | "yarn" | "bun", name)) => name,
        _ => word,
    };
    let names = match name.split_once('*').filter(|(start, _)| !start.is_empty()) {
        Some((start, _)) => unread
            .range::<str, _>((Included(start), Unbounded))
            .map(|(name, _)| name.to_string())
            .take_while(|name| name.starts_with(start))
            .collect(),
        None if unread.contains_key(name) => vec![format!("pre{name}"), name.to_owned()],
        None => Vec::new(),
    };
    let texts = names.iter().filter_map(|name| unread.remove(name.as_str()));
    texts.collect()
}

/// `word` with each `$NAME`, `${NAME}` and `${NAME:-default}` replaced.
fn expand(word: &str, environment: &Environment) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$(?:([[:word:]]+)|\{([[:word:]]+)(?::-([^}]*))?\})").unwrap()
    });
    let value = |found: &Captures| {
        let part = |number| found.get(number).map(|part| part.as_str());
        let given = part(1).or(part(2)).and_then(|name| environment.get(name));
        given.or(part(3)).unwrap_or_default().to_owned()
    };
    VARIABLE.replace_all(word, value).into()
}
