//! Builds HTTP responses: one JSON message, or a stream of events.

use std::cell::Cell;
use std::convert::Infallible;
use std::future::ready;
use std::panic::resume_unwind;
use std::sync::Arc;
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
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use wicket_base::shares::Account;
use wicket_protocol::{Json, Refusal, RpcError, code, sse};

use crate::capacity::{self, Cap, RETRY_AFTER_SECONDS};
use crate::methods::EncodedReply;
use crate::methods::ReplyFuture;
use crate::runtime::refusals::Refused;
use crate::session::Session;

/// Proxies close a connection that stays silent for 30 to 60 s.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// A request that takes longer gets a stream, so that its client has an id to resume from.
const PRIME_AFTER: Duration = Duration::from_millis(100);

type Events = StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>;
pub(super) type Reply = http::Response<Either<Full<Bytes>, Events>>;

pub(super) const METHODS: HeaderValue = HeaderValue::from_static("GET, POST, DELETE");

pub(super) const NOTHING_HERE: &str = "There is nothing here; use /mcp or /servers/NAME/mcp";

/// A request that is refused before any server hears of it.
pub(super) struct Rejection {
    pub status: StatusCode,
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

    /// For the audit log. Clients try methods and paths to find out what is there, which is no news.
    pub fn to_refused(&self) -> Option<Refused<'_>> {
        let is_probe = self.status == StatusCode::METHOD_NOT_ALLOWED
            || self.refusal.error.message == NOTHING_HERE;
        let kind = if self.challenge.is_some() { "token" } else { "request" };
        let status = Some(self.status).filter(|status| !status.is_success());
        (!is_probe).then_some(Refused { kind, status, error: &self.refusal.error })
    }

    /// The message of a 503 that no cap has caused.
    pub fn unavailability(&self) -> Option<&str> {
        let error = &self.refusal.error;
        (self.status == StatusCode::SERVICE_UNAVAILABLE && Cap::behind(error).is_none())
            .then_some(&*error.message)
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

/// `first` is an event that is encoded already.
pub(super) fn events_after(
    account: Account,
    first: Option<Bytes>,
    messages: impl Stream<Item = Bytes> + Send + 'static,
) -> Reply {
    let events = messages.map(move |message| capacity::counted(account, sse::encode(&message)));
    encoded(stream::iter(first).chain(events))
}

pub(super) fn encoded(events: impl Stream<Item = Bytes> + Send + 'static) -> Reply {
    let chunks = stream::unfold(Box::pin(events), |mut events| async move {
        let next = tokio::time::timeout(KEEP_ALIVE, events.next()).await;
        Some((Ok(Frame::data(next.unwrap_or(Some(sse::KEEP_ALIVE))?)), events))
    });
    let mut reply = Reply::new(Either::Right(StreamBody::new(chunks.boxed())));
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
pub(super) enum Hangup<'a> {
    /// In a session only a notification cancels, and the client may come back for the answer.
    Resume {
        session: &'a Arc<Session>,
        id: Option<&'a Json>,
        left: CancellationToken,
    },
    Cancel,
}

impl Hangup<'_> {
    /// When a request that has sent nothing gets a stream.
    fn stream_at(&self) -> Instant {
        thread_local!(static EARLIEST: Cell<Option<Instant>> = const { Cell::new(None) });
        let now = Instant::now();
        if !matches!(self, Self::Resume { session, .. } if session.takes_priming()) {
            return now + KEEP_ALIVE;
        }
        // Setting the loop's earliest timer costs a system call. One that stays set spares most requests that.
        if EARLIEST.get().is_none_or(|earliest| earliest <= now) {
            EARLIEST.set(Some(now + PRIME_AFTER));
            tokio::spawn(sleep_until(now + PRIME_AFTER));
        }
        now + PRIME_AFTER
    }

    fn stream(
        self,
        account: Account,
        ahead: impl Stream<Item = Bytes> + Send + 'static,
        answer: impl Future<Output = Option<EncodedReply>> + Send + 'static,
    ) -> Reply {
        let answer = answer.map(|answer| Some(answer?.message));
        match self {
            Self::Resume { session, id, left } => {
                encoded(session.request_events(id, left, ahead, answer))
            }
            Self::Cancel => {
                events_after(account, None, ahead.chain(stream::once(answer).filter_map(ready)))
            }
        }
    }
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
    hangup: Hangup<'_>,
) -> Reply {
    // In a task of its own, each step of the call is spared a way through the connection's code, and
    // it can time out and settle however slowly the client reads.
    let task = tokio::spawn(answer);
    let mut answer = match hangup {
        Hangup::Resume { .. } => task.left_future(),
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
                last => hangup.stream(account, stream::iter(earlier), ready(last)),
            };
        }
        first = timeout_at(hangup.stream_at(), ahead.next()) => first.ok().flatten(),
    };
    hangup.stream(account, stream::iter(first).chain(ahead), answer)
}
