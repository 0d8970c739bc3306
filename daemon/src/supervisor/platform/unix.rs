//! Linux and macOS.

use std::fs::File;
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// Where installers put Node.js and its package managers. `*` stands for the installed versions.
pub const INSTALL_DIRECTORIES: &[&str] = &[
    "$NVM_DIR/versions/node/*/bin",
    "$HOME/.nvm/versions/node/*/bin",
    "$HOME/.config/nvm/versions/node/*/bin",
    "$HOME/.local/share/fnm/node-versions/*/installation/bin",
    "$HOME/Library/Application Support/fnm/node-versions/*/installation/bin",
    "$HOME/.volta/bin",
    "$HOME/.local/share/mise/shims",
    "$HOME/.asdf/shims",
    "$PNPM_HOME",
    "$HOME/.local/share/pnpm",
    "$HOME/Library/pnpm",
    "$HOME/.bun/bin",
    "$HOME/.yarn/bin",
    "$HOME/.npm-global/bin",
    "$HOME/.local/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/usr/bin",
    "/bin",
];

/// The programs through which PocketBase opens a browser.
pub const BROWSER_OPENERS: &[&str] = &["xdg-open", "open"];

/// Makes this process the owner of everything that it starts from now on.
pub struct Container(());

impl Container {
    /// Whether [`Container::members`] and parent links together find every process.
    pub const IS_TIGHT: bool = cfg!(target_os = "linux");

    pub fn enter() -> io::Result<Self> {
        // SAFETY: this option takes one integer and touches no memory.
        #[cfg(target_os = "linux")]
        if unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(()))
    }

    /// Orphans become our children, so parent links lead from this process to all the others.
    pub fn members(&self) -> Vec<u32> {
        vec![std::process::id()]
    }
}

/// Starts the child in a group of its own, so that its `kill 0` does not reach the keeper.
pub fn spawn_kept(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).spawn()
}

/// Collects every child that has ended, adopted orphans included. Gives the status of `child`
/// once, when it is among them.
pub fn reap(child: &mut Child) -> Option<ExitStatus> {
    let mut found = None;
    loop {
        let mut status = 0;
        // SAFETY: the pointer is to a live integer.
        match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
            ..=0 => return found,
            pid if pid as u32 == child.id() => found = Some(ExitStatus::from_raw(status)),
            _ => {}
        }
    }
}

/// Ends a process without asking it.
pub fn kill(process: &sysinfo::Process) {
    process.kill();
}

/// A flag that rises when this process is asked to end.
pub fn termination_flag() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::default();
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&flag))?;
    }
    Ok(flag)
}

/// This binary, also after an upgrade has removed or replaced its file.
pub fn own_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    let is_gone = cfg!(target_os = "linux") && !path.exists();
    Ok(if is_gone {
        "/proc/self/exe".into()
    } else {
        path
    })
}

/// The runnable file that `name` stands for in `directory`.
pub fn program_in(directory: &Path, name: &str, _extensions: Option<&str>) -> Option<PathBuf> {
    let path = directory.join(name);
    let metadata = path.metadata().ok()?;
    (metadata.is_file() && metadata.permissions().mode() & 0o111 != 0).then_some(path)
}

/// Creates a file that a search of `PATH` finds and that cannot be run.
pub fn create_dud(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    options.create(true).write(true).mode(0o700);
    options.open(path).map(drop)
}
