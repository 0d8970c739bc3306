//! The registry's contents, and the changes that they are made of.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::policy::{Binding, Level, Policy};
use crate::projects::Entry;

#[derive(Default)]
pub struct State {
    pub projects: BTreeMap<String, Arc<Entry>>,
    /// By workspace. One that is absent is on `default`.
    pub active: BTreeMap<PathBuf, String>,
    pub policies: BTreeMap<Binding, Policy>,
    /// Keychain accounts that no project uses, and that still have to be deleted.
    pub orphans: BTreeSet<String>,
    pub has_imported: bool,
    /// Why the store could not be read.
    pub problem: Option<String>,
}

/// The store holds the latest change for each key, in this form, unless it was a removal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Project(String, Option<Entry>),
    Active(PathBuf, Option<String>),
    Policy(Binding, Option<Policy>),
    Orphan(String, bool),
    Imported,
}

impl Change {
    /// The key in the store, and whether anything stays under it.
    pub(super) fn slot(&self) -> (String, bool) {
        match self {
            Self::Project(name, entry) => (format!("project/{name}"), entry.is_some()),
            Self::Active(directory, name) => {
                (format!("active/{}", directory.display()), name.is_some())
            }
            Self::Policy(binding, policy) => (
                format!("policy/{}", serde_json::json!(binding)),
                policy.is_some(),
            ),
            Self::Orphan(account, exists) => (format!("orphan/{account}"), *exists),
            Self::Imported => ("imported".into(), true),
        }
    }
}

impl State {
    /// Takes from contents that may be out of date only what they forbid.
    pub(super) fn keep_restrictions(&mut self, changes: Vec<Change>) {
        for change in changes {
            if let Change::Policy(binding, Some(policy)) = change {
                self.policies.insert(binding, policy.at_most(Level::Local));
            }
        }
    }

    pub(super) fn apply(&mut self, change: Change) {
        fn set<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) {
            match value {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
        match change {
            Change::Project(name, entry) => set(&mut self.projects, name, entry.map(Arc::new)),
            Change::Active(directory, name) => set(&mut self.active, directory, name),
            Change::Policy(binding, policy) => set(&mut self.policies, binding, policy),
            Change::Orphan(account, true) => drop(self.orphans.insert(account)),
            Change::Orphan(account, false) => drop(self.orphans.remove(&account)),
            Change::Imported => self.has_imported = true,
        }
    }
}
