//! Where the binaries under test and the tools installed by `tests/run` are.

use std::env::{self, consts::EXE_SUFFIX};
use std::path::{Path, PathBuf};

/// The version of the binaries under test.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `REBASE_TEST_BINARIES`, else the Cargo profile directory that this executable was built in.
pub fn binaries() -> PathBuf {
    if let Some(directory) = env::var_os("REBASE_TEST_BINARIES") {
        return std::path::absolute(directory).unwrap();
    }
    let mut directory = env::current_exe().unwrap();
    directory.pop();
    if directory.ends_with("deps") || directory.ends_with("examples") {
        directory.pop();
    }
    directory
}

/// The file name of the program `name` on this platform.
pub fn executable_name(name: &str) -> String {
    format!("{name}{EXE_SUFFIX}")
}

/// A binary of this workspace, such as `rebase-mcp` or `rebase-mcpd`.
pub fn binary(name: &str) -> PathBuf {
    let path = binaries().join(executable_name(name));
    assert!(
        path.is_file(),
        "{} is missing: run `cargo build --workspace`",
        path.display()
    );
    path
}

/// `REBASE_TEST_TOOLS`, else `target/test-tools`: what `tests/run` has installed.
pub fn tools() -> PathBuf {
    env::var_os("REBASE_TEST_TOOLS").map_or_else(
        || repository().join("target").join("test-tools"),
        |directory| std::path::absolute(directory).unwrap(),
    )
}

/// The installed packages of `tests/node/package.json`.
pub fn node_modules() -> PathBuf {
    let path = tools().join("node").join("node_modules");
    assert!(
        path.is_dir(),
        "{} is missing: run `tests/run`",
        path.display()
    );
    path
}

/// The Node 24 that `tests/run` installs, or on platforms without that package, the one on `PATH`.
pub fn node() -> PathBuf {
    let name = executable_name("node");
    let installed = node_modules().join(".bin").join(&name);
    if installed.is_file() {
        return installed;
    }
    on_path(&name).next().expect("Node is not on PATH")
}

/// Every file called `file_name` in the directories of `PATH`.
pub fn on_path(file_name: &str) -> impl Iterator<Item = PathBuf> {
    let directories: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    directories
        .into_iter()
        .map(move |directory| directory.join(file_name))
        .filter(|path| path.is_file())
}
