//! How this user has installed the shim, and so how an editor can start it.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::doctor::Finding;
use super::{PACKAGE, SHIM, UPSTREAM_PACKAGE, platform};
use crate::supervisor::{declared_manager_name, manifest};

pub struct Installation {
    /// The directory whose `package.json` depends on our npm package.
    package_root: Option<PathBuf>,
    pub has_upstream: bool,
    pub manager: &'static str,
}

impl Installation {
    pub fn find(project: &Path, user_home: &Path) -> Self {
        let dependent_on = |package: &str| {
            let mut directories = project
                .ancestors()
                .take_while(|&directory| directory != user_home);
            directories.find(|directory| {
                let manifest = manifest(directory);
                let sections = ["dependencies", "devDependencies", "optionalDependencies"];
                sections
                    .iter()
                    .any(|section| manifest[section][package].is_string())
            })
        };
        Self {
            package_root: dependent_on(PACKAGE).map(Path::to_owned),
            has_upstream: dependent_on(UPSTREAM_PACKAGE).is_some(),
            manager: declared_manager_name(project).unwrap_or("npm"),
        }
    }

    pub fn is_dependency(&self) -> bool {
        self.package_root.is_some()
    }

    /// A command that means the same on every teammate's machine, and never downloads anything.
    pub fn portable_command(&self) -> Vec<String> {
        let runner: &[&str] = match self.manager {
            _ if !self.is_dependency() => &[],
            "pnpm" => &["pnpm", "exec"],
            // Yarn 1 otherwise prints a banner on the protocol's stream.
            "yarn" => &["yarn", "run", "--silent"],
            "bun" => &["bun", "x", "--no-install"],
            _ => &["npx", "--no"],
        };
        runner
            .iter()
            .chain([&SHIM])
            .map(|&word| word.into())
            .collect()
    }

    /// A path that works from any directory. A link is preferred, since it outlasts an upgrade.
    pub fn shim_path(&self) -> Result<PathBuf> {
        if let Some(launcher) = self.project_launcher().filter(|path| path.is_file()) {
            return Ok(launcher);
        }
        let beside = shim_beside().map(|shim| lasting_path(shim, SHIM));
        beside
            .or_else(|| on_path(SHIM))
            .context("rebase-mcp is neither beside rebase-mcpd nor on PATH")
    }

    /// What [`Self::portable_command`] ends up running.
    pub fn portable_shim(&self) -> Option<PathBuf> {
        self.project_launcher()
            .or_else(|| on_path(SHIM))
            .filter(|path| path.is_file())
    }

    fn project_launcher(&self) -> Option<PathBuf> {
        let launchers = self
            .package_root
            .as_ref()?
            .join("node_modules")
            .join(".bin");
        Some(launchers.join(format!("{SHIM}{}", platform::LAUNCHER_SUFFIX)))
    }

    /// Why [`Self::portable_command`] would not start our shim.
    pub fn obstacle(&self) -> Option<Finding> {
        let manager = self.manager;
        let problem = |message: String, fix: String| Some(Finding::problem("shim", message, fix));
        match &self.package_root {
            Some(_) if self.has_upstream => problem(
                format!(
                    "The project also depends on {UPSTREAM_PACKAGE}, whose {SHIM} may be the one that runs."
                ),
                format!("Run `{manager} remove {UPSTREAM_PACKAGE}`."),
            ),
            _ if self.portable_shim().is_some() => None,
            Some(root) if root.join(".pnp.cjs").exists() => None,
            Some(_) => problem(
                format!("The project depends on {PACKAGE}, which is not installed."),
                format!("Run `{manager} install`."),
            ),
            None => problem(
                format!("{SHIM} is not on PATH, so an editor cannot start it."),
                match shim_beside().as_deref().and_then(Path::parent) {
                    Some(directory) if !is_in_package(directory) => {
                        format!(
                            "Add {} to PATH, then restart the editor.",
                            directory.display()
                        )
                    }
                    _ => format!(
                        "Install it on PATH beside {PACKAGE}, or add {PACKAGE} to the project's devDependencies."
                    ),
                },
            ),
        }
    }
}

/// This program, by the name that is likeliest to outlast an upgrade.
pub fn own_program() -> Result<PathBuf> {
    Ok(lasting_path(
        dunce::canonicalize(std::env::current_exe()?)?,
        PACKAGE,
    ))
}

fn lasting_path(program: PathBuf, name: &str) -> PathBuf {
    let leads_there =
        |link: &PathBuf| dunce::canonicalize(link).is_ok_and(|target| target == program);
    on_path(name).filter(leads_there).unwrap_or(program)
}

fn shim_beside() -> Option<PathBuf> {
    let own = dunce::canonicalize(std::env::current_exe().ok()?).ok()?;
    Some(own.with_file_name(format!("{SHIM}{EXE_SUFFIX}"))).filter(|shim| shim.is_file())
}

/// `npx` and `pnpm exec` put directories on `PATH` that an editor will not have.
fn on_path(name: &str) -> Option<PathBuf> {
    which::which_all(name)
        .ok()?
        .find(|path| path.is_absolute() && !is_in_package(path))
}

pub fn is_in_package(path: &Path) -> bool {
    path.iter().any(|part| part == "node_modules")
}
