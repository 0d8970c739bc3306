//! Finding a session's workspace. Editors start servers in all kinds of directories.

use std::path::{Path, PathBuf};

use crate::environment::Environment;
use crate::projects::find_root;

pub fn find(
    environment: &Environment,
    started_in: &Path,
    warnings: &mut Vec<String>,
) -> Option<PathBuf> {
    let home = home(environment);
    if let Some(given) = environment.get("REBASE_PROJECT_DIR") {
        let given = match (given.strip_prefix("~/"), &home) {
            (Some(below), Some(home)) => home.join(below),
            _ => PathBuf::from(given),
        };
        match directory(&started_in.join(&given)) {
            // "." means the project only in editors that start servers there.
            Some(found) if given.is_relative() && is_no_project(&found, home.as_deref()) => {}
            Some(found) => return Some(found),
            None => {
                // Some other project nearby is not the one that was asked for.
                warnings.push(format!(
                    "REBASE_PROJECT_DIR is not a directory: {}",
                    given.display()
                ));
                return None;
            }
        }
    }
    let from_client = || {
        from_root(
            Path::new(environment.get("CLAUDE_PROJECT_DIR")?),
            environment,
        )
    };
    directory(started_in)
        .and_then(|start| find_root(&start, home.as_deref()))
        .or_else(from_client)
}

/// The workspace for a directory that the client calls its root.
pub fn from_root(root: &Path, environment: &Environment) -> Option<PathBuf> {
    let (root, home) = (directory(root)?, home(environment));
    let itself = || Some(root.clone()).filter(|root| !is_no_project(root, home.as_deref()));
    find_root(&root, home.as_deref()).or_else(itself)
}

pub fn directory(path: &Path) -> Option<PathBuf> {
    dunce::canonicalize(path)
        .ok()
        .filter(|found| path.is_absolute() && found.is_dir())
}

fn home(environment: &Environment) -> Option<PathBuf> {
    directory(&environment.user_home()?)
}

fn is_no_project(directory: &Path, home: Option<&Path>) -> bool {
    Some(directory) == home || directory.parent().is_none()
}
