//! Faults, floods and odd input. `docs/endurance.md` says what these prove.

#[cfg(target_os = "linux")]
mod faults;
mod fuzz;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod soak;
