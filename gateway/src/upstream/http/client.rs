//! Sends one request to a server, with or without TLS.

use bytes::Bytes;
use http::{Method, Uri, Version};
use http_body_util::Full;
use hyper_util::client::legacy::connect::capture_connection;
use rustls::RootCertStore;
use wicket_base::http_client::{Pool, Setup, root_cause};
use wicket_base::workers::PerWorker;

use super::body::Source;
use super::reply::Summary;
use super::{EndpointError, Headers, Reply, plain};
use crate::config::HttpConfig;
use crate::upstream::failure::Failure;

pub(super) const POOL_SIZE: usize = 1024;

pub(super) enum Client {
    Plain(plain::Client),
    Secure(Secure),
}

pub(super) struct Secure {
    setup: Setup,
    pools: PerWorker<Pool>,
}

impl Client {
    pub fn new(config: &HttpConfig) -> Result<Self, EndpointError> {
        if config.url.scheme_str() == Some("http") {
            let connector = Setup::new(RootCertStore::empty()).connector();
            return Ok(Self::Plain(plain::Client::new(connector)));
        }
        let roots = wicket_base::tls::roots(&config.ca);
        if roots.is_empty() {
            return Err(EndpointError::NoRoots);
        }
        let setup = Setup { pool_size: POOL_SIZE, offers_http2: true, ..Setup::new(roots) };
        Ok(Self::Secure(Secure { setup, pools: PerWorker::default() }))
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
        let client = self.pools.get_or_init(|| self.setup.pool());
        let connection = capture_connection(&mut request);
        let response = client.request(request).await.map_err(|error| {
            let cause = root_cause(&error).to_string();
            if error.is_connect() { Failure::Unreachable(cause) } else { Failure::Lost(cause) }
        })?;
        let summary =
            Summary::new(response.status(), |name| Some(response.headers().get(name)?.as_bytes()));
        // HTTP/2 keeps the replies apart by itself.
        let connection = (response.version() < Version::HTTP_2).then_some(connection);
        Ok(Reply { summary, source: Source::Secure(response.into_body(), connection) })
    }
}
