//! The gateway's own certificate, which is read again when its files change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;
use wicket_base::tls::provider;

use crate::config::{ConfigError, Snapshot, Writers, load_certified_key};

/// Handshakes look for renewed files at most this often, so a burst of them reads the disk once.
const RENEWAL_CHECK: Duration = Duration::from_secs(1);

/// Offers HTTP/2 and HTTP/1.1, with the last good pair that the two files held.
pub fn acceptor(cert: PathBuf, key: PathBuf) -> Result<TlsAcceptor, ConfigError> {
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(Renewing::load(cert, key)?));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

#[derive(Debug)]
struct Renewing {
    cert: PathBuf,
    key: PathBuf,
    loaded: Mutex<Loaded>,
}

#[derive(Debug)]
struct Loaded {
    last_good: Arc<CertifiedKey>,
    /// As last tried, good or not, so that a broken pair is logged once.
    files: Snapshot,
    checked: Instant,
    writers: Writers,
}

impl Renewing {
    fn load(cert: PathBuf, key: PathBuf) -> Result<Self, ConfigError> {
        let mut files = Snapshot::default();
        let last_good = Arc::new(load_certified_key(&cert, &key, &mut files)?);
        let mut loaded =
            Loaded { last_good, files, checked: Instant::now(), writers: Writers::default() };
        // The first part of a chain is a valid chain, so it is read again once it is whole.
        if loaded.writers.is_at_work(&cert) {
            loaded.files = Snapshot::default();
        }
        let loaded = Mutex::new(loaded);
        Ok(Self { cert, key, loaded })
    }

    fn current(&self, now: Instant) -> Arc<CertifiedKey> {
        let mut loaded = self.loaded.lock();
        if now.duration_since(loaded.checked) >= RENEWAL_CHECK {
            loaded.checked = now;
            let is_outdated = loaded.files == Snapshot::default() || !loaded.files.is_current();
            if is_outdated && !loaded.writers.is_at_work(&self.cert) {
                self.renew(&mut loaded);
            }
        }
        loaded.last_good.clone()
    }

    fn renew(&self, loaded: &mut Loaded) {
        loaded.files = Snapshot::default();
        match load_certified_key(&self.cert, &self.key, &mut loaded.files) {
            Ok(renewed) => {
                loaded.last_good = Arc::new(renewed);
                tracing::info!("TLS certificate reloaded");
            }
            Err(error) => tracing::error!("the last good TLS certificate stays in use\n{error}"),
        }
    }
}

impl ResolvesServerCert for Renewing {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current(Instant::now()))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::fs;
    use std::path::Path;
    use std::process::Command;

    use super::*;
    use crate::config::load_ca;

    /// Writes a self-signed certificate for 127.0.0.1, and its key.
    pub fn issue(folder: &Path, name: &str) -> (PathBuf, PathBuf) {
        let (cert, key) = (folder.join(format!("{name}.pem")), folder.join(format!("{name}.key")));
        let mut openssl = Command::new("openssl");
        openssl.args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '));
        openssl.args(["-subj", &format!("/CN={name}"), "-addext", "subjectAltName=IP:127.0.0.1"]);
        openssl.args(["-addext", "basicConstraints=CA:FALSE"]);
        let output = openssl.arg("-out").arg(&cert).arg("-keyout").arg(&key).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        (cert, key)
    }

    #[test]
    fn an_unusable_pair_is_refused_with_its_cause() {
        let folder = tempfile::tempdir().unwrap();
        let (cert, key) = issue(folder.path(), "one");
        let (_, other_key) = issue(folder.path(), "other");
        let [absent, empty, cut] = ["absent", "empty", "cut"].map(|name| folder.path().join(name));
        fs::write(&empty, "").unwrap();
        fs::write(&cut, &fs::read(&cert).unwrap()[..200]).unwrap();
        for (cert, key, words) in [
            (&absent, &key, "cannot read"),
            (&cert, &absent, "cannot read"),
            (&empty, &key, "empty holds no certificate"),
            (&cut, &key, "cut is damaged"),
            (&key, &cert, "one.key holds no certificate"),
            (&cert, &empty, "empty holds no readable private key"),
            (&cert, &other_key, "other.key does not belong"),
        ] {
            let error = Renewing::load(cert.clone(), key.clone()).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_chain_is_not_renewed_while_it_is_written() {
        use std::io::Write;
        let folder = tempfile::tempdir().unwrap();
        let (cert, key) = issue(folder.path(), "own");
        let [own, issuer] =
            [cert.clone(), issue(folder.path(), "issuer").0].map(|it| fs::read(it).unwrap());
        fs::write(&cert, [&own[..], &issuer].concat()).unwrap();
        let renewing = Renewing::load(cert.clone(), key).unwrap();
        let mut writer = fs::File::create(&cert).unwrap();
        writer.write_all(&own).unwrap();
        assert_eq!(renewing.current(Instant::now() + RENEWAL_CHECK).cert.len(), 2);
    }

    #[test]
    fn a_renewal_takes_effect_once_both_files_agree() {
        let folder = tempfile::tempdir().unwrap();
        let (cert, key) = issue(folder.path(), "old");
        let (new_cert, new_key) = issue(folder.path(), "new");
        let (old, new) = (load_ca(&cert).unwrap(), load_ca(&new_cert).unwrap());
        let renewing = Renewing::load(cert.clone(), key.clone()).unwrap();
        let start = Instant::now();
        let served = |checks| renewing.current(start + RENEWAL_CHECK * checks).cert.clone();

        fs::remove_file(&cert).unwrap();
        assert_eq!(served(1), old);
        fs::rename(new_cert, cert).unwrap();
        assert_eq!(served(2), old);
        fs::rename(new_key, key).unwrap();
        assert_eq!(served(2), old, "no check is due");
        assert_eq!(served(3), new);
    }
}
