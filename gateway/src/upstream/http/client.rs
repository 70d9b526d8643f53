//! Sends one request to a server, with or without TLS.

use std::borrow::Cow;

use bytes::Bytes;
use http::{Method, Uri, Version};
use http_body_util::Full;
use hyper_util::client::legacy::connect::capture_connection;
use rustls::RootCertStore;
use wicket_base::http_client::{Pool, Setup, cause};
use wicket_base::proxy;
use wicket_base::workers::PerWorker;

use super::body::Source;
use super::reply::Summary;
use super::{EndpointError, Headers, Reply, origin, plain};
use crate::config::HttpConfig;
use crate::upstream::failure::Failure;

pub(super) const POOL_SIZE: usize = 1024;

const MAX_REDIRECTS: usize = 5;

pub(super) enum Client {
    Plain(plain::Client),
    /// Also for a server behind a proxy.
    Secure(Secure),
}

pub(super) struct Secure {
    setup: Setup,
    pools: PerWorker<Pool>,
}

impl Client {
    pub fn new(config: &HttpConfig) -> Result<Self, EndpointError> {
        let is_plain = config.url.scheme_str() == Some("http");
        if is_plain && !proxy::is_used_for(&config.url) {
            let connector = Setup::new(RootCertStore::empty()).connector();
            return Ok(Self::Plain(plain::Client::new(connector)));
        }
        let roots = wicket_base::tls::roots(&config.ca);
        if roots.is_empty() && !is_plain {
            return Err(EndpointError::NoRoots);
        }
        let setup = Setup { pool_size: POOL_SIZE, offers_http2: true, ..Setup::new(roots) };
        Ok(Self::Secure(Secure { setup, pools: PerWorker::default() }))
    }

    /// Follows a redirect that repeats the request on the same origin. Any other would carry the
    /// operator's headers elsewhere.
    pub async fn send(
        &self,
        method: &Method,
        url: &Uri,
        headers: &Headers,
        body: &Bytes,
    ) -> Result<Reply, Failure> {
        let (mut url, mut hops) = (Cow::Borrowed(url), 0);
        loop {
            let reply = self.send_once(method, &url, headers, body).await?;
            let Some(location) = &reply.summary.location else { return Ok(reply) };
            let repeats =
                matches!(reply.summary.status.as_u16(), 307 | 308) && hops < MAX_REDIRECTS;
            match origin::resolve(&url, location) {
                Some(next) if repeats => (url, hops) = (Cow::Owned(next), hops + 1),
                _ => return Err(Failure::Redirected(origin::describe(&url, location))),
            }
        }
    }

    async fn send_once(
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
        if !reply.summary.status.is_success() && reply.summary.location.is_none() {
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
            let cause = cause(&error);
            if error.is_connect() { Failure::Unreachable(cause) } else { Failure::Lost(cause) }
        })?;
        let summary = Summary::new(response.status(), |name| {
            response.headers().get_all(name).iter().map(|it| it.as_bytes())
        });
        // HTTP/2 keeps the replies apart by itself.
        let connection = (response.version() < Version::HTTP_2).then_some(connection);
        Ok(Reply { summary, source: Source::Secure(response.into_body(), connection) })
    }
}
