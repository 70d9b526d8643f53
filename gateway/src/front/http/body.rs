//! Reads a request's body within the size limit.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};

use super::reply::Rejection;
use crate::protocol::RpcError;

/// A client that is still sending cannot read the refusal if the connection is reset under it.
const DISCARD_FOR: Duration = Duration::from_secs(10);

pub(super) async fn read(mut body: Incoming, limit: usize) -> Result<Bytes, Rejection> {
    let mut whole = BytesMut::new();
    while body.size_hint().lower().saturating_add(whole.len() as u64) <= limit as u64 {
        let Some(frame) = body.frame().await else { return Ok(whole.freeze()) };
        let frame = frame.map_err(|error| {
            Rejection::new(StatusCode::BAD_REQUEST, format!("The body broke off: {error}"))
        })?;
        whole.extend_from_slice(&frame.into_data().unwrap_or_default());
    }
    tokio::spawn(tokio::time::timeout(DISCARD_FOR, async move {
        while let Some(Ok(_)) = body.frame().await {}
    }));
    Err(Rejection::of(StatusCode::PAYLOAD_TOO_LARGE, None, RpcError::too_large(limit)))
}
