//! Sends one request to a server, with or without TLS.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Uri, Version};
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::{HttpConnector, capture_connection};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::body::Source;
use super::reply::Summary;
use super::{EndpointError, Headers, Reply, plain};
use crate::config::HttpConfig;
use crate::upstream::failure::{Failure, root_cause};
use crate::workers::PerWorker;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Node and uvicorn close an idle connection after 5 s. A request that crossed that close could
/// not be sent again, since it might have run.
pub(super) const POOL_IDLE: Duration = Duration::from_secs(4);

pub(super) const POOL_SIZE: usize = 1024;

pub(super) enum Client {
    Plain(plain::Client),
    Secure(Secure),
}

pub(super) struct Secure {
    connector: HttpsConnector<HttpConnector>,
    clients: PerWorker<legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>>,
}

impl Client {
    pub fn new(config: &HttpConfig) -> Result<Self, EndpointError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        if config.url.scheme_str() == Some("http") {
            return Ok(Self::Plain(plain::Client::new(tcp)));
        }
        let roots = crate::tls::roots(&config.ca);
        if roots.is_empty() {
            return Err(EndpointError::NoRoots);
        }
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(
                crate::tls::client().with_root_certificates(roots).with_no_client_auth(),
            )
            .https_only()
            .enable_all_versions()
            .wrap_connector(tcp);
        Ok(Self::Secure(Secure { connector, clients: PerWorker::default() }))
    }

    /// Redirects are not followed: they would carry the operator's headers elsewhere.
    pub async fn send(
        &self,
        method: &Method,
        url: &Uri,
        headers: &Headers,
        body: &Bytes,
    ) -> Result<Reply, Failure> {
        let mut reply = match self {
            Self::Plain(client) => client.send(method, url, headers, body).await,
            Self::Secure(client) => Box::pin(client.send(method, url, headers, body)).await,
        }?;
        // An error need not name its request, so a second copy could pass for the next one's.
        if !reply.summary.status.is_success() {
            reply.source.retire();
        }
        Ok(reply)
    }
}

impl Secure {
    async fn send(
        &self,
        method: &Method,
        url: &Uri,
        headers: &Headers,
        body: &Bytes,
    ) -> Result<Reply, Failure> {
        let mut request = http::Request::new(Full::new(body.clone()));
        (*request.method_mut(), *request.uri_mut()) = (method.clone(), url.clone());
        *request.headers_mut() =
            headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        let client = self.clients.get_or_init(|| {
            legacy::Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(POOL_IDLE)
                .pool_max_idle_per_host(POOL_SIZE)
                .build(self.connector.clone())
        });
        let connection = capture_connection(&mut request);
        let response = client.request(request).await.map_err(|error| {
            let cause = root_cause(&error);
            if error.is_connect() { Failure::Unreachable(cause) } else { Failure::Lost(cause) }
        })?;
        let summary =
            Summary::new(response.status(), |name| Some(response.headers().get(name)?.as_bytes()));
        // HTTP/2 keeps the replies apart by itself.
        let connection = (response.version() < Version::HTTP_2).then_some(connection);
        Ok(Reply { summary, source: Source::Secure(response.into_body(), connection) })
    }
}
