//! Reads a server's reply within the size limit, whatever its encoding.

use std::io::Write;
use std::mem;

use bytes::{Bytes, BytesMut};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http_body_util::BodyExt;
use hyper::body::Incoming;

use crate::capacity::Buffer;
use crate::protocol::sse;
use crate::upstream::failure::{Failure, root_cause};

/// Deflate expands at most a thousandfold, so one step yields at most about 1 MiB.
const INFLATE_STEP: usize = 1024;

enum Encoding {
    Identity,
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Deflate(Box<ZlibDecoder<Vec<u8>>>),
}

pub(super) struct Body {
    source: Incoming,
    encoding: Encoding,
    received: Bytes,
    pub is_event_stream: bool,
}

impl Body {
    pub fn of(response: http::Response<Incoming>) -> Result<Self, Failure> {
        let header = |name| response.headers().get(name).map_or(&[][..], |value| value.as_bytes());
        let encoding = match &*header(CONTENT_ENCODING).to_ascii_lowercase() {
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
        let is_event_stream = sse::is_media_type(header(CONTENT_TYPE));
        Ok(Self { source: response.into_body(), encoding, received: Bytes::new(), is_event_stream })
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        while self.received.is_empty() {
            let Some(frame) = self.source.frame().await else { return Ok(None) };
            self.received = frame
                .map_err(|error| Failure::Lost(root_cause(&error)))?
                .into_data()
                .unwrap_or_default();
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

    pub async fn whole(mut self, limit: usize) -> Result<Bytes, Failure> {
        let (mut whole, mut room) = (BytesMut::new(), Buffer::default());
        while let Some(chunk) = self.chunk().await? {
            if whole.len() + chunk.len() > limit {
                return Err(Failure::too_large(limit));
            }
            room.grow_to(whole.len() + chunk.len()).map_err(Failure::NoRoom)?;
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
            body,
            decoder: sse::Decoder::default(),
            unread: Bytes::new(),
            room: Buffer::default(),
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
                    let mut room = mem::take(&mut self.room);
                    room.grow_to(event.data.len()).map_err(Failure::NoRoom)?;
                    return Ok(Some(sse::Event { data: room.fill(event.data), ..event }));
                }
                None => {
                    match self.decoder.unfinished_bytes() {
                        0 => self.room = Buffer::default(),
                        bytes => self.room.grow_to(bytes).map_err(Failure::NoRoom)?,
                    }
                    let Some(chunk) = self.body.chunk().await? else { return Ok(None) };
                    self.unread = chunk;
                }
            }
        }
    }
}
