//! Where the state is in Redis, and how to open it.

use rustls::pki_types::CertificateDer;

use super::dsn::Dsn;
use crate::ManualClock;

#[derive(Clone)]
pub struct Settings {
    pub dsn: Dsn,
    pub prefix: String,
    /// Trusted besides the system's roots.
    pub ca: Vec<CertificateDer<'static>>,
    /// For a replay, which must change nothing.
    pub is_read_only: bool,
    /// In place of Redis's own, for tests.
    pub clock: Option<ManualClock>,
}

impl Settings {
    pub fn new(dsn: Dsn, prefix: &str) -> Self {
        Self { dsn, prefix: prefix.into(), ca: Vec::new(), is_read_only: false, clock: None }
    }
}
