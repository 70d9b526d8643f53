//! Reaches a host through the proxy that the environment names for it, as curl does.

use std::error::Error;
use std::io::{self, IoSlice};
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::uri::Scheme;
use http::{HeaderValue, Uri};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tower_service::Service;

use crate::http_client::{AddressFilter, Connector, cause};

type BoxError = Box<dyn Error + Send + Sync>;

static PROXIES: LazyLock<Matcher> = LazyLock::new(|| {
    let read = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let setting =
        |name: &str| read(name).or_else(|| read(&name.to_uppercase())).unwrap_or_default();
    // The library would take `*` for names only.
    if setting("no_proxy").split(',').any(|entry| entry.trim() == "*") {
        return Matcher::builder().build();
    }
    let matcher = Matcher::builder().all(setting("all_proxy")).no(setting("no_proxy"));
    matcher.http(setting("http_proxy")).https(setting("https_proxy")).build()
});

/// Plain HTTP is trusted on loopback because it stays on the machine, so it never goes to a proxy.
fn proxy_for(url: &Uri) -> Option<Intercept> {
    let host = url.host()?.trim_matches(['[', ']']);
    let is_loopback = || {
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|it: IpAddr| it.to_canonical().is_loopback())
    };
    PROXIES.intercept(url).filter(|_| url.scheme() != Some(&Scheme::HTTP) || !is_loopback())
}

pub fn is_used_for(url: &Uri) -> bool {
    proxy_for(url).is_some()
}

/// For a request that the proxy reads. A tunnel has the credentials when it is opened.
pub(crate) fn credentials_for(url: &Uri) -> Option<HeaderValue> {
    proxy_for(url).filter(|proxy| forwards(proxy, url))?.basic_auth().cloned()
}

fn forwards(proxy: &Intercept, url: &Uri) -> bool {
    proxy.uri().scheme() == Some(&Scheme::HTTP) && url.scheme() == Some(&Scheme::HTTP)
}

#[derive(Clone)]
pub(crate) struct Dialer {
    pub direct: Connector,
    /// Without the filter, since the operator has named the proxy.
    pub to_proxy: Connector,
    pub addresses: Option<AddressFilter>,
    pub patience: Duration,
}

impl Dialer {
    async fn dial(mut self, url: Uri) -> Result<Stream, BoxError> {
        let Some(proxy) = proxy_for(&url) else {
            return Ok(Stream { io: self.direct.call(url).await?, is_forwarded: false });
        };
        // A name that only the proxy can look up is the proxy's to judge.
        let host = url.host().unwrap_or_default();
        if let Some(allows) = self.addresses.as_ref().filter(|_| host.parse::<IpAddr>().is_err())
            && let Ok(mut found) = lookup_host((host, 0)).await
            && !found.all(|it| allows(host, it.ip()))
        {
            return Err("its name leads to a loopback or reserved address".into());
        }
        let opening = timeout(self.patience, self.through(&proxy, &url)).await;
        let io = opening.unwrap_or_else(|_| Err("it did not answer in time".into())).map_err(
            |error| {
                format!(
                    "through the proxy {}: {}",
                    proxy.uri().host().unwrap_or_default(),
                    cause(&*error)
                )
            },
        )?;
        Ok(Stream { io, is_forwarded: forwards(&proxy, &url) })
    }

    async fn through(
        mut self,
        proxy: &Intercept,
        url: &Uri,
    ) -> Result<TokioIo<TcpStream>, BoxError> {
        let address = proxy.uri().clone();
        let port =
            url.port_u16().unwrap_or(if url.scheme() == Some(&Scheme::HTTP) { 80 } else { 443 });
        let mut target: Uri = format!("tcp://{}:{port}", url.host().unwrap_or_default()).parse()?;
        Ok(match proxy.uri().scheme_str().unwrap_or_default() {
            _ if forwards(proxy, url) => self.to_proxy.call(address).await?,
            "http" => {
                let mut tunnel = Tunnel::new(address, self.to_proxy);
                if let Some(credentials) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credentials.clone());
                }
                tunnel.call(target).await?
            }
            scheme @ ("socks5" | "socks5h") => {
                let (host, port) =
                    (address.host().unwrap_or_default(), address.port_u16().unwrap_or(1080));
                let mut socks =
                    SocksV5::new(format!("tcp://{host}:{port}").parse()?, self.to_proxy);
                // The library's own lookup would block.
                if scheme == "socks5" {
                    let found =
                        lookup_host(target.authority().map_or("", |it| it.as_str())).await?.next();
                    target =
                        format!("tcp://{}", found.ok_or("its name has no address")?).parse()?;
                }
                if let Some((user, password)) = proxy.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                socks.call(target).await?
            }
            other => {
                return Err(format!("{other}:// is not supported; use http:// or socks5://").into());
            }
        })
    }
}

impl Service<Uri> for Dialer {
    type Response = Stream;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Stream, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        Box::pin(self.clone().dial(url))
    }
}

pub(crate) struct Stream {
    io: TokioIo<TcpStream>,
    /// Whether a proxy reads the requests, which must then name their whole URL.
    is_forwarded: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        self.io.connected().proxy(self.is_forwarded)
    }
}

impl Read for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(context, buffer)
    }
}

impl Write for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
