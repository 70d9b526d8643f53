//! Finds the server, through Sentinel if need be, and opens connections to it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::{AsyncConnectionConfig, RedisConnectionInfo, cmd};
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

use super::dsn::{Address, Dsn};
use super::fault::{self, unavailable};
use crate::StoreError;

/// For a name lookup and the handshakes. No call waits for it.
const CONNECT_WAIT: Duration = Duration::from_secs(2);

/// A sentinel that is slower than this has no say, so that it does not hold up the others.
const SENTINEL_WAIT: Duration = Duration::from_secs(1);

pub struct Dialer {
    pub dsn: Dsn,
    tls: Option<TlsConnector>,
}

/// An open connection.
pub struct Line {
    pub wire: MultiplexedConnection,
    /// Ends when the peer hangs up. Dropping it hangs up, and fails all that waits for a reply.
    pub driver: AbortOnDropHandle<()>,
}

impl Dialer {
    pub fn new(dsn: Dsn, ca: &[CertificateDer<'static>]) -> Self {
        let tls = dsn.uses_tls().then(|| {
            let roots = wicket_base::tls::roots(ca);
            let config = wicket_base::tls::client(roots);
            TlsConnector::from(Arc::new(config))
        });
        Self { dsn, tls }
    }

    /// The master's epoch and address. Of sentinels that disagree, the one with the latest epoch is right.
    pub async fn locate(&self) -> Result<(u64, Address), StoreError> {
        let Some(master) = &self.dsn.master else { return Ok((0, self.dsn.hosts[0].clone())) };
        let asking = self.dsn.hosts.iter().map(|it| within(SENTINEL_WAIT, self.ask(it, master)));
        let answers = join_all(asking).await;
        let best = answers.into_iter().max_by_key(|it| it.as_ref().ok().map(|(epoch, _)| *epoch));
        best.unwrap_or(Err(StoreError::Stopped)).map_err(|error| {
            unavailable(format!("no sentinel names the master: {}", fault::cause(&error)))
        })
    }

    pub async fn open(&self, address: &Address) -> Result<Line, StoreError> {
        within(CONNECT_WAIT, self.log_in(address, &self.dsn.login)).await
    }

    pub async fn open_pubsub(&self, address: &Address) -> Result<PubSub, StoreError> {
        within(CONNECT_WAIT, async {
            let stream = self.stream(address).await?;
            PubSub::new(&self.dsn.login, stream).await.map_err(|error| fault::explain(&error))
        })
        .await
    }

    async fn ask(&self, sentinel: &Address, master: &str) -> Result<(u64, Address), StoreError> {
        let mut line = self.log_in(sentinel, &self.dsn.sentinel_login).await?;
        let mut questions = redis::pipe();
        questions.add_command(cmd("SENTINEL").arg("MASTER").arg(master).take());
        questions.add_command(cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(master).take());
        let (about, (host, port)): (std::collections::HashMap<String, String>, (String, u16)) =
            questions.query_async(&mut line.wire).await.map_err(|error| fault::explain(&error))?;
        let epoch = about.get("config-epoch").and_then(|epoch| epoch.parse().ok());
        Ok((epoch.unwrap_or(0), Address { host, port }))
    }

    async fn log_in(
        &self,
        address: &Address,
        login: &RedisConnectionInfo,
    ) -> Result<Line, StoreError> {
        let stream = self.stream(address).await?;
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let (wire, driver) = MultiplexedConnection::new_with_config(login, stream, config)
            .await
            .map_err(|error| fault::explain(&error))?;
        Ok(Line { wire, driver: AbortOnDropHandle::new(tokio::spawn(driver)) })
    }

    async fn stream(
        &self,
        Address { host, port }: &Address,
    ) -> Result<Either<TcpStream, TlsStream<TcpStream>>, StoreError> {
        let tcp = TcpStream::connect((host.as_str(), *port)).await.map_err(unavailable)?;
        tcp.set_nodelay(true).map_err(unavailable)?;
        let Some(tls) = &self.tls else { return Ok(Either::Left(tcp)) };
        let name = ServerName::try_from(host.clone()).map_err(unavailable)?;
        let secured = tls.connect(name, tcp).await;
        secured.map(Either::Right).map_err(|error| unavailable(format!("TLS failed: {error}")))
    }
}

pub async fn within<T>(
    wait: Duration,
    work: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    tokio::time::timeout(wait, work).await.unwrap_or_else(|_| Err(fault::silent(wait)))
}
