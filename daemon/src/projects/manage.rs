//! Adding and removing projects, together with their secrets.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::keychain::Keychain;
use super::vault::is_one_word;
use super::{
    Account, Change, DEFAULT, Entry, Given, Project, Projects, State, TokenPlace, check_name,
};
use crate::backend::sign_in::{Claims, Login};
use crate::backend::{BaseUrl, Kind, Token};
use crate::results::{Failure, quoted};

#[derive(Serialize, Deserialize)]
pub struct NewProject {
    pub name: String,
    pub kind: Option<Kind>,
    /// Absolute.
    pub directory: Option<PathBuf>,
    pub url: Option<BaseUrl>,
    pub token: Option<NewToken>,
}

#[derive(Serialize, Deserialize)]
pub enum NewToken {
    Secret(String),
    /// A token that the daemon is to renew, and its auth collection.
    Login(Login, String),
    Variable(String),
    Command(String),
}

impl Projects {
    /// Registers or replaces a project. Returns what its user should be told about it.
    pub async fn add(&self, new: NewProject, keychain: &Keychain) -> Result<Vec<String>, Failure> {
        self.registry.check_writable()?;
        let mut entry = self.entry_for(&new)?;
        let mut notes = Vec::new();
        let (renew_at, collection) = match &new.token {
            Some(NewToken::Login(login, collection)) => {
                (Some(login.renew_at), Some(collection.clone()))
            }
            _ => (None, None),
        };
        entry.token = match new.token {
            Some(NewToken::Secret(secret) | NewToken::Login(Login { token: secret, .. }, _)) => {
                let token = Token::new(&secret);
                entry.account = Claims::of(token.expose()).map(|claims| Account {
                    is_superuser: claims.is_superuser(),
                    collection,
                    renew_at,
                });
                if !is_one_word(&token) {
                    return Err(Failure::new(
                        "A token is one word of printable ASCII. Nothing was saved.",
                    ));
                }
                let stored = self.store_token(&entry.name, &token, keychain).await;
                Some(stored.unwrap_or_else(|reason| {
                    notes.push(format!(
                        "The token is in the daemon's memory only, and is lost when the daemon ends: \
                         {reason:#}. For a token that lasts, use `rebase-mcpd project add` with --token-env or \
                         --token-command."
                    ));
                    let place = TokenPlace::Memory(new_account(&entry.name));
                    self.vault.keep(&place, token);
                    place
                }))
            }
            Some(NewToken::Variable(name)) => Some(TokenPlace::Variable(name)),
            Some(NewToken::Command(line)) => Some(TokenPlace::Command(line)),
            None => None,
        };
        let new_place = entry.token.clone();
        let saved = self
            .registry
            .update(move |state| Ok(replace(state, entry)))
            .await;
        let (unused, note) = match saved {
            Ok(outcome) => outcome,
            Err(failure) => {
                self.discard(new_place, keychain).await;
                return Err(failure);
            }
        };
        notes.extend(note.map(String::from));
        notes.extend(self.discard(unused, keychain).await);
        Ok(notes)
    }

    /// Removes a project and its secret. Policies stay, since they belong to its targets.
    pub async fn remove(&self, name: &str, keychain: &Keychain) -> Result<Option<String>, Failure> {
        if name == DEFAULT {
            return Err(Failure::new("Cannot remove the default project."));
        }
        let name = name.to_owned();
        let decide = move |state: &State| {
            let place = state.entry(&name)?.token.clone();
            let choosers = state.active.iter().filter(|(_, active)| **active == name);
            let mut changes: Vec<_> = choosers
                .map(|(at, _)| Change::Active(at.clone(), None))
                .collect();
            changes.extend(orphan(place.as_ref()));
            changes.push(Change::Project(name, None));
            Ok((changes, place))
        };
        let unused = self.registry.update(decide).await?;
        Ok(self.discard(unused, keychain).await)
    }

    /// A registered project as it is now, for a listing.
    pub fn resolve(&self, entry: &Arc<Entry>) -> Result<Project, Failure> {
        let workspace = entry.directory.as_ref().map(|at| self.workspaces.open(at));
        Project::resolve(&entry.name, Given::Entry(entry), workspace, false)
    }

    fn entry_for(&self, new: &NewProject) -> Result<Entry, Failure> {
        check_name(&new.name)?;
        if new.url.is_none() && new.directory.is_none() {
            return Err(Failure::new(format!(
                "Cannot register {}: no baseUrl.",
                quoted(&new.name)
            ))
            .advise("Give baseUrl, or a projectDir whose dev server should be used."));
        }
        let canonical = |given: &PathBuf| {
            let missing = || {
                Failure::new(format!(
                    "{} is not a directory.",
                    quoted(&given.to_string_lossy())
                ))
            };
            dunce::canonicalize(given)
                .ok()
                .filter(|path| path.is_dir())
                .ok_or_else(missing)
        };
        let directory = new.directory.as_ref().map(canonical).transpose()?;
        let by_files =
            || Some(Given::Nothing.kind(&self.workspaces.open(directory.as_ref()?).files()));
        let as_before = || Some(self.registry.state().projects.get(&new.name)?.kind);
        Ok(Entry {
            name: new.name.clone(),
            kind: new
                .kind
                .or_else(by_files)
                .or_else(as_before)
                .unwrap_or(Kind::Rebase),
            directory,
            url: new.url.clone(),
            token: None,
            account: None,
            added_at: Timestamp::now(),
        })
    }

