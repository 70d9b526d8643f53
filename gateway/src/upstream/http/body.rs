//! Reads a server's reply within the size limit, whatever its encoding.

use std::io::Write;
use std::mem;

use bytes::{Bytes, BytesMut};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::client::legacy::connect::CaptureConnection;
use wicket_base::http_client::root_cause;
use wicket_base::shares::Account;
use wicket_protocol::sse;

use super::Reply;
use super::plain::Receiving;
use crate::capacity::Buffer;
use crate::upstream::failure::Failure;

/// Deflate expands at most a thousandfold, so one step yields at most about 1 MiB.
const INFLATE_STEP: usize = 1024;

enum Encoding {
    Identity,
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Deflate(Box<ZlibDecoder<Vec<u8>>>),
}

pub(super) enum Source {
    Plain(Receiving),
    Secure(Incoming, Option<CaptureConnection>),
}

impl Source {
    /// Sees that the connection carries no other request.
    pub fn retire(&mut self) {
        match self {
            Self::Plain(body) => body.retire(),
            Self::Secure(_, Some(connection)) => {
                connection.connection_metadata().as_ref().inspect(|it| it.poison());
            }
            Self::Secure(_, None) => {}
        }
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        match self {
            Self::Plain(body) => body.chunk().await,
            Self::Secure(body, _) => match body.frame().await.transpose() {
                Ok(frame) => Ok(frame.map(|frame| frame.into_data().unwrap_or_default())),
                Err(error) => Err(Failure::Lost(root_cause(&error).to_string())),
            },
        }
    }
}

pub(super) struct Body {
    source: Source,
    encoding: Encoding,
    received: Bytes,
    /// To which it is charged.
    pub account: Account,
    pub is_event_stream: bool,
    pub advice: Option<String>,
    /// Whether the connection may go back to the pool when this is dropped.
    pub is_reusable: bool,
}

impl Drop for Body {
    fn drop(&mut self) {
        if !self.is_reusable {
            self.source.retire();
        }
    }
}

impl Body {
    pub fn of(Reply { summary, source }: Reply, account: Account) -> Result<Self, Failure> {
        let encoding = match &*summary.encoding {
            b"" | b"identity" => Encoding::Identity,
            b"gzip" | b"x-gzip" => Encoding::Gzip(Box::new(MultiGzDecoder::new(Vec::new()))),
            b"deflate" => Encoding::Deflate(Box::new(ZlibDecoder::new(Vec::new()))),
            other => {
                return Err(Failure::Unreadable(format!(
                    "unknown encoding \"{}\"",
                    other.escape_ascii()
                )));
            }
        };
        Ok(Self {
            source,
            encoding,
            received: Bytes::new(),
            account,
            is_event_stream: summary.is_event_stream,
            advice: summary.advice,
            is_reusable: true,
        })
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        while self.received.is_empty() {
            let Some(chunk) = self.source.chunk().await? else { return Ok(None) };
            self.received = chunk;
        }
        let mut inflate = |decoder: &mut dyn Write| {
            let step = self.received.split_to(self.received.len().min(INFLATE_STEP));
            decoder.write_all(&step).and_then(|()| decoder.flush())
        };
        let plain = match &mut self.encoding {
            Encoding::Identity => return Ok(Some(mem::take(&mut self.received))),
            Encoding::Gzip(decoder) => inflate(decoder).map(|()| mem::take(decoder.get_mut())),
            Encoding::Deflate(decoder) => inflate(decoder).map(|()| mem::take(decoder.get_mut())),
        };
        plain
            .map(|plain| Some(plain.into()))
            .map_err(|error| Failure::Unreadable(error.to_string()))
    }

    pub fn retire(&mut self) {
        self.source.retire();
    }

    pub async fn whole(&mut self, limit: usize) -> Result<Bytes, Failure> {
        let (mut whole, mut room) = (BytesMut::new(), Buffer::new(self.account));
        while let Some(chunk) = self.chunk().await? {
            if whole.len() + chunk.len() > limit {
                return Err(Failure::too_large(limit));
            }
            room.make_room(whole.len() + chunk.len()).await;
            let is_last = matches!(&self.source, Source::Plain(body) if body.has_ended());
            if whole.is_empty() && is_last && self.received.is_empty() {
                return Ok(room.fill(chunk));
            }
            whole.extend_from_slice(&chunk);
        }
        Ok(room.fill(whole.freeze()))
    }
}

pub(super) struct Events {
    pub body: Body,
    pub decoder: sse::Decoder,
    unread: Bytes,
    room: Buffer,
}

impl Events {
    pub fn new(body: Body) -> Self {
        Self {
            room: Buffer::new(body.account),
            body,
            decoder: sse::Decoder::default(),
            unread: Bytes::new(),
        }
    }

    /// The next event that has data.
    pub async fn next(&mut self, limit: usize) -> Result<Option<sse::Event>, Failure> {
        loop {
            match self
                .decoder
                .next(&mut self.unread, limit)
                .map_err(|sse::TooLarge| Failure::too_large(limit))?
            {
                Some(event) if event.data.trim_ascii().is_empty() => {}
                Some(event) => {
                    let mut room = mem::replace(&mut self.room, Buffer::new(self.body.account));
                    room.make_room(event.data.len()).await;
                    return Ok(Some(sse::Event { data: room.fill(event.data), ..event }));
                }
                None => {
                    match self.decoder.unfinished_bytes() {
                        0 => self.room = Buffer::new(self.body.account),
                        bytes => self.room.make_room(bytes).await,
                    }
                    // Though empty, it would keep the last chunk for as long as the stream is silent.
                    self.unread = Bytes::new();
                    let Some(chunk) = self.body.chunk().await? else { return Ok(None) };
                    self.unread = chunk;
                }
            }
        }
    }
}
