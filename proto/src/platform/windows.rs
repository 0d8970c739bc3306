//! Windows.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use interprocess::local_socket::PeerCreds;
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW,
};

use crate::Home;

/// The variables that a detached daemon keeps from its launcher.
pub const SYSTEM_VARIABLES: &[&str] = &["SystemRoot", "SystemDrive", "USERPROFILE", "TEMP", "TMP"];

pub fn socket_path(home: &Home) -> PathBuf {
    format!(r"\\.\pipe\rebase-mcpd-{}", home.digest()).into()
}

/// The pipe's access list admits only its owner.
pub fn is_same_user(peer: &PeerCreds) -> bool {
    peer.pid().is_some()
}

/// A directory below the user's profile inherits that profile's access list.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

/// Starts `command` outside our console and, where that is allowed, outside our job object.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    let streams = [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ];
    for stream in streams {
        // SAFETY: clearing this flag touches no memory, and fails harmlessly on a bad handle.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
    let flags = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;
    let outside_job = command
        .creation_flags(flags | CREATE_BREAKAWAY_FROM_JOB)
        .spawn();
    outside_job.or_else(|_| command.creation_flags(flags).spawn())
}

/// Standard output without the standard library's line buffer.
pub fn unbuffered_stdout() -> io::Result<File> {
    Ok(io::stdout().as_handle().try_clone_to_owned()?.into())
}

/// The process that started this one.
pub enum Parent {}

impl Parent {
    pub fn find() -> Option<Self> {
        None
    }

    pub fn wait_for_exit(self) {}
}
