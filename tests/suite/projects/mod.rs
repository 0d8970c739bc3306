//! Which project a call reaches, and with which credential.
//!
//! Only on Linux can a sandbox keep the real keychain out of reach, so only there is a token stored.

mod commands;
#[cfg(target_os = "linux")]
mod credentials;
mod discovery;
mod dotenv;
#[cfg(target_os = "linux")]
mod keychain;
mod registry;
pub mod scene;
mod switching;
mod tools;
#[cfg(target_os = "linux")]
mod upstream_file;
mod workspaces;
