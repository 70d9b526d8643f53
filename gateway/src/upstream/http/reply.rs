//! A server's reply, of whose head only the parts that matter are kept.

use http::{HeaderValue, StatusCode};
use wicket_protocol::sse;

use super::body::Source;

pub struct Reply {
    pub summary: Summary,
    pub(super) source: Source,
}

/// Its values are copies, so that one which is kept does not hold on to a connection's buffer.
pub struct Summary {
    pub status: StatusCode,
    pub session: Option<HeaderValue>,
    /// In lower case.
    pub encoding: Vec<u8>,
    pub is_event_stream: bool,
}

impl Summary {
    pub fn new<'a>(status: StatusCode, header: impl Fn(&'static str) -> Option<&'a [u8]>) -> Self {
        Self {
            status,
            session: header("mcp-session-id").and_then(|id| HeaderValue::from_bytes(id).ok()),
            encoding: header("content-encoding").unwrap_or_default().to_ascii_lowercase(),
            is_event_stream: header("content-type").is_some_and(sse::is_media_type),
        }
    }
}
