//! TLS for PostgreSQL, from the library that the HTTP client uses on each system.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod native;

#[cfg(target_os = "linux")]
pub use linux::tls;
#[cfg(not(target_os = "linux"))]
pub use native::tls;
