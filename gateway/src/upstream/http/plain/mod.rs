//! HTTP/1.1 to a server without TLS.
//!
//! hyper's client keeps 27 KiB and a task for each connection, and each idle session may have a
//! stream open. Here a waiting connection is only its socket, and a request runs in its own task.

mod duplex;
mod head;
mod pool;
mod receiving;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Uri};
use tokio::net::TcpStream;
use tower_service::Service;
use wicket_base::http_client::{Connector, root_cause};
use wicket_base::workers::{PerWorker, end_stage};

use self::duplex::Duplex;
use self::pool::Pool;
pub(super) use self::receiving::Receiving;
use super::body::Source;
use super::{Headers, Reply};
use crate::upstream::failure::Failure;

/// A body up to this size is copied behind its head, which is cheaper than a second write.
const MAX_COPIED_BYTES: usize = 16 << 10;

pub(super) struct Client {
    connector: Connector,
    pools: PerWorker<Arc<Pool>>,
}

impl Client {
    pub fn new(connector: Connector) -> Self {
        Self { connector, pools: PerWorker::default() }
    }

    /// Every `url` must be on the same origin. Dropping the future or the reply hangs up.
    pub async fn send(
        &self,
        method: &Method,
        url: &Uri,
        headers: &Headers,
        body: &Bytes,
    ) -> Result<Reply, Failure> {
        let pool = self.pools.get_or_init(Arc::default);
        let stream = match pool.take() {
            Some(stream) => stream,
            None => Box::pin(self.connect(url)).await?,
        };
        let copied = if body.len() > MAX_COPIED_BYTES { 0 } else { body.len() };
        let mut start = head::of_request(method, url, headers, body.len(), copied);
        start.extend_from_slice(&body[..copied]);
        let mut connection = Duplex::new(stream, [start.into(), body.slice(copied..)]);
        end_stage().await;
        let head = head::read(&mut connection).await?;
        end_stage().await;
        let home = head.stays_open.then(|| pool.clone());
        let source = Source::Plain(Receiving::new(connection, head.framing, home));
        Ok(Reply { summary: head.summary, source })
    }

    async fn connect(&self, url: &Uri) -> Result<TcpStream, Failure> {
        match self.connector.clone().call(url.clone()).await {
            Ok(stream) => Ok(stream.into_inner()),
            Err(error) => Err(Failure::Unreachable(root_cause(&error).to_string())),
        }
    }
}

fn closed_early() -> Failure {
    Failure::Lost("it closed the connection".into())
}

fn malformed(what: impl std::fmt::Display) -> Failure {
    Failure::Lost(format!("its reply is not valid HTTP: {what}"))
}
