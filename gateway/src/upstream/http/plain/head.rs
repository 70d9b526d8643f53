//! Writes a request's head, and reads a reply's.

use std::mem::MaybeUninit;

use bytes::Buf;
use http::{Method, StatusCode, Uri};
use httparse::{ParserConfig, Status};
use wicket_protocol::framing::Framing;

use super::duplex::Duplex;
use super::{closed_early, malformed};
use crate::upstream::Failure;
use crate::upstream::http::Headers;
use crate::upstream::http::reply::Summary;

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 128;

/// Room for a request's usual headers.
const USUAL_HEAD_BYTES: usize = 512;

pub struct Head {
    pub summary: Summary,
    pub framing: Framing,
    /// Whether the connection can take another request after this reply.
    pub stays_open: bool,
}

/// The parts' types rule out line breaks, and the configuration refuses headers about framing.
/// `spare` bytes can be added without growing it.
pub fn of_request(
    method: &Method,
    url: &Uri,
    headers: &Headers,
    length: usize,
    spare: usize,
) -> Vec<u8> {
    let mut head = Vec::with_capacity(USUAL_HEAD_BYTES + spare);
    let mut put = |parts: &[&[u8]]| parts.iter().for_each(|part| head.extend_from_slice(part));
    put(&[method.as_str().as_bytes(), b" ", url.path().as_bytes()]);
    if let Some(query) = url.query() {
        put(&[b"?", query.as_bytes()]);
    }
    put(&[b" HTTP/1.1\r\n"]);
    for (name, value) in headers.iter() {
        put(&[name.as_ref(), b": ", value.as_bytes(), b"\r\n"]);
    }
    if length > 0 || method == Method::POST {
        put(&[b"content-length: ", length.to_string().as_bytes(), b"\r\n"]);
    }
    put(&[b"\r\n"]);
    head
}

/// Skips interim replies, and leaves unread what came after the head.
pub async fn read(connection: &mut Duplex) -> Result<Head, Failure> {
    loop {
        if !connection.read_more().await? {
            return Err(closed_early());
        }
        let unread = &mut connection.unread;
        while let Some((head, length)) = parse(&unread[..unread.len().min(MAX_HEAD_BYTES)])? {
            unread.advance(length);
            match head.summary.status {
                StatusCode::SWITCHING_PROTOCOLS => return Err(malformed("an unasked upgrade")),
                status if status.is_informational() => {}
                _ => return Ok(head),
            }
        }
        if unread.len() >= MAX_HEAD_BYTES {
            return Err(malformed(format_args!("its head is over {MAX_HEAD_BYTES} bytes")));
        }
    }
}

/// None if the head is not complete yet.
fn parse(bytes: &[u8]) -> Result<Option<(Head, usize)>, Failure> {
    let mut room = [const { MaybeUninit::uninit() }; MAX_HEADERS];
    let mut reply = httparse::Response::new(&mut []);
    let parsed =
        ParserConfig::default().parse_response_with_uninit_headers(&mut reply, bytes, &mut room);
    let Status::Complete(length) = parsed.map_err(malformed)? else { return Ok(None) };
    let status = StatusCode::from_u16(reply.code.unwrap_or_default()).map_err(malformed)?;

    let values = |name: &'static str| {
        let named = reply.headers.iter().filter(move |it| it.name.eq_ignore_ascii_case(name));
        named.map(|header| header.value)
    };
    let items = |name| {
        values(name).flat_map(|value| value.split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
    };
    let is_chunked = is_chunked(items("transfer-encoding"))?;
    let framing = match status {
        StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED => Framing::Length(0),
        _ if is_chunked => Framing::ChunkSize,
        _ => content_length(items("content-length"))?.map_or(Framing::UntilClosed, Framing::Length),
    };
    // With both a length and chunks, something on the way may see the reply end elsewhere.
    let stays_open = reply.version == Some(1)
        && !(is_chunked && values("content-length").next().is_some())
        && !items("connection").any(|option| option.eq_ignore_ascii_case(b"close"));
    let summary = Summary::new(status, values);
    Ok(Some((Head { summary, framing, stays_open }, length)))
}

/// Some proxies repeat the header without chunking twice.
fn is_chunked<'a>(codings: impl Iterator<Item = &'a [u8]>) -> Result<bool, Failure> {
    codings.filter(|coding| !coding.eq_ignore_ascii_case(b"identity")).try_fold(
        false,
        |_, coding| {
            let is_known = coding.eq_ignore_ascii_case(b"chunked");
            is_known
                .then_some(true)
                .ok_or_else(|| malformed("a transfer coding other than chunked"))
        },
    )
}

fn content_length<'a>(mut given: impl Iterator<Item = &'a [u8]>) -> Result<Option<u64>, Failure> {
    let Some(first) = given.next() else { return Ok(None) };
    let is_clear = first.iter().all(u8::is_ascii_digit) && given.all(|other| other == first);
    let length = str::from_utf8(first).ok().filter(|_| is_clear).and_then(|it| it.parse().ok());
    length.map(Some).ok_or_else(|| malformed("an unclear Content-Length"))
}
