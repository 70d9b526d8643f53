//! Builds HTTP responses: one JSON message, or a stream of events.

use std::convert::Infallible;
use std::future::ready;
use std::panic::resume_unwind;
use std::task::Poll;
use std::time::Duration;
use tokio::task::unconstrained;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::Frame;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use wicket_base::shares::Account;
use wicket_protocol::{Json, Refusal, RpcError, code, sse};

use crate::capacity::{self, Cap, RETRY_AFTER_SECONDS};
use crate::methods::EncodedReply;
use crate::methods::ReplyFuture;

/// Proxies close a connection that stays silent for 30 to 60 s.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

type Events = StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>;
pub(super) type Reply = http::Response<Either<Full<Bytes>, Events>>;

pub(super) const METHODS: HeaderValue = HeaderValue::from_static("GET, POST, DELETE");

/// A request that is refused before any server hears of it.
pub(super) struct Rejection {
    status: StatusCode,
    refusal: Box<Refusal>,
    challenge: Option<HeaderValue>,
}

impl Rejection {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::of(status, None, RpcError::invalid_request(message))
    }

    /// An error that reports a cap has a status of its own.
    pub fn of(status: StatusCode, id: Option<Json>, error: RpcError) -> Self {
        let status = match Cap::behind(&error) {
            Some(Cap::SessionsPerGrant) => StatusCode::TOO_MANY_REQUESTS,
            Some(_) => StatusCode::SERVICE_UNAVAILABLE,
            None => status,
        };
        Self { status, refusal: Box::new(Refusal { id, error }), challenge: None }
    }

    pub fn with_challenge(self, challenge: HeaderValue) -> Self {
        Self { challenge: Some(challenge), ..self }
    }

    pub fn into_reply(self) -> Reply {
        let mut reply = json(self.status, self.refusal.encode());
        if let Some(challenge) = self.challenge {
            reply.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        if matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            reply.headers_mut().insert(RETRY_AFTER, RETRY_AFTER_SECONDS.into());
        }
        if self.status == StatusCode::METHOD_NOT_ALLOWED {
            reply.headers_mut().insert(ALLOW, METHODS);
        }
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

pub(super) fn events(
    account: Account,
    messages: impl Stream<Item = Bytes> + Send + 'static,
) -> Reply {
    events_after(account, None, messages)
}

/// `first` is an event that is encoded already.
pub(super) fn events_after(
    account: Account,
    first: Option<Bytes>,
    messages: impl Stream<Item = Bytes> + Send + 'static,
) -> Reply {
    let chunks = stream::unfold(Box::pin(messages), move |mut messages| async move {
        let chunk = match tokio::time::timeout(KEEP_ALIVE, messages.next()).await {
            Ok(message) => capacity::counted(account, sse::encode(&message?)),
            Err(_) => sse::KEEP_ALIVE,
        };
        Some((chunk, messages))
    });
    let mut reply = Reply::new(Either::Right(StreamBody::new(
        stream::iter(first).chain(chunks).map(|chunk| Ok(Frame::data(chunk))).boxed(),
    )));
    let headers = reply.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(sse::MEDIA_TYPE));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    reply
}

/// Makes a whole answer a stream of one event, for a client that takes nothing else.
pub(super) async fn as_events(mut reply: Reply) -> Reply {
    if reply.status() == StatusCode::OK
        && let Either::Left(whole) = reply.body_mut()
    {
        let Ok(message) = BodyExt::collect(&mut *whole).await;
        *whole = Full::new(sse::encode(&message.to_bytes()));
        reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(sse::MEDIA_TYPE));
    }
    reply
}

/// Cuts a stream off at `end`. A whole message is left as it is.
pub(super) fn until(reply: Reply, end: impl Future<Output = ()> + Send + 'static) -> Reply {
    reply.map(|body| match body {
        Either::Right(events) => Either::Right(StreamBody::new(events.take_until(end).boxed())),
        whole => whole,
    })
}

/// What it means when the client goes before its answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hangup {
    /// As in a session, where only a notification cancels.
    Ignore,
    Cancel,
}

/// The statuses that stateless HTTP gives to some errors. Answers in a session name no error here.
pub(super) fn status_for(error_code: Option<i64>) -> StatusCode {
    match error_code {
        Some(code::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}

fn whole(answered: EncodedReply) -> Reply {
    json(status_for(answered.error_code), answered.message)
}

/// The far end of a request's outlet. It is held even where nothing can be sent, to show that the client waits.
pub(super) struct OutletReceiver {
    /// Gives the channel once there is a message to send ahead of the answer.
    pub opened: oneshot::Receiver<mpsc::Receiver<Bytes>>,
    pub is_stream: bool,
}

/// Replies with JSON if the answer comes first and soon, otherwise with a stream that the answer ends.
pub(super) async fn answer(
    account: Account,
    answer: ReplyFuture,
    OutletReceiver { opened, is_stream }: OutletReceiver,
    hangup: Hangup,
) -> Reply {
    // In a task of its own, each step of the call is spared a way through the connection's code, and
    // it can time out and settle however slowly the client reads.
    let task = tokio::spawn(answer);
    let mut answer = match hangup {
        Hangup::Ignore => task.left_future(),
        Hangup::Cancel => AbortOnDropHandle::new(task).right_future(),
    }
    .map(|joined| {
        joined.unwrap_or_else(|error| error.try_into_panic().map_or(None, |it| resume_unwind(it)))
    });
    if !is_stream {
        return answer.await.map_or_else(|| plain(StatusCode::ACCEPTED, ""), whole);
    }
    let mut ahead = opened.into_stream().flat_map(|opened| {
        let mut messages = opened.ok();
        stream::poll_fn(move |it| {
            messages.as_mut().map_or(Poll::Ready(None), |all| all.poll_recv(it))
        })
    });
    let first = tokio::select! {
        biased;
        last = &mut answer => {
            // Unconstrained, or a task that has used up its turn would find nothing.
            let next = || unconstrained(ahead.next()).now_or_never().flatten();
            let earlier: Vec<Bytes> = std::iter::from_fn(next).collect();
            return match last {
                Some(last) if earlier.is_empty() => whole(last),
                last => events(account, stream::iter(earlier.into_iter().chain(last.map(|last| last.message)))),
            };
        }
        first = tokio::time::timeout(KEEP_ALIVE, ahead.next()) => first.ok().flatten(),
    };
    let last = stream::once(answer).filter_map(|last| ready(last.map(|last| last.message)));
    events(account, stream::iter(first).chain(ahead).chain(last))
}
