//! The state directory, and the socket and locks whose places follow from it alone.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::platform;

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub const VARIABLE: &str = "REBASE_MCPD_HOME";

    /// The state directory that this process's environment names.
    pub fn from_environment() -> io::Result<Self> {
        Self::named(std::env::var(Self::VARIABLE).ok().as_deref())
    }

    /// The state directory that this value of the variable stands for.
    pub fn named(value: Option<&str>) -> io::Result<Self> {
        let directory = match value {
            Some(given) if crate::is_set(given) => match given.strip_prefix("~/") {
                // No shell stands between an editor's config and us to expand this.
                Some(below_home) => user_home()?.join(below_home),
                None => given.into(),
            },
            _ => user_home()?.join(".rebase").join("mcpd"),
        };
        Ok(Self(std::path::absolute(directory)?.components().collect()))
    }

    /// Another directory with a socket of its own. `directory` must be absolute.
    pub fn at(directory: &Path) -> Self {
        Self(directory.components().collect())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    /// Makes sure that the directory exists and that only this user can enter it.
    pub fn create(&self) -> io::Result<()> {
        platform::create_private_directory(&self.0).map_err(|error| self.unusable(error))
    }

    /// The Unix socket's path or the named pipe's name.
    pub fn socket(&self) -> PathBuf {
        platform::socket_path(self)
    }

    /// Held by whoever is starting or replacing a daemon.
    pub fn start_lock(&self) -> io::Result<File> {
        self.lock_file("start.lock")
    }

    /// Held by the daemon for its whole life, so a crash frees it and no pid has to be trusted.
    pub fn lifetime_lock(&self) -> io::Result<File> {
        self.lock_file("daemon.lock")
    }

    /// Whether a daemon is alive. Connecting would not do: a service manager would start one.
    pub fn has_daemon(&self) -> bool {
        File::open(self.join("daemon.lock"))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// A short name for this directory. Every release must compute the same one (FNV-1a).
    pub(crate) fn digest(&self) -> String {
        // A link or a short name must lead to the socket of the daemon that has the lock.
        let path = self.0.canonicalize().unwrap_or_else(|_| self.0.clone());
        let path = path.to_string_lossy();
        let path = if cfg!(windows) {
            path.to_lowercase().into()
        } else {
            path
        };
        let hash = path.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        format!("{hash:016x}")
    }

    fn lock_file(&self, name: &str) -> io::Result<File> {
        self.create()?;
        let mut options = File::options();
        options.create(true).write(true).truncate(false);
        options
            .open(self.join(name))
            .map_err(|error| self.unusable(error))
    }

    fn unusable(&self, error: io::Error) -> io::Error {
        let place = self.0.display();
        io::Error::new(
            error.kind(),
            format!("cannot use the state directory {place}: {error}"),
        )
    }
}

fn user_home() -> io::Result<PathBuf> {
    std::env::home_dir()
        .ok_or_else(|| io::Error::other("there is no home directory; set REBASE_MCPD_HOME"))
}
