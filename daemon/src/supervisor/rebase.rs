//! How a Rebase project's CLI and dev server are run, through the project's own package manager.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::launch::Invocation;
use super::programs::Search;
use crate::environment::Environment;
use crate::projects::{parse_json, read_small};

struct Manager {
    name: &'static str,
    lock_files: &'static [&'static str],
    /// What goes before `rebase` to run the installed one.
    runner: &'static [&'static str],
    /// Whether the runner would settle for an earlier download of a package of that name.
    has_download_cache: bool,
}

const MANAGERS: [Manager; 4] = [
    Manager {
        name: "pnpm",
        lock_files: &["pnpm-lock.yaml", "pnpm-workspace.yaml"],
        runner: &["exec"],
        has_download_cache: false,
    },
    Manager {
        name: "yarn",
        lock_files: &["yarn.lock"],
        // Without `--`, Yarn 1 takes the command's flags for its own and drops them.
        runner: &["exec", "--"],
        has_download_cache: false,
    },
    Manager {
        name: "npm",
        lock_files: &["package-lock.json", "npm-shrinkwrap.json"],
        runner: &["exec", "--no", "--"],
        has_download_cache: true,
    },
    Manager {
        name: "bun",
        lock_files: &["bun.lock", "bun.lockb"],
        runner: &["x", "--no-install"],
        has_download_cache: true,
    },
];

/// `rebase` with these arguments.
pub fn cli(workspace: &Path, environment: &Environment, words: &[String]) -> Result<Invocation> {
    let project = Project::open(workspace, environment)?;
    // pnpm would otherwise run an install first, whenever it finds the modules out of date.
    let invocation = project.rebase(words)?;
    Ok(invocation.with_variable("PNPM_CONFIG_VERIFY_DEPS_BEFORE_RUN", "false"))
}

/// The project's `dev` script, or `rebase dev` where it has none.
pub fn dev_server(workspace: &Path, environment: &Environment) -> Result<Invocation> {
    let project = Project::open(workspace, environment)?;
    let invocation = if manifest(&project.root)["scripts"]["dev"].is_string() {
        project.manager(vec!["run".to_owned(), "dev".to_owned()])
    } else {
        project.rebase(&["dev".to_owned()])?
    };
    // A browser that Vite opened would be part of the tree, and end with it.
    Ok(invocation.with_variable("BROWSER", "none"))
}

/// The workspace, or its `app` folder in the older layout. Frameworks use that name too, so the
/// folder alone proves nothing.
pub fn root(workspace: &Path) -> PathBuf {
    let app = workspace.join("app");
    let is_root = |path: &Path| path.join("rebase.json").exists() || path.join("backend").is_dir();
    let has_dev_script = |path: &Path| manifest(path)["scripts"]["dev"].is_string();
    let is_in_app = if is_root(workspace) {
        !workspace.join("package.json").exists() && has_dev_script(&app)
    } else {
        is_root(&app) || has_dev_script(&app)
    };
    if is_in_app { app } else { workspace.into() }
}

/// Where the CLI ends up when it walks upward from the directory that it is run in.
pub fn cli_root(workspace: &Path) -> PathBuf {
    let start = root(workspace);
    let is_root = |directory: &&Path| {
        let has = |name| directory.join(name).exists();
        has("rebase.json") || (has("backend") && has("config"))
    };
    start.ancestors().find(is_root).unwrap_or(&start).into()
}

struct Project<'a> {
    root: PathBuf,
    manager: &'static Manager,
    program: PathBuf,
    search: Search<'a>,
}

impl<'a> Project<'a> {
    fn open(workspace: &Path, environment: &'a Environment) -> Result<Self> {
        let root = root(workspace);
        let binaries = |directory: &Path| directory.join("node_modules").join(".bin");
        let above = root.ancestors().skip(1).map(binaries);
        let local = [binaries(&root)].into_iter();
        let local = local.chain(above.filter(|directory| directory.is_dir()));
        let search = Search::new(environment, local.collect(), &root);
        let locate = |manager: &'static Manager| Some((manager, search.find(manager.name)?));
        let (manager, program) = match root.ancestors().find_map(declared_manager) {
            Some(manager) => locate(manager).with_context(|| search.not_found(manager.name))?,
            None => MANAGERS
                .iter()
                .find_map(locate)
                .with_context(|| search.not_found("pnpm, yarn, npm or bun"))?,
        };
        Ok(Self {
            root,
            manager,
            program,
            search,
        })
    }

    fn rebase(&self, words: &[String]) -> Result<Invocation> {
        if self.manager.has_download_cache && self.search.find_in_project("rebase").is_none() {
            bail!(
                "The rebase CLI is not installed in {}, and it is never downloaded by name. \
                 Run `{} install` there.",
                self.root.display(),
                self.manager.name
            );
        }
        let runner = self.manager.runner.iter().chain(&["rebase"]);
        let runner = runner.map(|&word| word.to_owned());
        Ok(self.manager(runner.chain(words.iter().cloned()).collect()))
    }

    fn manager(&self, arguments: Vec<String>) -> Invocation {
        let (program, root) = (self.program.clone(), self.root.clone());
        self.search.invocation(program, arguments, root, None)
    }
}

/// The manager that this directory's `package.json` names, or whose lock file it holds.
fn declared_manager(directory: &Path) -> Option<&'static Manager> {
    let manifest = manifest(directory);
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let is_declared = |manager: &&Manager| declared.split('@').next() == Some(manager.name);
    let has_lock_file = |manager: &&Manager| {
        let mut lock_files = manager.lock_files.iter();
        lock_files.any(|name| directory.join(name).exists())
    };
    let mut managers = MANAGERS.iter();
    managers
        .clone()
        .find(is_declared)
        .or_else(|| managers.find(has_lock_file))
}

/// The manager that the nearest directory at or above `start` declares.
pub fn declared_manager_name(start: &Path) -> Option<&'static str> {
    Some(start.ancestors().find_map(declared_manager)?.name)
}

pub fn manifest(directory: &Path) -> Value {
    let bytes = read_small(&directory.join("package.json")).ok().flatten();
    parse_json(&bytes.unwrap_or_default()).unwrap_or_default()
}
