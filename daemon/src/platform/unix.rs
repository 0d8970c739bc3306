//! What Linux and macOS share: the socket, signals and the shell.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use rebase_mcp_proto::platform::{create_private_directory, user_id};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::io::AsyncReadExt;
use tokio::net::{UnixListener, UnixStream};

use crate::ipc::{Reader, Writer};

/// Neither the Secret Service nor the Keychain has a limit that a token could reach.
pub const KEYCHAIN_CAPACITY: usize = usize::MAX;

pub struct Listener {
    socket: UnixListener,
    /// The path and inode that we bound. A service manager's socket is its own to look after.
    own_file: Option<(PathBuf, u64)>,
}

impl Listener {
    /// The caller holds the lifetime lock, so whatever is at `path` is stale.
    pub fn open(path: &Path, is_managed: bool) -> io::Result<Self> {
        if is_managed && let Some(passed) = listenfd::ListenFd::from_env().take_unix_listener(0)? {
            passed.set_nonblocking(true)?;
            return Ok(Self {
                socket: UnixListener::from_std(passed)?,
                own_file: None,
            });
        }
        path.parent().map_or(Ok(()), create_private_directory)?;
        let _ = fs::remove_file(path);
        let socket = UnixListener::bind(path)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        Ok(Self {
            socket,
            own_file: Some((path.into(), path.metadata()?.ino())),
        })
    }

    pub async fn accept(&self) -> io::Result<(Reader, Writer)> {
        let (stream, _) = self.socket.accept().await?;
        if stream.peer_cred()?.uid() != user_id() {
            return Err(io::Error::other("it came from another user"));
        }
        let (input, output) = stream.into_split();
        Ok((Box::new(input), Box::new(output)))
    }

    pub fn is_reachable(&self) -> bool {
        self.own_file
            .as_ref()
            .is_none_or(|(path, inode)| path.metadata().is_ok_and(|now| now.ino() == *inode))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((path, _)) = self.own_file.as_ref().filter(|_| self.is_reachable()) {
            let _ = fs::remove_file(path);
        }
    }
}

/// The signals that ask a server to end.
pub struct Signals(UnixStream);

impl Signals {
    pub fn new() -> io::Result<Self> {
        let (receiver, sender) = std::os::unix::net::UnixStream::pair()?;
        for signal in [SIGTERM, SIGINT, SIGHUP] {
            signal_hook::low_level::pipe::register(signal, sender.try_clone()?)?;
        }
        receiver.set_nonblocking(true)?;
        UnixStream::from_std(receiver).map(Self)
    }

    pub async fn next(&mut self) {
        let _ = self.0.read_u8().await;
    }
}

pub fn shell_command(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}