    /// Puts a token in the keychain. Its account is noted as an orphan first, so that a crash cannot
    /// leave it behind, and stays one until [`save`] gives it to an entry.
    pub(super) async fn store_token(
        &self,
        name: &str,
        token: &Token,
        keychain: &Keychain,
    ) -> anyhow::Result<TokenPlace> {
        let account = new_account(name);
        let place = TokenPlace::Keychain(account.clone());
        self.vault.keep(&place, token.clone());
        let stored = async {
            self.note_orphan(&account, true).await?;
            keychain.set(&account, token).await
        };
        if let Err(error) = stored.await {
            let _ = self.note_orphan(&account, false).await;
            self.vault.forget(&place);
            return Err(error);
        }
        Ok(place)
    }

    /// Drops a token that no project uses, and any that an earlier attempt could not delete.
    pub async fn discard(&self, place: Option<TokenPlace>, keychain: &Keychain) -> Option<String> {
        self.vault.forget(&place?);
        self.delete_orphans(keychain).await
    }

    /// Deletes the keychain's accounts that no project uses. Returns a note if one has to stay.
    pub async fn delete_orphans(&self, keychain: &Keychain) -> Option<String> {
        let mut orphans = self.registry.state().orphans.clone();
        // One that the vault holds has just been stored, and its entry is yet to be saved.
        orphans.retain(|account| {
            self.vault
                .peek(&TokenPlace::Keychain(account.clone()))
                .is_none()
        });
        for account in orphans {
            if let Err(error) = keychain.delete(&account).await {
                return Some(format!(
                    "The old token is still in the keychain, because {error:#}. The daemon tries \
                     again after its next start."
                ));
            }
            let _ = self.note_orphan(&account, false).await;
        }
        None
    }

    async fn note_orphan(&self, account: &str, is_orphan: bool) -> Result<(), Failure> {
        let note = Change::Orphan(account.into(), is_orphan);
        self.registry.update(|_| Ok((vec![note], ()))).await
    }
}

impl State {
    pub fn entry(&self, name: &str) -> Result<&Arc<Entry>, Failure> {
        self.projects.get(name).ok_or_else(|| {
            let names = std::iter::once(DEFAULT).chain(self.projects.keys().map(String::as_str));
            let available = names.take(50).collect::<Vec<_>>().join(", ");
            let mut failure = Failure::new(format!(
                "Project {} not found. Available: {available}",
                quoted(name)
            ));
            failure.advice.extend(self.problem.clone());
            failure
        })
    }
}

/// The changes that store `entry`, the token that it displaces, and a note on what it replaced.
fn replace(
    state: &State,
    mut entry: Entry,
) -> (Vec<Change>, (Option<TokenPlace>, Option<&'static str>)) {
    let old = state.projects.get(&entry.name);
    let mut unused = old.and_then(|old| old.token.clone());
    let note = match old {
        None => None,
        Some(old) if entry.token.is_none() && old.has_same_target(&entry) => {
            (entry.token, entry.account) = (unused.take(), old.account.clone());
            Some("It replaces the earlier entry of that name, and keeps any token of it.")
        }
        Some(_) if entry.token.is_none() && unused.is_some() => Some(
            "It replaces the earlier entry of that name, whose token was for another target and is dropped.",
        ),
        Some(_) => Some("It replaces the earlier entry of that name."),
    };
    let mut changes = save(entry);
    changes.extend(orphan(unused.as_ref()));
    (changes, (unused, note))
}

/// The changes that store `entry`, whose keychain account is then no orphan.
pub(super) fn save(entry: Entry) -> Vec<Change> {
    let mut changes = Vec::new();
    if let Some(TokenPlace::Keychain(account)) = &entry.token {
        changes.push(Change::Orphan(account.clone(), false));
    }
    changes.push(Change::Project(entry.name.clone(), Some(entry)));
    changes
}

fn new_account(name: &str) -> String {
    format!("{name} ({})", uuid::Uuid::new_v4().simple())
}

/// Notes a keychain account for deletion, so that a crash or a locked keychain cannot leave it behind.
pub fn orphan(place: Option<&TokenPlace>) -> Option<Change> {
    let Some(TokenPlace::Keychain(account)) = place else {
        return None;
    };
    Some(Change::Orphan(account.clone(), true))
}
