//! PostgreSQL over the TLS library of Windows or macOS.

use std::path::Path;

use anyhow::{Context, Result};
use native_tls::{Certificate, TlsConnector};
use postgres_native_tls::MakeTlsConnector;

/// Trusts the certificates in the given PEM file, or else the system's.
pub fn tls(root_certificates: Option<&Path>) -> Result<MakeTlsConnector> {
    let mut builder = TlsConnector::builder();
    if let Some(path) = root_certificates {
        let pem = std::fs::read(path)
            .with_context(|| format!("cannot read sslrootcert {}", path.display()))?;
        builder.disable_built_in_roots(true);
        for certificate in Certificate::stack_from_pem(&pem)? {
            builder.add_root_certificate(certificate);
        }
    }
    Ok(MakeTlsConnector::new(builder.build()?))
}
