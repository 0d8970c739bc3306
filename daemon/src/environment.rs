//! A session's variables. The daemon's own environment decides nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rebase_mcp_proto::is_set;

/// Holds secrets, so it has no `Debug` and is never stored.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn of_this_process() -> Self {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        std::env::vars_os()
            .map(|(name, value)| (lossy(name), lossy(value)))
            .collect()
    }

    /// The trimmed value. An empty one, or a placeholder that no editor expanded, counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.raw(name).filter(|value| is_set(value)).map(str::trim)
    }

    /// The value exactly as a child process would see it.
    pub fn raw(&self, name: &str) -> Option<&str> {
        if cfg!(windows) {
            return self
                .iter()
                .find(|(known, _)| known.eq_ignore_ascii_case(name))
                .map(|v| v.1);
        }
        self.0.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn user_home(&self) -> Option<PathBuf> {
        let given = self.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        given.map(PathBuf::from).or_else(std::env::home_dir)
    }

    /// The values of the variables whose names say that they are secret.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let secret = self
            .iter()
            .filter(|(name, _)| crate::results::is_secret_name(name));
        secret.map(|(_, value)| value.trim())
    }
}

impl FromIterator<(String, String)> for Environment {
    fn from_iter<T: IntoIterator<Item = (String, String)>>(pairs: T) -> Self {
        Self(pairs.into_iter().collect())
    }
}
