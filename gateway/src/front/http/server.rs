//! The MCP endpoint on its port.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio_rustls::TlsAcceptor;

use super::Listener;
use super::endpoint::Endpoint;
use super::guard::Guard;
use super::identity::{Anonymous, Identities};
use crate::relay::Gateway;
use crate::workers;

pub struct HttpFront {
    listener: Listener,
    endpoint: Arc<Endpoint>,
    workers: Vec<Handle>,
}

impl HttpFront {
    pub fn bind(
        gateway: Arc<Gateway>,
        address: SocketAddr,
        allow_anonymous: bool,
        tls: Option<TlsAcceptor>,
    ) -> io::Result<Self> {
        let listener = Listener::bind(address, tls)?;
        let on_loopback = address.ip().to_canonical().is_loopback();
        let anonymous = match (allow_anonymous, on_loopback) {
            (true, _) => Anonymous::Always,
            (false, true) => Anonymous::UntilShared,
            (false, false) => Anonymous::Never,
        };
        let endpoint = Endpoint {
            guard: Guard::new(on_loopback, listener.scheme()),
            identities: Identities::new(gateway.clone(), anonymous),
            gateway,
            legacy_streams: Arc::default(),
        };
        Ok(Self { listener, endpoint: Arc::new(endpoint), workers: workers::start()? })
    }

    pub fn url(&self) -> String {
        format!("{}://{}/mcp", self.listener.scheme(), self.listener.address())
    }

    pub async fn serve(self) -> Infallible {
        let endpoint = self.endpoint.clone();
        let handle = move |request| {
            let endpoint = endpoint.clone();
            async move { Ok(endpoint.handle(request).await) }
        };
        tokio::select! {
            never = self.endpoint.identities.review() => never,
            never = self.listener.serve(&self.workers, handle) => never,
        }
    }
}
