//! macOS: the system's TLS and the login keychain.

use keyring_core::api::CredentialStoreApi;

pub use std::env::current_exe as own_program;

use crate::environment::Environment;

pub fn install_tls_provider() {}

pub fn tune_allocator() {}

pub fn keychain_entry(service: &str, account: &str) -> keyring_core::Result<keyring_core::Entry> {
    apple_native_keyring_store::keychain::Store::new()?.build(service, account, None)
}

/// The login keychain is found through the home directory.
pub fn keychain_variables(environment: &Environment, _pid: u32) -> Vec<(String, String)> {
    Vec::from_iter(
        environment
            .get("HOME")
            .map(|home| ("HOME".into(), home.into())),
    )
}
