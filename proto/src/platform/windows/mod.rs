//! Windows.

mod detach;
mod pipe;
mod process;
mod security;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::AsHandle;
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
use windows_sys::core::BOOL;

pub use detach::spawn_detached;
pub use pipe::{PipeGuard, Stream, connect, socket_path, with_deadline};
pub use process::Parent;
pub use security::create_private_directory;

/// The variables that a detached process keeps from its launcher.
pub const SYSTEM_VARIABLES: &[&str] = &["SystemRoot", "SystemDrive", "USERPROFILE", "TEMP", "TMP"];

const IN_USE_PATIENCE: Duration = Duration::from_millis(500);

/// Standard output without the standard library's line buffer.
pub fn unbuffered_stdout() -> io::Result<File> {
    Ok(io::stdout().as_handle().try_clone_to_owned()?.into())
}

/// A pipe keeps the size that it was made with.
pub fn widen_pipe(_: &File, _: usize) {}

/// Opens or replaces a file that a reader, a rename or a virus scanner may hold for an instant.
pub fn retry_while_in_use<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let is_in_use = |error: &io::Error| {
        let code = error.raw_os_error().map(i32::cast_unsigned);
        matches!(code, Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
    };
    let attempt = || Some(operation()).filter(|outcome| !outcome.as_ref().is_err_and(is_in_use));
    crate::launch::poll(IN_USE_PATIENCE, attempt).unwrap_or_else(operation)
}

fn check(succeeded: BOOL) -> io::Result<()> {
    match succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// UTF-16 with a terminator.
fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}
