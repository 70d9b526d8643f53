//! Builds HTTP responses: one JSON message, or a stream of events.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use http_body_util::{Either, Full, StreamBody};
use hyper::body::Frame;
use tokio::sync::mpsc;

use crate::front::batch::Answer;
use crate::protocol::{Json, Refusal, RpcError, sse};

/// Proxies close a connection that stays silent for 30 to 60 s.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

type Events = StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>;
pub(super) type Reply = http::Response<Either<Full<Bytes>, Events>>;

pub(super) const METHODS: HeaderValue = HeaderValue::from_static("GET, POST, DELETE");

/// A request that is refused before any server hears of it.
pub(super) struct Rejection {
    status: StatusCode,
    refusal: Box<Refusal>,
}

impl Rejection {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::of(status, None, RpcError::invalid_request(message))
    }

    pub fn of(status: StatusCode, id: Option<Json>, error: RpcError) -> Self {
        Self { status, refusal: Box::new(Refusal { id, error }) }
    }

    pub fn into_reply(self) -> Reply {
        let mut reply = json(self.status, self.refusal.encode());
        match self.status {
            StatusCode::UNAUTHORIZED => {
                reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::METHOD_NOT_ALLOWED => reply.headers_mut().insert(ALLOW, METHODS),
            _ => None,
        };
        reply
    }
}

pub(super) fn plain(status: StatusCode, body: impl Into<Bytes>) -> Reply {
    let mut reply = Reply::new(Either::Left(Full::new(body.into())));
    *reply.status_mut() = status;
    reply
}

pub(super) fn json(status: StatusCode, message: Bytes) -> Reply {
    let mut reply = plain(status, message);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}

pub(super) fn events(messages: impl Stream<Item = Bytes> + Send + 'static) -> Reply {
    let chunks = stream::unfold(Box::pin(messages), |mut messages| async move {
        let chunk = match tokio::time::timeout(KEEP_ALIVE, messages.next()).await {
            Ok(message) => sse::encode(&message?),
            Err(_) => sse::KEEP_ALIVE,
        };
        Some((chunk, messages))
    });
    let mut reply = Reply::new(Either::Right(StreamBody::new(
        chunks.map(|chunk| Ok(Frame::data(chunk))).boxed(),
    )));
    let headers = reply.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(sse::MEDIA_TYPE));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    reply
}

/// An answer that is finished even if the client hangs up: in a session that is not a cancellation.
struct Unstoppable(Option<Answer>);

impl Drop for Unstoppable {
    fn drop(&mut self) {
        if let (Some(answer), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(answer);
        }
    }
}

/// Replies with JSON if the answer comes first and soon, otherwise with a stream that the answer ends.
pub(super) async fn answer(answer: Answer, ahead: Option<mpsc::Receiver<Bytes>>) -> Reply {
    let mut running = Unstoppable(Some(answer));
    let answer = running.0.as_mut().expect("it was just put there");
    let Some(mut ahead) = ahead else {
        let last = answer.await;
        running.0 = None;
        return last
            .map_or_else(|| plain(StatusCode::ACCEPTED, ""), |last| json(StatusCode::OK, last));
    };
    let first = tokio::select! {
        biased;
        last = answer => {
            running.0 = None;
            let earlier: Vec<Bytes> = std::iter::from_fn(|| ahead.try_recv().ok()).collect();
            return match last {
                Some(last) if earlier.is_empty() => json(StatusCode::OK, last),
                last => events(stream::iter(earlier.into_iter().chain(last))),
            };
        }
        first = tokio::time::timeout(KEEP_ALIVE, ahead.recv()) => first.ok().flatten(),
    };
    let rest = tokio::spawn(running.0.take().expect("it has not finished"));
    let last = stream::once(rest).filter_map(|last| std::future::ready(last.ok().flatten()));
    events(
        stream::iter(first)
            .chain(stream::poll_fn(move |context| ahead.poll_recv(context)))
            .chain(last),
    )
}
