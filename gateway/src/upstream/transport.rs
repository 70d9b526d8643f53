//! The transports behind one interface.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::ready;
use futures_util::stream::{self, BoxStream};
use http::HeaderMap;
use tokio_util::sync::CancellationToken;
use wicket_base::shares::Account;
use wicket_protocol::Message;

use super::http::{LegacySse, Streamable};
use super::listeners::Listeners;
use super::multiplexer::{Multiplexer, PendingRequest};
use super::stdio::Pipe;
use super::{Failure, Upstreams};

/// How long a message that nobody waits for may take to be accepted.
const POST_TIMEOUT: Duration = Duration::from_secs(30);

/// Enough for a server that is well. One that is stuck must not keep its connection long.
const HOLD_FOR: Duration = Duration::from_secs(2);

/// Each is an HTTP request of its own.
const MAX_POSTS_WAITING: usize = 64;

/// What a server sends about one request, ending with its response.
pub(super) type Replies = BoxStream<'static, Result<Message, Failure>>;

/// Which sending of a request this is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    /// It starts nothing, so it is sent again whenever that may help.
    Harmless,
    First,
    /// The first was refused.
    Second,
}

/// What a transport needs from its connection.
pub(super) struct TransportState {
    pub upstreams: Arc<Upstreams>,
    pub listeners: Arc<Listeners>,
    /// Cancelled by either side when the connection is over.
    pub closed: CancellationToken,
    /// Set while the server is asked something that it may not survive.
    pub probing: AtomicBool,
    /// Set if its process was stopped to make room for another.
    pub was_evicted: AtomicBool,
    pub posts_waiting: AtomicUsize,
}

impl TransportState {
    pub fn server(&self) -> &str {
        &self.listeners.source.server
    }

    pub fn account(&self) -> Account {
        self.listeners.source.account
    }
}

/// A handle for sending. Holding one does not keep the connection open.
#[derive(Clone)]
pub(super) enum Transport {
    Stdio(Arc<Pipe>),
    Http(Arc<Streamable>),
    Sse(Arc<LegacySse>),
}

impl Transport {
    pub fn context(&self) -> &TransportState {
        match self {
            Self::Stdio(pipe) => &pipe.multiplexer.context,
            Self::Http(streamable) => &streamable.context,
            Self::Sse(sse) => &sse.multiplexer.context,
        }
    }

    pub fn multiplexer(&self) -> Option<&Multiplexer> {
        match self {
            Self::Stdio(pipe) => Some(&pipe.multiplexer),
            Self::Http(_) => None,
            Self::Sse(sse) => Some(&sse.multiplexer),
        }
    }

    /// Whether requests carry a session or a token, which the server may have dropped without a word.
    pub async fn may_be_stale(&self) -> Result<bool, Failure> {
        Ok(match self {
            Self::Stdio(_) => false,
            Self::Http(streamable) => {
                streamable.has_session() || streamable.endpoint.ready().await?
            }
            Self::Sse(_) => true,
        })
    }

    pub async fn request(
        &self,
        message: Bytes,
        headers: HeaderMap,
        pending: PendingRequest,
    ) -> Result<Replies, Failure> {
        match self {
            Self::Stdio(pipe) => {
                let replies = pipe.multiplexer.expect(pending)?;
                pipe.write(message).await?;
                Ok(replies)
            }
            Self::Http(streamable) => {
                streamable.endpoint.ready().await?;
                Ok(streamable.request(
                    message,
                    headers,
                    pending.id,
                    pending.attempt,
                    pending.account,
                ))
            }
            Self::Sse(sse) => {
                sse.endpoint.ready().await?;
                // The post is part of the replies, so that a request it may have delivered counts as sent.
                let attempt = pending.attempt;
                let (replies, sse) = (sse.multiplexer.expect(pending)?, sse.clone());
                let posting = stream::once(async move { sse.post(message, attempt).await });
                Ok(stream::select(
                    posting.filter_map(|posted| ready(posted.err().map(Err))),
                    replies,
                )
                .boxed())
            }
        }
    }

    /// Sends a notification or a response.
    pub async fn post(&self, message: Bytes) -> Result<(), Failure> {
        self.multiplexer().inspect(|it| it.note_post());
        let accepted = async {
            match self {
                Self::Stdio(pipe) => pipe.write(message).await,
                Self::Http(streamable) => streamable.post(message).await,
                Self::Sse(sse) => sse.post(message, Attempt::Harmless).await,
            }
        };
        tokio::time::timeout(POST_TIMEOUT, accepted)
            .await
            .unwrap_or(Err(Failure::TimedOut(POST_TIMEOUT)))
    }

    /// Like [`Self::post_later`], for a message that is dropped if the server is far behind.
    pub fn offer(&self, message: Bytes) {
        let context = self.context();
        self.multiplexer().inspect(|it| it.note_post());
        let was_taken = match self {
            Self::Stdio(pipe) => pipe.offer(message),
            _ if context.posts_waiting.load(Relaxed) >= MAX_POSTS_WAITING => false,
            _ => {
                self.post_later(message);
                true
            }
        };
        if !was_taken {
            tracing::debug!(server = %context.server(), "dropped a notification that the server had no room for");
        }
    }

    /// Like [`Self::post`], for callers that cannot wait.
    pub fn post_later(&self, message: Bytes) {
        self.post_holding(message, ());
    }

    /// Like [`Self::post_later`], and keeps `held` until the message has left, or for `HOLD_FOR`.
    pub fn post_holding(&self, message: Bytes, held: impl Send + 'static) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let transport = self.clone();
        self.context().posts_waiting.fetch_add(1, Relaxed);
        runtime.spawn(async move {
            let context = transport.context();
            let mut posting = pin!(context.closed.run_until_cancelled(transport.post(message)));
            let soon = tokio::time::timeout(HOLD_FOR, &mut posting).await;
            drop(held);
            let posted = match soon {
                Ok(posted) => posted,
                Err(_) => posting.await,
            };
            if let Some(Err(failure)) = posted {
                tracing::debug!(server = %context.server(), "a message was not delivered: the server {failure}");
            }
            context.posts_waiting.fetch_sub(1, Relaxed);
        });
    }
}
