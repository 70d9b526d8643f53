//! Certificates and keys in PEM files. No error quotes a file, which may hold a private key.

use std::path::Path;

use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::field::NamedPath;
use super::{ConfigError, Snapshot};

/// A system's whole bundle of roots is about a tenth of this.
const MAX_PEM_BYTES: u64 = 4 << 20;

/// Reads the file that `--ca` names.
pub fn load_ca(path: &Path) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    roots(&named(path), &mut Snapshot::default(), ConfigError::new)
}

/// Reads a listener's certificate chain and its key. Both go into `files`, also on an error.
pub fn load_certified_key(
    cert: &Path,
    key: &Path,
    files: &mut Snapshot,
) -> Result<CertifiedKey, ConfigError> {
    let (cert, key) = (named(cert), named(key));
    let (chain, secret) = (certificates(&cert, files, ConfigError::new), private_key(&key, files));
    CertifiedKey::from_der(chain?, secret?, &wicket_base::tls::provider()).map_err(|error| {
        match error {
            rustls::Error::InconsistentKeys(_) => ConfigError::new(format!(
                "the key in {} does not belong to the first certificate in {}",
                key.name, cert.name
            ))
            .help("put the gateway's own certificate first, and its issuers after it"),
            other => {
                ConfigError::new(format!("cannot use {} with {}: {other}", cert.name, key.name))
                    .help("use an X.509 v3 certificate with an RSA, ECDSA or Ed25519 key")
            }
        }
    })
}

pub(super) fn roots(
    file: &NamedPath,
    files: &mut Snapshot,
    error: impl Fn(String) -> ConfigError,
) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    let roots = certificates(file, files, &error)?;
    for (number, root) in (1..).zip(&roots) {
        RootCertStore::empty().add(root.clone()).map_err(|_| {
            error(format!("certificate {number} in {} is not valid X.509", file.name))
                .help("remove or replace it")
        })?;
    }
    Ok(roots)
}

fn certificates(
    file: &NamedPath,
    files: &mut Snapshot,
    error: impl Fn(String) -> ConfigError,
) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    let pem = files.read(file, MAX_PEM_BYTES, &error)?;
    let problem = match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => return Ok(found),
        Ok(_) => "holds no certificate",
        Err(_) => "is damaged or cut short",
    };
    Err(error(format!("{} {problem}", file.name))
        .help("give a PEM file with `-----BEGIN CERTIFICATE-----` sections"))
}

fn private_key(
    file: &NamedPath,
    files: &mut Snapshot,
) -> Result<PrivateKeyDer<'static>, ConfigError> {
    let pem = files.read(file, MAX_PEM_BYTES, ConfigError::new)?;
    PrivateKeyDer::from_pem_slice(&pem).map_err(|_| {
        ConfigError::new(format!("{} holds no readable private key", file.name))
            .help("give a whole PEM key that has no passphrase")
    })
}

fn named(path: &Path) -> NamedPath {
    NamedPath { path: path.to_owned(), name: path.display().to_string() }
}
