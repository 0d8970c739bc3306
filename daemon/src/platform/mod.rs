//! What the daemon does differently on each system.

/// On Linux, TLS is rustls, which has to be told its cryptography. Elsewhere it is the system's.
pub fn install_tls_provider() {
    #[cfg(target_os = "linux")]
    #[expect(
        deprecated,
        reason = "ring builds in seconds and needs no CMake, unlike aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
