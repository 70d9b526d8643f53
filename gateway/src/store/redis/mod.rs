//! State in Redis, which several gateways share.

mod connection;
mod dial;
mod dsn;
mod fault;
mod server;

use std::sync::{Arc, mpsc};
use std::thread;

use rustls::pki_types::CertificateDer;
use tokio::sync::oneshot;

pub use connection::{Connection, DEADLINE};
pub use dsn::Dsn;

use super::{ManualClock, StoreError};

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

#[derive(Clone)]
pub(super) struct Redis {
    connection: Connection,
    _stop: Arc<oneshot::Sender<()>>,
}

impl Redis {
    pub fn open(settings: Settings) -> Result<Self, StoreError> {
        let address = settings.dsn.to_string();
        let ((opened, opening), (stop, stopped)) = (mpsc::channel(), oneshot::channel());
        thread::Builder::new().name("wicket-store".into()).spawn(move || {
            let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build()
            else {
                return;
            };
            runtime.block_on(async {
                drop(opened.send(Connection::open(&settings).await));
                drop(stopped.await);
            });
        })?;
        let connection = opening.recv().map_err(|_| StoreError::Stopped)?;
        let connection =
            connection.map_err(|reason| StoreError::Connect { address, reason: reason.into() })?;
        Ok(Self { connection, _stop: Arc::new(stop) })
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }
}
