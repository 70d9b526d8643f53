//! A connection in use. It sends while it waits, since a server may answer before it has read all.

use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::upstream::Failure;

const READ_BYTES: usize = 32 << 10;

pub struct Duplex {
    stream: TcpStream,
    /// None once the server has stopped taking the request.
    unsent: Option<[Bytes; 2]>,
    pub unread: Bytes,
}

impl Duplex {
    pub fn new(stream: TcpStream, request: [Bytes; 2]) -> Self {
        Self { stream, unsent: Some(request), unread: Bytes::new() }
    }

    /// Adds to `unread`, and holds no buffer while it waits. False at the end of the stream.
    pub async fn read_more(&mut self) -> Result<bool, Failure> {
        let_go_if_empty(&mut self.unread);
        poll_fn(|context| {
            self.send_more(context);
            let mut room = [const { MaybeUninit::uninit() }; READ_BYTES];
            let mut room = ReadBuf::uninit(&mut room);
            ready!(Pin::new(&mut self.stream).poll_read(context, &mut room))
                .map_err(|error| Failure::Lost(error.to_string()))?;
            self.unread = [&self.unread[..], room.filled()].concat().into();
            Poll::Ready(Ok(!room.filled().is_empty()))
        })
        .await
    }

    /// A failure is left to show in reading, so that a refusal which has come is still read.
    fn send_more(&mut self, context: &mut Context<'_>) {
        while let Some(part) = self.unsent.iter_mut().flatten().find(|part| !part.is_empty()) {
            match Pin::new(&mut self.stream).poll_write(context, part) {
                Poll::Ready(Ok(count @ 1..)) => {
                    part.advance(count);
                    let_go_if_empty(part);
                }
                Poll::Ready(_) => self.unsent = None,
                Poll::Pending => return,
            }
        }
    }

    /// None if bytes are left in either direction, which would mix with the next caller's.
    pub fn into_clean(self) -> Option<TcpStream> {
        let is_sent = self.unsent?.iter().all(Bytes::is_empty);
        (is_sent && self.unread.is_empty()).then_some(self.stream)
    }
}

/// Bytes that are used up still keep their buffer.
fn let_go_if_empty(bytes: &mut Bytes) {
    if bytes.is_empty() {
        *bytes = Bytes::new();
    }
}
