//! Accepts a server whose own certificate is the one that the operator trusts.
//!
//! `openssl req -x509` marks what it makes as an authority's, which the usual check refuses of a
//! server. Whoever has that key could sign any other certificate, so nothing more is let in.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// In DER, the object identifier of a common name.
const COMMON_NAME: [u8; 5] = [6, 3, 0x55, 4, 3];

#[derive(Debug)]
pub(super) struct Verifier {
    pub usual: Arc<WebPkiServerVerifier>,
    pub roots: Arc<RootCertStore>,
}

/// The certificate's dates are checked before this.
pub(super) fn is_an_authoritys(error: &CertificateError) -> bool {
    matches!(error, CertificateError::Other(it) if format!("{it:?}").contains("CaUsedAsEndEntity"))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(own, others, name, ocsp, now) {
            Err(Error::InvalidCertificate(error)) if is_an_authoritys(&error) => {}
            other => return other,
        }
        let mut alone = RootCertStore::empty();
        alone.add(own.clone())?;
        let anchor = &alone.roots[0];
        if anchor.name_constraints.is_some() || !self.roots.roots.contains(anchor) {
            return Err(CertificateError::UnknownIssuer.into());
        }
        match verify_server_name(&ParsedCertificate::try_from(own)?, name) {
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented,
                ..
            })) if presented.is_empty() && has_common_name(&anchor.subject, &name.to_str()) => {}
            other => other?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

/// After the identifier come the string's type, its length and its text.
fn has_common_name(subject: &[u8], name: &str) -> bool {
    subject.windows(COMMON_NAME.len() + 2 + name.len()).any(|window| {
        matches!(window.strip_prefix(&COMMON_NAME), Some([_, length, text @ ..])
            if usize::from(*length) == name.len() && text.eq_ignore_ascii_case(name.as_bytes()))
    })
}
