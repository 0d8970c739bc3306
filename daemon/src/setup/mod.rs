//! Setting up: editors' files, the user service, and `doctor`. No session waits for any of it.

mod config_file;
pub mod doctor;
pub mod editors;
mod entry;
pub mod init;
mod installation;
mod platform;
pub mod service;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rebase_mcp_proto::Home;

use crate::environment::Environment;
use crate::projects::find_root;
use installation::Installation;
pub use installation::{is_in_package, own_program};

const SHIM: &str = "rebase-mcp";
const PACKAGE: &str = "rebase-mcpd";
const UPSTREAM_PACKAGE: &str = "@rebasepro/mcp";

/// Where the command was run, and by whom.
pub struct Surroundings {
    /// The nearest project directory, else the working directory. Canonical.
    pub project: PathBuf,
    /// Whether its files show it to be a Rebase or PocketBase project.
    pub is_marked: bool,
    pub user_home: PathBuf,
    pub home: Home,
    /// Whether `REBASE_MCPD_HOME` names a place other than the default.
    pub has_moved_home: bool,
    pub installation: Installation,
}

impl Surroundings {
    pub fn find() -> Result<Self> {
        let named_home = Environment::of_this_process()
            .user_home()
            .context("there is no home directory")?;
        let user_home = dunce::canonicalize(&named_home).unwrap_or(named_home);
        let start = dunce::canonicalize(".").context("cannot read the working directory")?;
        let root = find_root(&start, Some(&user_home));
        let (is_marked, project) = (root.is_some(), root.unwrap_or(start));
        let home = Home::from_environment()?;
        Ok(Self {
            has_moved_home: home.path() != Home::named(None)?.path(),
            installation: Installation::find(&project, &user_home),
            project,
            is_marked,
            user_home,
            home,
        })
    }

    /// In the home directory, a project's file names are the editors' user-wide settings.
    pub fn is_in_project(&self) -> bool {
        self.project != self.user_home && self.project.parent().is_some()
    }
}

fn path_text(path: &Path) -> Result<&str> {
    path.to_str()
        .with_context(|| format!("the path {path:?} is not UTF-8"))
}
