//! Accepts connections.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::net::{TcpListener, TcpSocket};

use super::endpoint::Endpoint;
use super::guard::Guard;
use crate::relay::Gateway;

/// Connections that the kernel holds until they are accepted.
const BACKLOG: u32 = 4096;

/// Also ends a connection that is idle between requests, so it outlasts the pools of common clients.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);

/// Accepting fails when descriptors run out, which trying again at once would not cure.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct HttpFront {
    listener: TcpListener,
    endpoint: Arc<Endpoint>,
}

impl HttpFront {
    pub fn bind(
        gateway: Arc<Gateway>,
        address: SocketAddr,
        allow_anonymous: bool,
    ) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let guard = Guard::new(address.ip(), allow_anonymous);
        Ok(Self {
            listener: socket.listen(BACKLOG)?,
            endpoint: Arc::new(Endpoint { gateway, guard }),
        })
    }

    pub fn url(&self) -> io::Result<String> {
        Ok(format!("http://{}/mcp", self.listener.local_addr()?))
    }

    pub async fn serve(self) -> Infallible {
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        let builder = Arc::new(builder);
        loop {
            let stream = match self.listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let _ = stream.set_nodelay(true);
            let (builder, endpoint) = (builder.clone(), self.endpoint.clone());
            let service = service_fn(move |request| {
                let endpoint = endpoint.clone();
                async move { Ok::<_, Infallible>(endpoint.handle(request).await) }
            });
            tokio::spawn(async move {
                if let Err(error) = builder.serve_connection(TokioIo::new(stream), service).await {
                    tracing::debug!("a connection ended: {error}");
                }
            });
        }
    }
}
