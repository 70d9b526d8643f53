//! The stdio framing: one message a line.

use std::io;

use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::Glimpse;

/// The size of a Linux pipe, so that one read can empty it.
const READ_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub enum Frame {
    Whole(Bytes),
    TooLarge(Glimpse),
}

pub struct LineReader<R> {
    source: BufReader<R>,
    line: Vec<u8>,
    skipping: Option<Glimpse>,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(source: R) -> Self {
        Self {
            source: BufReader::with_capacity(READ_BYTES, source),
            line: Vec::new(),
            skipping: None,
        }
    }

    /// The next line that is not blank, holding at most `limit()` bytes of it. Cancel-safe.
    pub async fn next(&mut self, limit: impl Fn() -> usize) -> io::Result<Option<Frame>> {
        loop {
            let available = self.source.fill_buf().await?;
            let ended = available.is_empty();
            let newline = memchr::memchr(b'\n', available);
            let part = &available[..newline.unwrap_or(available.len())];
            if self.skipping.is_none() && self.line.len() + part.len() > limit() {
                self.skipping = Some(Glimpse::of(&std::mem::take(&mut self.line)));
            }
            match &mut self.skipping {
                Some(glimpse) => glimpse.feed(part),
                None => self.line.extend_from_slice(part),
            }
            let used = part.len() + usize::from(newline.is_some());
            self.source.consume(used);
            if newline.is_none() && !ended {
                continue;
            }
            if let Some(glimpse) = self.skipping.take() {
                return Ok(Some(Frame::TooLarge(glimpse)));
            }
            let line = std::mem::take(&mut self.line);
            if !line.trim_ascii().is_empty() {
                return Ok(Some(Frame::Whole(line.into())));
            }
            if ended {
                return Ok(None);
            }
        }
    }
}

/// `message` as one line. In valid JSON a raw line break can only be whitespace.
pub fn to_line(message: Bytes) -> Bytes {
    let mut line = Vec::from(message);
    flatten(&mut line);
    line.push(b'\n');
    line.into()
}

pub(super) fn flatten(text: &mut [u8]) {
    let mut at = 0;
    while let Some(offset) = memchr::memchr2(b'\n', b'\r', &text[at..]) {
        at += offset;
        text[at] = b' ';
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn skips_a_long_line_and_reads_on() {
        let mut reader = LineReader::new(&b"\r\n{\"result\":\"0123456789\",\"id\":4}\n{}"[..]);
        let Some(Frame::TooLarge(glimpse)) = reader.next(|| 10).await.unwrap() else {
            panic!("not too large")
        };
        assert_eq!(glimpse.response_id().unwrap().as_str(), "4");
        assert!(
            matches!(reader.next(|| 10).await.unwrap(), Some(Frame::Whole(line)) if line == "{}")
        );
        assert!(reader.next(|| 10).await.unwrap().is_none());
    }

    #[test]
    fn a_message_cannot_hide_a_second_line() {
        assert_eq!(to_line("{\"a\":\n{}\r}".into()), "{\"a\": {} }\n");
    }
}
