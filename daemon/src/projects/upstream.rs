//! Taking over `~/.rebase/projects.json`, the registry of `@rebasepro/mcp`. The file is changed
//! only by an explicit scrub, since that server may still be reading it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, ensure};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::files::parse_json;
use super::keychain::Keychain;
use super::{Change, DEFAULT, Entry, Projects, State, TokenPlace, check_name, manage, read_small};
use crate::backend::{BaseUrl, Kind, Token};
use crate::environment::Environment;
use crate::results::{Failure, quoted};

/// Upstream can store a `default`, and here that name always means the session's own.
const IMPORTED_DEFAULT: &str = "imported-default";

#[derive(Default)]
pub struct Takeover {
    has_tried_keychain: AtomicBool,
    moving: tokio::sync::Mutex<()>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    active_project: Option<String>,
    projects: IndexMap<String, Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    project_dir: Option<PathBuf>,
    base_url: Option<String>,
    token: Option<String>,
    added_at: Option<String>,
    cloud: Option<Value>,
}

pub fn path(environment: &Environment) -> Option<PathBuf> {
    Some(
        environment
            .user_home()?
            .join(".rebase")
            .join("projects.json"),
    )
}

/// Why the file cannot be imported, if it cannot.
pub fn problem(environment: &Environment) -> Option<String> {
    Some(format!("{:#}.", read(&path(environment)?).err()?))
}

/// What a person should know about the file: that it holds plain tokens, or cannot be read.
pub fn warning(path: &Path) -> Option<String> {
    match read(path) {
        Err(error) => Some(format!("{error:#}")),
        Ok(file) => {
            let count = file?.projects.values().filter_map(Listed::token).count();
            let place = path.display();
            (count > 0).then(|| {
                let tokens = if count == 1 { "token" } else { "tokens" };
                format!("{place} still holds {count} plain {tokens}. Run `rebase-mcpd project import --scrub`.")
            })
        }
    }
}

/// The token listed under `name`, provided that it is still listed for `entry`'s target.
pub(super) fn token(path: &Path, name: &str, entry: &Entry) -> anyhow::Result<Token> {
    let file = read(path)?.with_context(|| format!("{} is gone", path.display()))?;
    let is_same = |listed: &&Listed| {
        listed
            .entry(name, path)
            .is_ok_and(|now| now.has_same_target(entry))
    };
    let token = file
        .projects
        .get(name)
        .filter(is_same)
        .and_then(Listed::token);
    token.with_context(|| format!("{} no longer has it for this URL", path.display()))
}

impl Projects {
    /// Registers the file's projects that we lack. It needs no keychain: their tokens are read from
    /// the file until they are moved. Returns a line for each project.
    pub async fn import(&self, path: &Path) -> Result<Vec<String>, Failure> {
        let Some(file) = read(path)? else {
            return Ok(Vec::new());
        };
        let path = path.to_owned();
        self.registry
            .update(move |state| Ok(plan_import(state, &file, &path)))
            .await
    }

    /// Whether this is the daemon's first chance to move imported tokens and delete unused ones.
    pub fn should_tidy_keychain(&self) -> bool {
        let has_work = || {
            let state = self.registry.state();
            !state.orphans.is_empty() || state.projects.values().any(|entry| is_in_file(entry))
        };
        let has_tried = &self.upstream.has_tried_keychain;
        !has_tried.swap(true, Ordering::Relaxed) && has_work()
    }

    /// Copies into the keychain the tokens that are only in the file.
    pub async fn move_tokens(&self, keychain: &Keychain) -> anyhow::Result<()> {
        let _moving = self.upstream.moving.lock().await;
        let entries: Vec<_> = self.registry.state().projects.values().cloned().collect();
        for old in entries {
            let Some(TokenPlace::UpstreamFile { path, name }) = &old.token else {
                continue;
            };
            let Ok(token) = token(path, name, &old) else {
                continue;
            };
            // Storing starts with a registry write, which a machine with no keychain would repeat at
            // every start.
            keychain.get(&old.name).await?;
            let place = self.store_token(&old.name, &token, keychain).await?;
            let moved = Entry {
                token: Some(place.clone()),
                ..Entry::clone(&old)
            };
            let decide = move |state: &State| match state.projects.get(&old.name) {
                Some(current) if *current == old => Ok((manage::save(moved), None)),
                _ => Ok((Vec::new(), Some(place))),
            };
            let unused = self.registry.update(decide).await?;
            self.discard(unused, keychain).await;
        }
        Ok(())
    }

