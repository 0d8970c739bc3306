//! Every test that drives the real binaries, in one executable so that it is linked once.

mod calls;
mod cli_tools;
mod cli_turns;
mod custom;
mod daemon;
mod database_gate;
mod dev_lifetime;
mod dev_logs;
mod dev_pocketbase;
mod dev_server;
mod doctor;
mod endurance;
mod gateway;
mod harness;
mod init;
mod package_managers;
#[cfg(unix)]
mod packages;
mod pocketbase;
#[cfg(unix)]
mod policy;
mod projects;
mod protocol;
#[cfg(unix)]
mod quickstart;
mod rebase;
mod resources;
#[cfg(target_os = "linux")]
mod service;
mod upstream_tools;
#[cfg(windows)]
mod windows;
