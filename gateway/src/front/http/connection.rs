//! Serves one connection, and ends it when it is slow, idle or being drained.

use std::convert::Infallible;
use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use http::header::CONNECTION;
use http::{HeaderValue, Request, Response, Version};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use wicket_base::drain;

use super::activity::{Activity, Phase, Sending, Watched};
use crate::config::Limits;

/// Between requests. It outlasts the pools of common clients and proxies.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// A request may be on its way on a connection that looks idle, and a proxy will not repeat a POST.
/// So one that is closing is kept this long, and any request on it is told to close it.
const IDLE_GRACE: Duration = Duration::from_secs(1);

/// How often a connection that is closing is looked at.
const CLOSING_TICK: Duration = Duration::from_millis(50);

/// The kernel reports room to write only once much of its buffer is free, so a slow reader looks
/// stalled for longer than a slow sender does.
const SEND_TIMEOUTS_PER_BODY_TIMEOUT: u32 = 6;

/// Requests at once on one HTTP/2 connection. A proxy may put many sessions' event streams on one.
const MAX_STREAMS: u32 = 1024;

/// What an HTTP/1 connection reads ahead, and so the most that a request's headers may take.
const MAX_READ_BUFFER: usize = 64 << 10;

pub(super) type BoxError = Box<dyn Error + Send + Sync>;

/// What one connection is held to.
pub(super) struct Timeouts {
    header_timeout: Duration,
    send_timeout: Duration,
    /// From then on it closes as soon as that drops no request.
    closing: CancellationToken,
}

impl Timeouts {
    pub fn new(limits: &Limits, closing: CancellationToken) -> Self {
        let send_timeout = limits.body_timeout * SEND_TIMEOUTS_PER_BODY_TIMEOUT;
        Self { header_timeout: limits.header_timeout, send_timeout, closing }
    }

    /// Waits until the connection should close, and fails if it must not be waited for.
    async fn watch(&self, activity: &Activity, is_closing: bool) -> Result<(), &'static str> {
        let usual_tick = self.header_timeout.min(self.send_timeout).min(IDLE_TIMEOUT) / 4;
        let tick = if is_closing { CLOSING_TICK } else { usual_tick };
        let (mut phase, mut since) = (activity.phase(), Instant::now());
        loop {
            sleep(tick).await;
            let now = activity.phase();
            if now != phase {
                (phase, since) = (now, Instant::now());
            }
            let lasted = since.elapsed();
            match phase {
                Phase::Blocked { .. } if lasted >= self.send_timeout => {
                    return Err("its client stopped reading");
                }
                Phase::Headers { .. } if lasted >= self.header_timeout => {
                    activity.note_too_slow();
                    return Err("it sent no request in time");
                }
                Phase::Silent if lasted >= self.header_timeout => {
                    return Err("it sent no request in time");
                }
                Phase::Idle { .. } if lasted >= IDLE_TIMEOUT => return Ok(()),
                Phase::Silent | Phase::Idle { .. }
                    if is_closing && (lasted >= IDLE_GRACE || drain::CUT_OFF.is_cancelled()) =>
                {
                    return Ok(());
                }
                _ => {}
            }
        }
    }
}

/// How each accepted connection is served.
pub(super) struct Connections {
    http: auto::Builder<TokioExecutor>,
    tls: Option<TlsAcceptor>,
}

impl Connections {
    pub fn new(tls: Option<TlsAcceptor>) -> Self {
        let mut http = auto::Builder::new(TokioExecutor::new());
        // hyper's own timeout cannot tell slow headers from a pause between requests.
        http.http1().header_read_timeout(None).max_buf_size(MAX_READ_BUFFER);
        // An unanswered ping ends a connection whose peer is gone.
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(IDLE_TIMEOUT)
            .max_concurrent_streams(MAX_STREAMS);
        Self { http, tls }
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    pub async fn serve<F, B>(
        &self,
        stream: TcpStream,
        timeouts: Timeouts,
        handle: impl Fn(Request<Incoming>) -> F,
    ) -> Result<(), BoxError>
    where
        F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
    {
        let Some(tls) = &self.tls else { return self.serve_http(stream, timeouts, handle).await };
        // Boxed, so that a plain connection's task is not as large as the state of TLS.
        let handshake = timeout(timeouts.header_timeout, Box::pin(tls.accept(stream)));
        let stream = Box::new(handshake.await.map_err(|_| "the TLS handshake timed out")??);
        self.serve_http(stream, timeouts, handle).await
    }

    async fn serve_http<F, B>(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        timeouts: Timeouts,
        handle: impl Fn(Request<Incoming>) -> F,
    ) -> Result<(), BoxError>
    where
        F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
    {
        let activity = Arc::<Activity>::default();
        if timeouts.closing.is_cancelled() {
            activity.note_closing();
        }
        let service = service_fn(|request: Request<Incoming>| {
            let version = request.version();
            let open = activity.begin(version);
            handle(request).map_ok(move |mut response| {
                if open.is_last() && version != Version::HTTP_2 {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response.map(|body| Sending { body, _request: open })
            })
        });
        let stream = TokioIo::new(Watched { stream, activity: activity.clone() });
        let mut connection = pin!(self.http.serve_connection(stream, service));
        tokio::select! {
            biased;
            outcome = &mut connection => return outcome,
            () = timeouts.closing.cancelled() => activity.note_closing(),
            verdict = timeouts.watch(&activity, false) => {
                verdict?;
                activity.note_closing();
                connection.as_mut().graceful_shutdown();
            }
        }
        // HTTP/2 has a way to say which requests were not taken, so it needs no grace.
        if activity.is_multiplexed() {
            connection.as_mut().graceful_shutdown();
        }
        tokio::select! {
            biased;
            outcome = &mut connection => return outcome,
            verdict = timeouts.watch(&activity, true) => verdict?,
        }
        if !activity.is_multiplexed() {
            return Ok(());
        }
        // A response may still wait for the client's flow control.
        connection.as_mut().graceful_shutdown();
        timeout(timeouts.send_timeout, connection)
            .await
            .map_err(|_| "its client stopped reading")?
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;
    use crate::config::load_ca;
    use crate::front::http::tls::tests::issue;
    use crate::front::http::tls::{self};

    const SHORT: Duration = Duration::from_millis(200);

    fn timeouts(header_timeout: Duration) -> Timeouts {
        Timeouts::new(&Limits { header_timeout, ..Limits::default() }, CancellationToken::new())
    }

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
            let connections = Connections::new(tls);
            let (mut client, server) = connected().await;
            client.write_all(sent.as_bytes()).await.unwrap();
            let error =
                connections.serve(server, timeouts(SHORT), answer_slowly).await.unwrap_err();
            assert!(error.to_string().contains(words), "{sent:?}: {error}");
        }
    }

    #[tokio::test]
    async fn an_answer_may_outlast_the_deadline_for_the_first_request() {
        let connections = Connections::new(None);
        let (mut client, server) = connected().await;
        client.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
        connections.serve(server, timeouts(SHORT), answer_slowly).await.unwrap();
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
            let mut config = wicket_base::tls::client(roots.clone());
            config.alpn_protocols = vec![protocol.to_vec()];
            let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
            let (client, server) = connected().await;
            tokio::select! {
                ended = connections.serve(server, timeouts(IDLE_TIMEOUT), answer_slowly) => panic!("{ended:?}"),
                client = connector.connect("127.0.0.1".try_into().unwrap(), client) => {
                    assert_eq!(client.unwrap().get_ref().1.alpn_protocol(), Some(protocol));
                }
            }
        }
    }
}
