//! How the gateway makes HTTP requests: to servers, issuers, webhooks, collectors and for plugins.
//!
//! No redirect is followed, since it could carry a secret elsewhere.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{io, iter, vec};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{ACCEPT, PROXY_AUTHORIZATION, USER_AGENT};
use http::response::Parts;
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use tokio::time::{Instant, timeout_at};

use crate::proxy::{self, Dialer};
use crate::{clock, text, tls};

pub const AGENT: HeaderValue =
    HeaderValue::from_static(concat!("wicket/", env!("CARGO_PKG_VERSION")));

/// Node and uvicorn close an idle connection after 5 s. A request that crossed that close could
/// not be sent again, since it might have run.
pub const POOL_IDLE: Duration = Duration::from_secs(4);

/// For connecting, and for the whole of a [`Client`]'s request.
const TIMEOUT: Duration = Duration::from_secs(10);

pub type Connector = HttpConnector<Resolver>;

#[derive(Debug, Clone)]
pub struct Pool(legacy::Client<HttpsConnector<Dialer>, Full<Bytes>>);

impl Pool {
    pub fn request(&self, mut request: Request<Full<Bytes>>) -> legacy::ResponseFuture {
        if let Some(credentials) = proxy::credentials_for(request.uri()) {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials);
        }
        self.0.request(request)
    }
}

/// Whether a host name may lead to an address.
pub type AddressFilter = Arc<dyn Fn(&str, IpAddr) -> bool + Send + Sync>;

pub struct Setup {
    pub roots: RootCertStore,
    pub addresses: Option<AddressFilter>,
    pub connect_timeout: Duration,
    /// The most idle connections to one host.
    pub pool_size: usize,
    /// What an HTTP/1 connection reads ahead, and so the most that a reply's head may take.
    pub max_head_bytes: usize,
    pub offers_http2: bool,
}

impl Setup {
    pub fn new(roots: RootCertStore) -> Self {
        Self {
            roots,
            addresses: None,
            connect_timeout: TIMEOUT,
            pool_size: 16,
            max_head_bytes: 408 << 10,
            offers_http2: false,
        }
    }

    /// It goes past any proxy.
    pub fn connector(&self) -> Connector {
        self.connector_with(self.addresses.clone())
    }

    fn connector_with(&self, addresses: Option<AddressFilter>) -> Connector {
        let mut tcp = HttpConnector::new_with_resolver(Resolver(addresses));
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(self.connect_timeout));
        tcp
    }

    pub fn pool(&self) -> Pool {
        let tls = tls::client(self.roots.clone());
        let https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        let (direct, to_proxy) = (self.connector(), self.connector_with(None));
        let dialer = Dialer {
            direct,
            to_proxy,
            addresses: self.addresses.clone(),
            patience: self.connect_timeout,
        };
        let connector = if self.offers_http2 {
            https.enable_all_versions().wrap_connector(dialer)
        } else {
            https.enable_http1().wrap_connector(dialer)
        };
        let client = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE)
            .pool_max_idle_per_host(self.pool_size)
            .http1_max_buf_size(self.max_head_bytes)
            .build(connector);
        Pool(client)
    }
}

#[derive(Clone)]
pub struct Resolver(Option<AddressFilter>);

impl tower_service::Service<Name> for Resolver {
    type Response = vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let filter = self.0.clone();
        Box::pin(async move {
            let mut found: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if let Some(allows) = filter {
                found.retain(|it| allows(name.as_str(), it.ip()));
                if found.is_empty() {
                    return Err(io::Error::other(
                        "its name leads to a loopback or reserved address",
                    ));
                }
            }
            Ok(found.into_iter())
        })
    }
}

/// For the gateway's own short requests. An error is the cause alone, since a URL may hold a secret.
#[derive(Debug, Clone)]
pub struct Client(Pool);

pub struct Reply {
    pub head: Parts,
    body: Incoming,
    deadline: Instant,
}

impl Client {
    /// Trusts `ca` besides the system's roots.
    pub fn new(ca: &[CertificateDer<'static>], addresses: Option<AddressFilter>) -> Self {
        Self(Setup { addresses, ..Setup::new(tls::roots(ca)) }.pool())
    }

    pub async fn send(&self, mut request: Request<impl Into<Bytes>>) -> Result<Reply, String> {
        request.headers_mut().entry(USER_AGENT).or_insert(AGENT);
        request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        let deadline = Instant::now() + TIMEOUT;
        let sending = self.0.request(request.map(|body| Full::new(body.into())));
        let response = timeout_at(deadline, sending).await.map_err(|_| timed_out())?;
        let (head, body) = response.map_err(|error| cause(&error))?.into_parts();
        Ok(Reply { head, body, deadline })
    }
}

impl Reply {
    pub async fn read(self, limit: usize) -> Result<Response<Bytes>, String> {
        let reading = timeout_at(self.deadline, Limited::new(self.body, limit).collect());
        match reading.await.map_err(|_| timed_out())? {
            Ok(body) => Ok(Response::from_parts(self.head, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(format!("the reply is larger than {limit} bytes"))
            }
            Err(error) => Err(cause(&*error)),
        }
    }
}

fn timed_out() -> String {
    format!("the request timed out after {TIMEOUT:?}")
}

/// The wait that a `Retry-After` header asks for, in seconds or until a date.
pub fn retry_after(value: &[u8]) -> Option<Duration> {
    let text = str::from_utf8(value).ok()?.trim();
    let until_date = || {
        let date = chrono::DateTime::parse_from_rfc2822(text).ok()?;
        Some((date.timestamp() - clock::shown() / 1000).max(0).cast_unsigned())
    };
    text.parse().ok().or_else(until_date).map(Duration::from_secs)
}

/// [`root_cause`] as a line of text.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    let cause = root_cause(error);
    text::line(cause.downcast_ref().map_or_else(|| cause.to_string(), tls::explain))
}

/// The innermost cause, which is the one that says something: "connection refused".
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // An `io::Error` skips the error that it wraps.
    let inner = |&cause: &&'a (dyn Error + 'static)| {
        let wrapped = cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
        wrapped.map(|it| it as _).or_else(|| cause.source())
    };
    iter::successors(Some(error), inner).last().unwrap_or(error)
}
