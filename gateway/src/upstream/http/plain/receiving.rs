//! A reply's body as it arrives.

use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, ready};

use bytes::Bytes;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::TcpStream;

use super::framing::{Framing, Step};
use super::pool::Pool;
use crate::upstream::Failure;

const READ_BYTES: usize = 32 << 10;

pub struct Receiving {
    /// Present until this is dropped.
    stream: Option<TcpStream>,
    unread: Bytes,
    framing: Framing,
    /// Where the connection goes if the body is read to its end.
    home: Option<Arc<Pool>>,
}

impl Receiving {
    pub(super) fn new(
        stream: TcpStream,
        unread: Bytes,
        framing: Framing,
        home: Option<Arc<Pool>>,
    ) -> Self {
        Self { stream: Some(stream), unread, framing, home }
    }

    pub fn has_ended(&self) -> bool {
        self.framing == Framing::Length(0)
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        loop {
            match self.framing.step(&mut self.unread).inspect_err(|_| self.home = None)? {
                Step::Data(data) => return Ok(Some(data)),
                Step::End => return Ok(None),
                Step::NeedsMore => {}
            }
            let stream = self.stream.as_mut().expect("only dropping takes it");
            if !read_more(stream, &mut self.unread).await? {
                let is_end = self.framing == Framing::UntilClosed;
                return if is_end { Ok(None) } else { Err(closed_early()) };
            }
        }
    }
}

impl Drop for Receiving {
    fn drop(&mut self) {
        let Some((home, stream)) = self.home.take().zip(self.stream.take()) else { return };
        while let Ok(Step::Data(_)) = self.framing.step(&mut self.unread) {}
        // Anything beyond the end would be taken for the next caller's reply.
        if self.has_ended() && self.unread.is_empty() {
            home.put(stream);
        }
    }
}

/// Adds to `unread`, and holds no buffer while it waits. False at the end of the stream.
pub(super) async fn read_more(
    reader: &mut (impl AsyncRead + Unpin),
    unread: &mut Bytes,
) -> Result<bool, Failure> {
    if unread.is_empty() {
        *unread = Bytes::new();
    }
    poll_fn(|context| {
        let mut room = [const { MaybeUninit::uninit() }; READ_BYTES];
        let mut room = ReadBuf::uninit(&mut room);
        ready!(Pin::new(&mut *reader).poll_read(context, &mut room))
            .map_err(|error| Failure::Lost(error.to_string()))?;
        *unread = [&unread[..], room.filled()].concat().into();
        Poll::Ready(Ok(!room.filled().is_empty()))
    })
    .await
}

pub(super) fn closed_early() -> Failure {
    Failure::Lost("it closed the connection".into())
}
