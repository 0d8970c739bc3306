//! PostgreSQL over rustls.

use std::path::Path;

use anyhow::{Context, Result};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Trusts the certificates in the given PEM file, or else the system's.
pub fn tls(root_certificates: Option<&Path>) -> Result<MakeRustlsConnect> {
    let certificates = match root_certificates {
        Some(path) => CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read sslrootcert {}", path.display()))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    crate::platform::install_tls_provider();
    let provider = CryptoProvider::get_default().context("no TLS provider")?;
    let config = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(MakeRustlsConnect::new(config))
}
