//! TLS settings. OpenSSL's default suites put the modern ones first, and keep the older ones of TLS 1.2.

use std::sync::LazyLock;

use native_tls::{Certificate, Identity, Protocol, TlsConnector, TlsConnectorBuilder};

use crate::domain::tls::Tls;

/// For webhooks without settings of their own. Making it reads all the system's certificates.
pub static USUAL: LazyLock<TlsConnector> = LazyLock::new(|| builder().build().expect("OpenSSL starts"));

/// Parsed once and shared, since a copy for each webhook would take a megabyte.
static PUBLIC_ROOTS: LazyLock<Vec<Certificate>> = LazyLock::new(|| {
    let found = rustls_native_certs::load_native_certs().certs;
    found.iter().filter_map(|der| Certificate::from_der(der).ok()).collect()
});

fn builder() -> TlsConnectorBuilder {
    let mut builder = TlsConnector::builder();
    builder.min_protocol_version(Some(Protocol::Tlsv12)).request_alpns(&["http/1.1"]);
    builder
}

/// It takes milliseconds, so call it off the runtime's threads.
pub fn with_settings(tls: &Tls) -> native_tls::Result<TlsConnector> {
    let mut builder = builder();
    builder.disable_built_in_roots(true);
    let own = tls.trust.as_ref().map(|pem| Certificate::stack_from_pem(pem.as_bytes())).transpose()?;
    for root in PUBLIC_ROOTS.iter().cloned().chain(own.unwrap_or_default()) {
        builder.add_root_certificate(root);
    }
    if let Some((chain, key)) = tls.client_certificate.as_ref().zip(tls.client_key.as_ref()) {
        builder.identity(Identity::from_pkcs8(chain.as_bytes(), key.as_bytes())?);
    }
    builder.build()
}
