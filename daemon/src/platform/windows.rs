//! Windows: the named pipe, the console's signals, the system's TLS and the Credential Manager.

use std::collections::HashMap;
use std::io;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Command;

use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::{GenericFilePath, ListenerOptions};
use keyring_core::api::CredentialStoreApi;
use rebase_mcp_proto::platform::SYSTEM_VARIABLES;

pub use std::env::current_exe as own_program;

use crate::environment::Environment;
use crate::ipc::{Reader, Writer};

pub struct Listener(LocalSocketListener);

impl Listener {
    pub fn open(path: &Path, _is_managed: bool) -> io::Result<Self> {
        ListenerOptions::new()
            .name(path.to_fs_name::<GenericFilePath>()?)
            .create_tokio()
            .map(Self)
    }

    pub async fn accept(&self) -> io::Result<(Reader, Writer)> {
        let (input, output) = tokio::io::split(self.0.accept().await?);
        Ok((Box::new(input), Box::new(output)))
    }

    /// A pipe cannot be deleted from under its server.
    pub fn is_reachable(&self) -> bool {
        true
    }
}

/// The signals that ask a server to end.
pub struct Signals(tokio::signal::windows::CtrlC);

impl Signals {
    pub fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub async fn next(&mut self) {
        self.0.recv().await;
    }
}

pub fn shell_command(line: &str) -> Command {
    let mut command = Command::new("cmd.exe");
    command
        .args(["/d", "/s", "/c"])
        .raw_arg(format!("\"{line}\""));
    command
}

pub fn install_tls_provider() {}

pub fn keychain_entry(service: &str, account: &str) -> keyring_core::Result<keyring_core::Entry> {
    // The default would let the token roam to the user's other machines.
    let local = HashMap::from([("persistence", "Local")]);
    windows_native_keyring_store::Store::new()?.build(service, account, Some(&local))
}

pub fn keychain_variables(_environment: &Environment, _pid: u32) -> Vec<(String, String)> {
    let variable = |name: &&str| Some(((*name).into(), std::env::var(name).ok()?));
    SYSTEM_VARIABLES.iter().filter_map(variable).collect()
}
