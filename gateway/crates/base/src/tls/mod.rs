//! The TLS settings that every connection starts from.

mod verifier;

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::{CertificateError, ClientConfig, Error, RootCertStore};
use verifier::{Verifier, is_an_authoritys};

pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

pub fn client(roots: RootCertStore) -> ClientConfig {
    let roots = Arc::new(roots);
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .with_root_certificates(roots.clone())
        .with_no_client_auth();
    // Without roots there is no verifier to wrap, and no server is trusted.
    if let Ok(usual) =
        WebPkiServerVerifier::builder_with_provider(roots.clone(), provider()).build()
    {
        config.dangerous().set_certificate_verifier(Arc::new(Verifier { usual, roots }));
    }
    config
}

/// The usual failures in words.
pub fn explain(error: &Error) -> String {
    use CertificateError::*;
    match error {
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "its certificate is not from a trusted authority; add that one to `ca` or SSL_CERT_FILE"
        }
        Error::InvalidCertificate(Expired | ExpiredContext { .. }) => "its certificate has expired",
        Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => {
            "its certificate is not valid yet"
        }
        Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "its certificate is for another name"
        }
        Error::InvalidCertificate(error) if is_an_authoritys(error) => {
            "its certificate is an authority's"
        }
        Error::InvalidMessage(_) => "it does not answer in TLS",
        other => return other.to_string(),
    }
    .into()
}

/// The system's roots, and `ca` besides.
pub fn roots(ca: &[CertificateDer<'static>]) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.add_parsable_certificates(ca.iter().cloned());
    roots
}
