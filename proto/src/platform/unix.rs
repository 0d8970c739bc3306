//! Linux and macOS.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use interprocess::local_socket::PeerCreds;

use crate::Home;

/// The variables that a detached daemon keeps from its launcher.
pub const SYSTEM_VARIABLES: &[&str] = &["HOME"];

/// `sun_path` holds 104 bytes on macOS and 108 on Linux, the terminator included.
const LONGEST_SOCKET_PATH: usize = 103;

pub fn user_id() -> u32 {
    // SAFETY: geteuid takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

pub fn socket_path(home: &Home) -> PathBuf {
    let inside = home.join("daemon.sock");
    if inside.as_os_str().len() <= LONGEST_SOCKET_PATH {
        return inside;
    }
    // Not TMPDIR, which editors strip or change.
    format!("/tmp/rebase-mcpd-{}/{}.sock", user_id(), home.digest()).into()
}

pub fn is_same_user(peer: &PeerCreds) -> bool {
    peer.euid() == Some(user_id())
}

pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = fs::metadata(path)?;
    let is_shared_on_purpose = metadata.mode() & 0o1000 != 0;
    if metadata.uid() != user_id() || is_shared_on_purpose {
        return Err(io::Error::other("it does not belong to this user alone"));
    }
    if metadata.mode() & 0o077 != 0 {
        fs::set_permissions(path, Permissions::from_mode(metadata.mode() & 0o700))?;
    }
    Ok(())
}

/// Starts `command` in a session of its own and outside our process tree, since editors end a
/// server by its group or by its descendants. The returned child is good only for its streams.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    // Our own launcher may have leaked descriptors to us, and would wait for them to close.
    let inherited = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let descriptors = inherited.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for descriptor in descriptors.filter(|&descriptor: &i32| descriptor > 2) {
        // SAFETY: setting this flag touches no memory, and fails harmlessly on a closed descriptor.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    // SAFETY: fork, setsid and _exit are all safe to call between fork and exec.
    unsafe {
        command.pre_exec(|| match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::setsid();
                Ok(())
            }
            _ => libc::_exit(0),
        });
    }
    let mut child = command.spawn()?;
    let stdin = child.stdin.take();
    child.wait()?;
    child.stdin = stdin;
    Ok(child)
}

/// Standard output without the standard library's line buffer.
pub fn unbuffered_stdout() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// The process that started this one.
pub struct Parent(u32);

impl Parent {
    pub fn find() -> Option<Self> {
        Some(Self(parent_id()))
    }

    /// PR_SET_PDEATHSIG would not do: it fires when the thread that started us ends.
    pub fn wait_for_exit(self) {
        while parent_id() == self.0 {
            std::thread::sleep(Duration::from_secs(1));
        }
    }
}
