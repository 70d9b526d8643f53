//! Accepts connections.

use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

/// Connections that the kernel holds until they are accepted.
const BACKLOG: u32 = 4096;

/// Also ends a connection that is idle between requests, so it outlasts the pools of common clients.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);

/// A TLS handshake is two round trips at most.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// Requests at once on one HTTP/2 connection. A proxy may put many sessions' event streams on one.
const MAX_STREAMS: u32 = 1024;

/// Accepting fails when descriptors run out, which trying again at once would not cure.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

type BoxError = Box<dyn Error + Send + Sync>;

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    connections: Arc<Connections>,
}

impl Listener {
    pub fn bind(address: SocketAddr, tls: Option<TlsAcceptor>) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok(Self {
            address: socket.local_addr()?,
            socket: socket.listen(BACKLOG)?,
            connections: Arc::new(Connections::new(tls)),
        })
    }

    pub fn scheme(&self) -> &'static str {
        self.connections.scheme()
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Gives each connection to the next of `workers`.
    pub async fn serve<F, B>(
        &self,
        workers: &[Handle],
        handle: impl Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
    ) -> Infallible
    where
        F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        let mut turn = 0;
        loop {
            let stream = match self.socket.accept().await.and_then(|(stream, _)| stream.into_std())
            {
                Ok(stream) => stream,
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let _ = stream.set_nodelay(true);
            let (connections, handle) = (self.connections.clone(), handle.clone());
            turn = (turn + 1) % workers.len();
            workers[turn].spawn(async move {
                let serving =
                    async { connections.serve(TcpStream::from_std(stream)?, handle).await };
                if let Err(error) = serving.await {
                    tracing::debug!("a connection ended: {error}");
                }
            });
        }
    }
}

/// How each accepted connection is served.
struct Connections {
    http: auto::Builder<TokioExecutor>,
    tls: Option<TlsAcceptor>,
    handshake_timeout: Duration,
    first_request_timeout: Duration,
}

impl Connections {
    fn new(tls: Option<TlsAcceptor>) -> Self {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        // HTTP/2 has no header timeout. An unanswered ping ends a connection whose peer is gone.
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(HEADER_TIMEOUT)
            .max_concurrent_streams(MAX_STREAMS);
        Self {
            http,
            tls,
            handshake_timeout: HANDSHAKE_TIMEOUT,
            first_request_timeout: HEADER_TIMEOUT,
        }
    }

    fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    async fn serve<F, B>(
        &self,
        stream: TcpStream,
        handle: impl Fn(Request<Incoming>) -> F,
    ) -> Result<(), BoxError>
    where
        F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        let Some(tls) = &self.tls else { return self.serve_http(stream, handle).await };
        // Boxed, so that a plain connection's task is not as large as the state of TLS.
        let handshake = timeout(self.handshake_timeout, Box::pin(tls.accept(stream)));
        let stream = Box::new(handshake.await.map_err(|_| "the TLS handshake timed out")??);
        self.serve_http(stream, handle).await
    }

    /// hyper's header timeout does not cover HTTP/2, so the first request has a deadline of its own.
    async fn serve_http<F, B>(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        handle: impl Fn(Request<Incoming>) -> F,
    ) -> Result<(), BoxError>
    where
        F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        let asked = AtomicBool::new(false);
        let service = service_fn(|request| {
            asked.store(true, Ordering::Relaxed);
            handle(request)
        });
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        match timeout(self.first_request_timeout, &mut connection).await {
            Ok(outcome) => outcome,
            Err(_) if asked.load(Ordering::Relaxed) => connection.await,
            Err(_) => Err("it sent no request in time".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::config::load_ca;
    use crate::tls::{self, tests::issue};

    const SHORT: Duration = Duration::from_millis(200);

    async fn connected() -> (TcpStream, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (client, listener.accept().await.unwrap().0)
    }

    async fn answer_slowly(_: Request<Incoming>) -> Result<Response<String>, Infallible> {
        tokio::time::sleep(SHORT * 2).await;
        Ok(Response::new("done".to_owned()))
    }

    #[tokio::test]
    async fn a_connection_with_no_request_is_ended() {
        let folder = tempfile::tempdir().unwrap();
        let (cert, key) = issue(folder.path(), "front");
        for (tls, sent, words) in [
            (None, "", "no request"),
            (None, "PRI * HT", "no request"),
            (None, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "no request"),
            (Some(tls::acceptor(cert, key).unwrap()), "", "handshake timed out"),
        ] {
            let connections = Connections {
                handshake_timeout: SHORT,
                first_request_timeout: SHORT,
                ..Connections::new(tls)
            };
            let (mut client, server) = connected().await;
            client.write_all(sent.as_bytes()).await.unwrap();
            let error = connections.serve(server, answer_slowly).await.unwrap_err();
            assert!(error.to_string().contains(words), "{sent:?}: {error}");
        }
    }

    #[tokio::test]
    async fn an_answer_may_outlast_the_deadline_for_the_first_request() {
        let connections = Connections { first_request_timeout: SHORT, ..Connections::new(None) };
        let (mut client, server) = connected().await;
        client.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
        connections.serve(server, answer_slowly).await.unwrap();
        let mut answer = String::new();
        client.read_to_string(&mut answer).await.unwrap();
        assert!(answer.ends_with("done"), "{answer}");
    }

    #[tokio::test]
    async fn tls_offers_both_versions_of_http() {
        let folder = tempfile::tempdir().unwrap();
        let (cert, key) = issue(folder.path(), "front");
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(load_ca(&cert).unwrap());
        let connections = Connections::new(Some(tls::acceptor(cert, key).unwrap()));
        for protocol in ["h2", "http/1.1"].map(str::as_bytes) {
            let mut config =
                tls::client().with_root_certificates(roots.clone()).with_no_client_auth();
            config.alpn_protocols = vec![protocol.to_vec()];
            let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
            let (client, server) = connected().await;
            tokio::select! {
                ended = connections.serve(server, answer_slowly) => panic!("{ended:?}"),
                client = connector.connect("127.0.0.1".try_into().unwrap(), client) => {
                    assert_eq!(client.unwrap().get_ref().1.alpn_protocol(), Some(protocol));
                }
            }
        }
    }
}
