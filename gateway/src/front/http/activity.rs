//! Notes what happens on a connection, so that a request needs no timer of its own.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use http::Version;
use hyper::body::{Body, Frame, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

const TOO_SLOW: &[u8] = b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\n\
    content-length: 28\r\n\r\nThe headers came too slowly\n";

/// Up to this size, copying a response together costs less than a gathering write.
const MAX_JOINED_BYTES: usize = 4 << 10;

#[derive(Default)]
pub(super) struct Activity {
    begun: AtomicUsize,
    ended: AtomicUsize,
    writes: AtomicUsize,
    /// Whether bytes have come since the latest request ended.
    has_heard: AtomicBool,
    is_blocked: AtomicBool,
    is_multiplexed: AtomicBool,
    is_closing: AtomicBool,
    was_too_slow: AtomicBool,
}

/// What a connection is doing. It stays equal for as long as nothing moves.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// Nothing has come yet.
    Silent,
    Headers {
        after: usize,
    },
    Serving,
    /// The client has stopped reading.
    Blocked {
        after: usize,
    },
    Idle {
        after: usize,
    },
}

impl Activity {
    /// The request lasts until the guard is dropped.
    pub fn begin(self: &Arc<Self>, version: Version) -> Open {
        self.begun.fetch_add(1, Relaxed);
        self.is_multiplexed.store(version == Version::HTTP_2, Relaxed);
        Open(self.clone())
    }

    pub fn is_multiplexed(&self) -> bool {
        self.is_multiplexed.load(Relaxed)
    }

    pub fn phase(&self) -> Phase {
        let after = self.ended.load(Relaxed);
        if self.is_blocked.load(Relaxed) {
            Phase::Blocked { after: self.writes.load(Relaxed) }
        } else if self.begun.load(Relaxed) != after {
            Phase::Serving
        } else if self.has_heard.load(Relaxed) && !self.is_multiplexed() {
            Phase::Headers { after }
        } else if after == 0 {
            Phase::Silent
        } else {
            Phase::Idle { after }
        }
    }

    pub fn note_closing(&self) {
        self.is_closing.store(true, Relaxed);
    }

    /// Has the client told so when the connection is dropped.
    pub fn note_too_slow(&self) {
        self.was_too_slow.store(true, Relaxed);
    }

    fn note_write<T>(&self, outcome: Poll<T>) -> Poll<T> {
        self.is_blocked.store(outcome.is_pending(), Relaxed);
        if outcome.is_ready() {
            self.writes.fetch_add(1, Relaxed);
        }
        outcome
    }
}

pub(super) struct Open(Arc<Activity>);

impl Open {
    /// Whether the connection should take no request after this one.
    pub fn is_last(&self) -> bool {
        self.0.is_closing.load(Relaxed)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.0.has_heard.store(false, Relaxed);
        self.0.ended.fetch_add(1, Relaxed);
    }
}

/// A response's body, which keeps its request open.
pub(super) struct Sending<B> {
    pub body: B,
    pub _request: Open,
}

impl<B: Body + Unpin> Body for Sending<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

pub(super) struct Watched<S: AsyncWrite + Unpin> {
    pub stream: S,
    pub activity: Arc<Activity>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Watched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_read(context, buffer);
        if outcome.is_ready() {
            self.activity.has_heard.store(true, Relaxed);
        }
        outcome
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.activity.note_write(outcome)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = slices.iter().map(|slice| slice.len()).sum();
        if length <= MAX_JOINED_BYTES {
            let mut joined = Vec::with_capacity(length);
            slices.iter().for_each(|slice| joined.extend_from_slice(slice));
            return self.poll_write(context, &joined);
        }
        let outcome = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.activity.note_write(outcome)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    /// Over TLS, the end of a response waits here.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_flush(context);
        self.activity.is_blocked.store(outcome.is_pending(), Relaxed);
        outcome
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl<S: AsyncWrite + Unpin> Drop for Watched<S> {
    fn drop(&mut self) {
        if self.activity.was_too_slow.load(Relaxed) {
            let mut context = Context::from_waker(Waker::noop());
            let _ = Pin::new(&mut self.stream).poll_write(&mut context, TOO_SLOW);
        }
    }
}
