//! However a chunked body is cut up, it gives the same data and ends at the same byte.
#![no_main]

use bytes::Bytes;
use wicket_protocol::framing::{Framing, Malformed, Step};

const NEXT_REPLY: &[u8] = b"HTTP/1.1 200 OK\r\n";

#[derive(Debug, PartialEq)]
struct Reading {
    data: Vec<u8>,
    /// What came after the body, if that ended.
    rest: Result<Option<Vec<u8>>, Malformed>,
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [piece, chunk, stream @ ..] = input else { return };
    let (piece, chunk) = (usize::from(piece % 32) + 1, usize::from(*chunk) + 1);
    assert_eq!(read(stream, piece), read(stream, usize::MAX));

    let expected = Reading { data: stream.to_vec(), rest: Ok(Some(NEXT_REPLY.to_vec())) };
    let body = in_chunks(stream, chunk);
    assert_eq!(read(&[&body, NEXT_REPLY].concat(), piece), expected);
    assert_eq!(read(&body[..body.len().saturating_sub(piece)], piece).rest, Ok(None));
});

fn read(stream: &[u8], piece: usize) -> Reading {
    let (mut framing, mut unread, mut data) = (Framing::ChunkSize, Bytes::new(), Vec::new());
    let mut pieces = stream.chunks(piece);
    let rest = loop {
        match framing.step(&mut unread) {
            Ok(Step::Data(more)) => data.extend_from_slice(&more),
            Ok(Step::NeedsMore) => match pieces.next() {
                Some(next) => unread = [&unread, next].concat().into(),
                None => break Ok(None),
            },
            Ok(Step::End) => {
                break Ok(Some(unread.iter().chain(pieces.flatten()).copied().collect()));
            }
            Err(failure) => break Err(failure),
        }
    };
    Reading { data, rest }
}

fn in_chunks(data: &[u8], size: usize) -> Vec<u8> {
    let chunk =
        |part: &[u8]| [format!("{:x};a=b\r\n", part.len()).as_bytes(), part, b"\r\n"].concat();
    data.chunks(size).flat_map(chunk).chain(*b"0\r\nExpires: 0\r\n\r\n").collect()
}
