//! The loopback address to which the browser comes back (RFC 8252).

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};

const PATH: &str = "/callback";

/// A browser opens a few connections ahead of need, and leaves them silent.
const MAX_CONNECTIONS: usize = 32;
const CONNECTION_TIME: Duration = Duration::from_secs(10);

pub(super) type Parameters = HashMap<String, String>;

pub(super) struct Redirect {
    listener: TcpListener,
    pub uri: String,
}

impl Redirect {
    pub async fn listen(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { uri: format!("http://{}{PATH}", listener.local_addr()?), listener })
    }

    /// Waits for the request that carries `state`. No other can end the wait.
    pub async fn receive(&self, state: &str) -> io::Result<Parameters> {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if visits.len() < MAX_CONNECTIONS => {
                    visits.push(visit(accepted?.0, state));
                }
                Some(found) = visits.next() => if let Some(parameters) = found {
                    return Ok(parameters);
                },
            }
        }
    }
}

async fn visit(stream: TcpStream, state: &str) -> Option<Parameters> {
    let found = Mutex::new(None);
    let answer = service_fn(|request: Request<Incoming>| {
        let query = request.uri().query().unwrap_or_default().as_bytes();
        let parameters: Parameters = url::form_urlencoded::parse(query).into_owned().collect();
        let is_ours =
            request.uri().path() == PATH && parameters.get("state").is_some_and(|it| it == state);
        let (status, text) = if is_ours {
            *found.lock() = Some(parameters);
            (StatusCode::OK, "You can close this page. The terminal shows how the login went.\n")
        } else {
            (StatusCode::BAD_REQUEST, "This is not the login that Wicket is waiting for.\n")
        };
        let mut response = Response::new(text.to_owned());
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let serving =
        http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), answer);
    let _ = tokio::time::timeout(CONNECTION_TIME, serving).await;
    found.into_inner()
}
