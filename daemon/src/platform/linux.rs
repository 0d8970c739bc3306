//! Linux: rustls, and the Secret Service on the session's bus.

use std::io;
use std::path::PathBuf;

use keyring_core::api::CredentialStoreApi;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::environment::Environment;

const BUS_ADDRESS: &str = "DBUS_SESSION_BUS_ADDRESS";
/// An editor, a package runner and a shell or two stand between the desktop and the shim.
const MAX_ANCESTORS: usize = 8;

pub fn install_tls_provider() {
    #[expect(
        deprecated,
        reason = "ring builds in seconds and needs no CMake, unlike aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// By default glibc gives each thread an arena, returns a mid-sized reply's pages after every call,
/// and learns from one huge reply to keep tens of megabytes. Fixed thresholds avoid all three.
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    for (setting, value) in [
        (libc::M_ARENA_MAX, 1),
        (libc::M_MMAP_THRESHOLD, 1 << 20),
        (libc::M_TRIM_THRESHOLD, 2 << 20),
    ] {
        // SAFETY: mallopt takes no pointers, and is called before any other thread exists.
        unsafe { libc::mallopt(setting, value) };
    }
}

/// This very program, even after an upgrade has replaced its file.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub fn keychain_entry(service: &str, account: &str) -> keyring_core::Result<keyring_core::Entry> {
    zbus_secret_service_keyring_store::Store::new()?.build(service, account, None)
}

/// The bus of the session whose process is `pid`. An address that is given is final.
pub fn keychain_variables(environment: &Environment, pid: u32) -> Vec<(String, String)> {
    let in_runtime_directory = || {
        Some(format!(
            "unix:path={}/bus",
            environment.get("XDG_RUNTIME_DIR")?
        ))
    };
    let by_convention = || {
        format!(
            "unix:path=/run/user/{}/bus",
            rebase_mcp_proto::platform::user_id()
        )
    };
    let given = environment
        .get(BUS_ADDRESS)
        .map(String::from)
        .or_else(in_runtime_directory);
    vec![(
        BUS_ADDRESS.into(),
        given
            .or_else(|| stripped_address(pid))
            .unwrap_or_else(by_convention),
    )]
}

/// The address that an editor had itself and did not pass on.
fn stripped_address(pid: u32) -> Option<String> {
    let mut system = System::new().ok()?;
    let detail = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_environ(UpdateKind::Always);
    let mut pid = Pid::from_u32(pid);
    for _ in 0..=MAX_ANCESTORS {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, detail);
        let process = system.process(pid)?;
        let mut variables = process
            .environ()
            .iter()
            .filter_map(|pair| pair.to_str()?.split_once('='));
        if let Some((_, address)) =
            variables.find(|(name, value)| *name == BUS_ADDRESS && !value.is_empty())
        {
            return Some(address.into());
        }
        pid = process.parent()?;
    }
    None
}
