//! HTTP/1.1: finds a body's data, and its end, in the bytes that follow a head.

use bytes::{Buf, Bytes};

/// For a chunk's size with its extensions, or for one trailer.
const MAX_LINE_BYTES: usize = 16 << 10;
const MAX_TRAILERS: usize = 128;

/// What comes next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// The rest of the body. `Length(0)` is the end of any body.
    Length(u64),
    UntilClosed,
    ChunkSize,
    /// The rest of a chunk, and then a line break.
    Chunk(u64),
    /// This many have come.
    Trailers(usize),
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

pub enum Step {
    Data(Bytes),
    NeedsMore,
    End,
}

impl Framing {
    pub fn step(&mut self, unread: &mut Bytes) -> Result<Step, Malformed> {
        loop {
            match self {
                Self::Length(0) => return Ok(Step::End),
                _ if unread.is_empty() => return Ok(Step::NeedsMore),
                Self::UntilClosed => return Ok(Step::Data(std::mem::take(unread))),
                Self::Length(left) | Self::Chunk(left @ 1..) => {
                    let count = (*left).min(unread.len() as u64);
                    *left -= count;
                    return Ok(Step::Data(unread.split_to(count as usize)));
                }
                Self::Chunk(0) | Self::ChunkSize | Self::Trailers(_) => {
                    let Some(length) = line_length(unread)? else { return Ok(Step::NeedsMore) };
                    *self = self.after_line(&unread[..length])?;
                    unread.advance(length);
                }
            }
        }
    }

    fn after_line(self, line: &[u8]) -> Result<Self, Malformed> {
        match (self, line) {
            (Self::Trailers(_), b"\r\n") => Ok(Self::Length(0)),
            (Self::Trailers(MAX_TRAILERS), _) => Err(Malformed("too many trailers".into())),
            (Self::Trailers(count), _) => Ok(Self::Trailers(count + 1)),
            (Self::Chunk(_), b"\r\n") => Ok(Self::ChunkSize),
            (Self::Chunk(_), _) => Err(Malformed("a chunk that is longer than its size".into())),
            // The parser takes a line without digits for 0.
            _ => match (line[0].is_ascii_hexdigit(), httparse::parse_chunk_size(line)) {
                (true, Ok(httparse::Status::Complete((_, 0)))) => Ok(Self::Trailers(0)),
                (true, Ok(httparse::Status::Complete((_, size)))) => Ok(Self::Chunk(size)),
                _ => Err(Malformed("a chunk without a size".into())),
            },
        }
    }
}

/// With its line break. None if that has not come yet.
fn line_length(unread: &[u8]) -> Result<Option<usize>, Malformed> {
    match memchr::memchr(b'\n', &unread[..unread.len().min(MAX_LINE_BYTES)]) {
        Some(end) if unread[..end].ends_with(b"\r") => Ok(Some(end + 1)),
        Some(_) => Err(Malformed("a line that does not end in CRLF".into())),
        None if unread.len() < MAX_LINE_BYTES => Ok(None),
        None => Err(Malformed(format!("a line of over {MAX_LINE_BYTES} bytes"))),
    }
}
