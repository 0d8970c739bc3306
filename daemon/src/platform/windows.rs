//! Windows: the named pipe, the console's signals, the system's TLS and the Credential Manager.

use std::collections::HashMap;
use std::io;
use std::os::windows::io::AsHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use keyring_core::api::CredentialStoreApi;
use rebase_mcp_proto::platform::{PipeGuard, SYSTEM_VARIABLES};
use tokio::net::windows::named_pipe::{NamedPipeServer, ServerOptions};
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};
use tokio::sync::Mutex;

pub use std::env::current_exe as own_program;

use crate::environment::Environment;
use crate::ipc::{Reader, Writer};

/// The most bytes that the Credential Manager keeps in one secret.
pub const KEYCHAIN_CAPACITY: usize = 2560;

pub struct Listener {
    name: PathBuf,
    guard: PipeGuard,
    /// The instance of the pipe that the next client gets.
    waiting: Mutex<NamedPipeServer>,
}

impl Listener {
    /// The pipe may exist already, since a client of the last daemon keeps its name alive.
    pub fn open(name: &Path, _is_managed: bool) -> io::Result<Self> {
        let guard = PipeGuard::new()?;
        let first = instance(name, &guard)?;
        guard.verify(first.as_handle())?;
        Ok(Self {
            name: name.into(),
            guard,
            waiting: first.into(),
        })
    }

    pub async fn accept(&self) -> io::Result<(Reader, Writer)> {
        let mut waiting = self.waiting.lock().await;
        let outcome = waiting.connect().await;
        // An instance whose client came and went is spent too. The next one is made before this
        // one can close, so that the name is never free for someone else to take.
        let taken = std::mem::replace(&mut *waiting, instance(&self.name, &self.guard)?);
        let (input, output) = outcome.map(|()| tokio::io::split(taken))?;
        Ok((Box::new(input), Box::new(output)))
    }

    /// A pipe cannot be deleted from under its server.
    pub fn is_reachable(&self) -> bool {
        true
    }
}

fn instance(name: &Path, guard: &PipeGuard) -> io::Result<NamedPipeServer> {
    let mut attributes = guard.attributes();
    // SAFETY: the attributes, and the descriptor that they point to, outlive the call.
    unsafe {
        ServerOptions::new()
            .reject_remote_clients(true)
            .create_with_security_attributes_raw(name, (&raw mut attributes).cast())
    }
}

/// The signals that ask a server to end.
pub struct Signals(CtrlC, CtrlBreak, CtrlClose);

impl Signals {
    pub fn new() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?, ctrl_close()?))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
            _ = self.2.recv() => {}
        }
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

pub fn tune_allocator() {}

pub fn keychain_entry(service: &str, account: &str) -> keyring_core::Result<keyring_core::Entry> {
    // The default would let the token roam to the user's other machines.
    let local = HashMap::from([("persistence", "Local")]);
    windows_native_keyring_store::Store::new()?.build(service, account, Some(&local))
}

pub fn keychain_variables(_environment: &Environment, _pid: u32) -> Vec<(String, String)> {
    let variable = |name: &&str| Some(((*name).into(), std::env::var(name).ok()?));
    SYSTEM_VARIABLES.iter().filter_map(variable).collect()
}
