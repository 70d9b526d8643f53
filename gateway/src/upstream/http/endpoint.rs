//! A server's address, credentials and pool of connections.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::RootCertStore;

use crate::config::HttpConfig;
use crate::upstream::Upstreams;
use crate::upstream::credentials::{Concealer, Token, Tokens};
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
    /// The operator's lasting headers. Nothing that a client sent is among them.
    pub headers: HeaderMap,
    /// Added as each request leaves, so that a session gets the latest.
    from_files: ArcSwap<HeaderMap>,
    /// Absent if the operator gives `Authorization`.
    tokens: Option<Arc<Tokens>>,
    pub concealer: Arc<Concealer>,
}

impl Endpoint {
    pub fn new(
        name: &str,
        config: &HttpConfig,
        upstreams: &Arc<Upstreams>,
    ) -> Result<Self, EndpointError> {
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
        for name in &config.headers_from_files {
            headers.remove(name);
        }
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
        let concealer = Arc::<Concealer>::default();
        let tokens = (!config.headers.contains_key(AUTHORIZATION))
            .then(|| Tokens::new(name, config, upstreams.clone(), concealer.clone()));
        let (url, (clients, from_files)) = (config.url.clone(), Default::default());
        let endpoint = Self { connector, clients, url, headers, from_files, tokens, concealer };
        endpoint.set_secrets(config);
        Ok(endpoint)
    }

    pub fn set_secrets(&self, config: &HttpConfig) {
        self.concealer.set_configured(&config.headers, config.url.query());
        let from_files =
            config.headers.iter().filter(|it| config.headers_from_files.contains(it.0));
        let from_files = from_files.map(|(name, value)| (name.clone(), value.clone()));
        self.from_files.store(Arc::new(from_files.collect()));
        if let Some((tokens, oauth)) = self.tokens.as_ref().zip(config.oauth.as_ref()) {
            tokens.set_client_secret(oauth.client_secret.clone());
        }
    }

    /// Waits for a token, so that a request whose time ends meanwhile is known not to have left.
    pub async fn ready(&self) -> Result<(), Failure> {
        match &self.tokens {
            Some(tokens) => tokens.current().await.map(drop),
            None => Ok(()),
        }
    }

    /// A request whose token is refused did not run, and is sent once more with a new one.
    pub async fn send(
        &self,
        method: Method,
        url: &Uri,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<http::Response<Incoming>, Failure> {
        for (name, value) in self.from_files.load().iter() {
            headers.insert(name, value.clone());
        }
        let Some(tokens) = &self.tokens else {
            return self.send_once(method, url, headers, body).await;
        };
        if let Some(token) = tokens.current().await? {
            return Box::pin(self.send_with(tokens, &token, method, url, headers, body)).await;
        }
        match self.send_once(method, url, headers, body).await? {
            response if is_refusal(&response) => Err(tokens.give_up(None)),
            response => Ok(response),
        }
    }

    async fn send_with(
        &self,
        tokens: &Arc<Tokens>,
        token: &Token,
        method: Method,
        url: &Uri,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<http::Response<Incoming>, Failure> {
        headers.insert(AUTHORIZATION, token.header.clone());
        match self.send_once(method.clone(), url, headers.clone(), body.clone()).await? {
            response if is_refusal(&response) => drop(response),
            response => return Ok(response),
        }
        let token = tokens.replace(token).await?;
        headers.insert(AUTHORIZATION, token.header.clone());
        match self.send_once(method, url, headers, body).await? {
            response if is_refusal(&response) => Err(tokens.give_up(Some(&token))),
            response => Ok(response),
        }
    }

    /// Redirects are not followed: they would carry the operator's headers elsewhere.
    async fn send_once(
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

fn is_refusal(response: &http::Response<Incoming>) -> bool {
    response.status() == StatusCode::UNAUTHORIZED
}
