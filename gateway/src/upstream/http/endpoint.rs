//! A server's address, credentials and pool of connections.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::RootCertStore;

use crate::config::HttpConfig;
use crate::upstream::failure::{Failure, root_cause};
use crate::workers::PerWorker;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Node and uvicorn close an idle connection after 5 s. A request that crossed that close could
/// not be sent again, since it might have run.
const POOL_IDLE: Duration = Duration::from_secs(4);

const POOL_SIZE: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("no trusted certificates were found: install the system's, or give `ca` or --ca")]
    NoRoots,
}

pub struct Endpoint {
    connector: HttpsConnector<HttpConnector>,
    clients: PerWorker<Client<HttpsConnector<HttpConnector>, Full<Bytes>>>,
    pub url: Uri,
    /// The operator's headers. Nothing that a client sent is among them.
    pub headers: HeaderMap,
}

impl Endpoint {
    pub fn new(config: &HttpConfig) -> Result<Self, EndpointError> {
        let mut roots = RootCertStore::empty();
        if config.url.scheme_str() == Some("https") {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            roots.add_parsable_certificates(config.ca.iter().cloned());
            if roots.is_empty() {
                return Err(EndpointError::NoRoots);
            }
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(
                crate::tls::client().with_root_certificates(roots).with_no_client_auth(),
            )
            .https_or_http()
            .enable_all_versions()
            .wrap_connector(tcp);
        let mut headers = config.headers.clone();
        headers
            .entry(USER_AGENT)
            .or_insert(HeaderValue::from_static(concat!("wicket/", env!("CARGO_PKG_VERSION"))));
        // Spares the client formatting it for each request. Over TLS it may be HTTP/2, which has no such header.
        if let Some(host) =
            config.url.authority().filter(|_| config.url.scheme_str() == Some("http"))
        {
            headers.extend(HeaderValue::from_str(host.as_str()).map(|host| (HOST, host)));
        }
        headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        Ok(Self { connector, clients: PerWorker::default(), url: config.url.clone(), headers })
    }

    /// Redirects are not followed: they would carry the operator's headers elsewhere.
    pub async fn send(
        &self,
        method: Method,
        url: &Uri,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<http::Response<Incoming>, Failure> {
        let mut request = http::Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
            (method, url.clone(), headers);
        let client = self.clients.get_or_init(|| {
            Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(POOL_IDLE)
                .pool_max_idle_per_host(POOL_SIZE)
                .build(self.connector.clone())
        });
        client.request(request).await.map_err(|error| {
            let cause = root_cause(&error);
            if error.is_connect() { Failure::Unreachable(cause) } else { Failure::Lost(cause) }
        })
    }
}
