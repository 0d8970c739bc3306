//! Which project a call reaches, and with which credential.

mod commands;
mod credentials;
mod discovery;
mod dotenv;
#[cfg(target_os = "linux")]
mod keychain;
mod registry;
pub mod scene;
mod switching;
mod tools;
mod upstream_file;
mod workspaces;
