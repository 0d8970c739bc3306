//! The named pipe. Any user can create a pipe of any name, so both ends check whose it is.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use interprocess::ConnectWaitMode;
use interprocess::os::windows::named_pipe::{DuplexPipeStream, pipe_mode};
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::Storage::FileSystem::READ_CONTROL;
use windows_sys::Win32::System::IO::CancelIoEx;

use super::security::{Allocation, ORDINARY_LEVEL, Owner, Rights};
use crate::Home;

pub type Stream = DuplexPipeStream<pipe_mode::Bytes>;

/// A server that listens makes the next instance of its pipe as soon as one is taken.
const BUSY_PATIENCE: Duration = Duration::from_millis(250);

pub fn socket_path(home: &Home) -> PathBuf {
    format!(r"\\.\pipe\rebase-mcpd-{}", home.digest()).into()
}

/// Connects to a server of this user, elevated exactly if this process is.
pub fn connect(pipe: &Path) -> io::Result<Stream> {
    let own = Rights::own()?.owner;
    let wait = ConnectWaitMode::Timeout(BUSY_PATIENCE);
    match Stream::connect_by_path_with_wait_mode(pipe.as_os_str(), wait) {
        Ok(stream) => compare(&own, &Owner::of_object(stream.as_handle())?).map(|()| stream),
        // The name lasts for as long as a connection does, also when nobody listens any more.
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            Err(ErrorKind::ConnectionRefused.into())
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            // An elevated daemon's pipe still shows its descriptor, and so the reason.
            let for_reading = File::options().access_mode(READ_CONTROL).open(pipe);
            let owner = for_reading.and_then(|pipe| Owner::of_object(pipe.as_handle()));
            owner.map_or(Ok(()), |owner| compare(&own, &owner))?;
            Err(error)
        }
        Err(error) => Err(error),
    }
}

/// Runs `exchange`, whose reading or writing fails once `patience` has run out.
pub fn with_deadline<T>(stream: &Stream, patience: Duration, exchange: impl FnOnce() -> T) -> T {
    let (is_running, ended) = mpsc::channel::<()>();
    let pipe = stream.as_handle();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
                // SAFETY: the handle is live, and null stands for all its operations.
                unsafe { CancelIoEx(pipe.as_raw_handle(), ptr::null()) };
            }
        });
        let _is_running = is_running;
        exchange()
    })
}

/// What a server needs to keep its pipe to this user.
pub struct PipeGuard {
    own: Owner,
    descriptor: Allocation,
}

impl PipeGuard {
    pub fn new() -> io::Result<Self> {
        let own = Rights::own()?.owner;
        let descriptor = own.descriptor()?;
        Ok(Self { own, descriptor })
    }

    /// Valid for as long as this guard is.
    pub fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: self.descriptor.pointer(),
            bInheritHandle: 0,
        }
    }

    /// A new instance of a pipe that exists already has the descriptor of that pipe.
    pub fn verify(&self, instance: BorrowedHandle) -> io::Result<()> {
        compare(&self.own, &Owner::of_object(instance)?)
    }
}

fn compare(own: &Owner, pipe: &Owner) -> io::Result<()> {
    let (kind, reason) = if own == pipe {
        return Ok(());
    } else if own.user != pipe.user {
        (ErrorKind::Other, "it belongs to another user")
    } else if own.level.min(pipe.level) < ORDINARY_LEVEL {
        let reason = "either it or this program is in a sandbox";
        (ErrorKind::PermissionDenied, reason)
    } else if own.level < pipe.level {
        let reason = "the daemon runs as administrator and this program does not; \
            run `rebase-mcpd stop` in an administrator's terminal";
        (crate::launch::CONFLICT, reason)
    } else {
        let reason = "this program runs as administrator and the daemon does not; \
            start this program normally, or run `rebase-mcpd stop` in a normal terminal";
        (crate::launch::CONFLICT, reason)
    };
    Err(io::Error::new(kind, reason))
}