    /// Blanks each token in the file that has just been read back from the keychain.
    pub async fn scrub(&self, path: &Path, keychain: &Keychain) -> anyhow::Result<Vec<String>> {
        let mut lines = Vec::new();
        for (name, listed) in read(path)?.map(|file| file.projects).unwrap_or_default() {
            let Some(plain) = listed.token() else {
                continue;
            };
            let entry = self.registry.state().projects.get(own_name(&name)).cloned();
            let stored = match entry.as_ref().and_then(|entry| entry.token.as_ref()) {
                Some(TokenPlace::Keychain(account)) => keychain.get(account).await?,
                _ => None,
            };
            let is_safe = stored.as_ref() == Some(&plain) && blank(path, &name, &plain)?;
            lines.push(match is_safe {
                true => format!("{}: token removed from the file", quoted(&name)),
                false => format!(
                    "{}: token left in the file, as the keychain does not hold it",
                    quoted(&name)
                ),
            });
        }
        Ok(lines)
    }
}

fn is_in_file(entry: &Entry) -> bool {
    matches!(entry.token, Some(TokenPlace::UpstreamFile { .. }))
}

fn own_name(listed: &str) -> &str {
    if listed == DEFAULT {
        IMPORTED_DEFAULT
    } else {
        listed
    }
}

fn read(path: &Path) -> anyhow::Result<Option<File>> {
    let parse = || {
        read_small(path)?
            .map(|bytes| parse_json(&bytes).map_err(anyhow::Error::msg))
            .transpose()
    };
    parse().with_context(|| format!("{} cannot be imported", path.display()))
}

fn plan_import(state: &State, file: &File, path: &Path) -> (Vec<Change>, Vec<String>) {
    let (mut changes, mut lines) = (vec![Change::Imported], Vec::new());
    for (name, listed) in &file.projects {
        let outcome = match listed.entry(name, path) {
            Err(error) => format!("skipped: {error:#}"),
            Ok(entry) if state.projects.contains_key(&entry.name) => "already registered".into(),
            Ok(entry) => {
                // Upstream's choice held for the whole machine. Here it holds where it was meant.
                let is_chosen = file.active_project.as_ref() == Some(name) && name != DEFAULT;
                let home = entry
                    .directory
                    .clone()
                    .filter(|at| is_chosen && !state.active.contains_key(at));
                changes.extend(home.map(|at| Change::Active(at, Some(entry.name.clone()))));
                changes.push(Change::Project(entry.name.clone(), Some(entry)));
                if name == DEFAULT {
                    format!("imported as {IMPORTED_DEFAULT}")
                } else {
                    "imported".into()
                }
            }
        };
        lines.push(format!("{}: {outcome}", quoted(name)));
    }
    (changes, lines)
}

/// Returns false if the token has changed since it was checked.
fn blank(path: &Path, name: &str, expected: &Token) -> anyhow::Result<bool> {
    let path = dunce::canonicalize(path)?;
    let mut file: Value = parse_json(&std::fs::read(&path)?).map_err(anyhow::Error::msg)?;
    let slot = file
        .get_mut("projects")
        .and_then(|projects| projects.get_mut(name)?.get_mut("token"));
    let Some(slot) = slot.filter(|slot| slot.as_str().map(Token::new).as_ref() == Some(expected))
    else {
        return Ok(false);
    };
    *slot = "".into();
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().context("no directory")?)?;
    serde_json::to_writer_pretty(&mut draft, &file)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(true)
}

impl Listed {
    fn token(&self) -> Option<Token> {
        self.token
            .as_deref()
            .filter(|token| !token.trim().is_empty())
            .map(Token::new)
    }

    fn entry(&self, name: &str, path: &Path) -> anyhow::Result<Entry> {
        ensure!(
            self.cloud.is_none(),
            "Rebase Cloud projects are not supported"
        );
        check_name(own_name(name))?;
        let url = self
            .base_url
            .as_deref()
            .filter(|url| !url.trim().is_empty())
            .map(BaseUrl::parse);
        let url = url
            .transpose()
            .map_err(anyhow::Error::msg)
            .context("its baseUrl is not usable")?;
        // Nothing records what a relative directory was relative to.
        let directory = self
            .project_dir
            .as_ref()
            .filter(|directory| directory.is_absolute());
        let directory = directory.map(|given| dunce::canonicalize(given).unwrap_or(given.clone()));
        ensure!(
            url.is_some() || directory.is_some(),
            "it has no URL and no absolute directory"
        );
        Ok(Entry {
            name: own_name(name).into(),
            kind: Kind::Rebase,
            directory,
            url,
            token: self.token().map(|_| TokenPlace::UpstreamFile {
                path: path.into(),
                name: name.into(),
            }),
            account: None,
            added_at: self
                .added_at
                .as_ref()
                .and_then(|time| time.parse().ok())
                .unwrap_or_else(Timestamp::now),
        })
    }
}
