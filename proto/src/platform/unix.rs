//! Linux and macOS.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::time::Duration;

use interprocess::local_socket::{GenericFilePath, prelude::*};

pub use interprocess::local_socket::Stream;

use crate::Home;
use crate::detached::{Detached, Streams};

/// The variables that a detached process keeps from its launcher.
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

/// Connects to a server of this user.
pub fn connect(socket: &Path) -> io::Result<Stream> {
    let stream = Stream::connect(socket.to_fs_name::<GenericFilePath>()?)?;
    if stream.peer_creds()?.euid() != Some(user_id()) {
        return Err(io::Error::other("it belongs to another user"));
    }
    Ok(stream)
}

/// Runs `exchange`, whose reading fails once `patience` has run out.
pub fn with_deadline<T>(stream: &Stream, patience: Duration, exchange: impl FnOnce() -> T) -> T {
    // macOS refuses the option once the peer has hung up, which the exchange then reports.
    let _ = stream.set_recv_timeout(Some(patience));
    let outcome = exchange();
    let _ = stream.set_recv_timeout(None);
    outcome
}

/// An open file stands in nobody's way here.
pub fn retry_while_in_use<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    operation()
}

pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = fs::metadata(path)?;
    let is_shared_on_purpose = metadata.mode() & 0o1000 != 0;
    // In /tmp, another user could have left a link to a directory of ours, to redirect it later.
    let is_planted = ![0, user_id()].contains(&fs::symlink_metadata(path)?.uid());
    if metadata.uid() != user_id() || is_shared_on_purpose || is_planted {
        return Err(io::Error::other("it does not belong to this user alone"));
    }
    if metadata.mode() & 0o077 != 0 {
        fs::set_permissions(path, Permissions::from_mode(metadata.mode() & 0o700))?;
    }
    Ok(())
}

/// Starts it in a session of its own and outside our process tree, since editors end a server by
/// its group or by its descendants.
pub fn spawn_detached(plan: Detached, streams: Streams) -> io::Result<()> {
    let mut command = plan.command;
    command.stdin(streams.input);
    command.stdout(streams.output.try_clone()?);
    command.stderr(streams.output);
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
    command.spawn()?.wait().map(drop)
}

/// Standard output without the standard library's line buffer.
pub fn unbuffered_stdout() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// Lets a long line into a pipe whole, where its reader would have to be woken for every 64 KiB.
#[cfg(target_os = "linux")]
pub fn widen_pipe(pipe: &File, length: usize) {
    use std::os::fd::AsRawFd;
    if length > 64 << 10 {
        // SAFETY: this takes no pointer, and fails harmlessly on what is not a pipe.
        unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, 256 << 10) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn widen_pipe(_: &File, _: usize) {}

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
