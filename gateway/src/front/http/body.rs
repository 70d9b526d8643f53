//! Reads a request's body within the limits of size and time.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout, timeout_at};

use super::reply::Rejection;
use crate::protocol::{Frame, Glimpse};

/// A body has this long, and a second more for each `BYTES_PER_SECOND` that have come.
const DEADLINE: Duration = Duration::from_secs(10);

/// A quarter of a megabit, which a poor mobile link manages.
const BYTES_PER_SECOND: usize = 32 << 10;

/// A body that is too large is still read, and thrown away: its id may come last, and a client
/// that is still sending cannot read a refusal.
const DISCARD_FOR: Duration = Duration::from_secs(10);

/// Unless its sender has stopped to wait for an answer.
const DISCARD_PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn read(mut body: Incoming, limit: usize) -> Result<Frame, Rejection> {
    let began = Instant::now();
    let mut whole = BytesMut::new();
    while body.size_hint().lower().saturating_add(whole.len() as u64) <= limit as u64 {
        let earned = Duration::from_secs((whole.len() / BYTES_PER_SECOND) as u64);
        let next = timeout_at(began + DEADLINE + earned, chunk(&mut body))
            .await
            .map_err(|_| Rejection::new(StatusCode::REQUEST_TIMEOUT, "The body came too slowly"))?;
        let Some(chunk) = next else { return Ok(Frame::Whole(whole.freeze())) };
        whole.extend_from_slice(&chunk.map_err(|error| {
            Rejection::new(StatusCode::BAD_REQUEST, format!("The body broke off: {error}"))
        })?);
    }
    let mut glimpse = Glimpse::of(&whole);
    drop(whole);
    let discard = async {
        while let Ok(Some(Ok(chunk))) = timeout(DISCARD_PAUSE, chunk(&mut body)).await {
            glimpse.feed(&chunk);
        }
    };
    let _ = timeout(DISCARD_FOR, discard).await;
    Ok(Frame::TooLarge(glimpse))
}

async fn chunk(body: &mut Incoming) -> Option<hyper::Result<Bytes>> {
    Some(body.frame().await?.map(|frame| frame.into_data().unwrap_or_default()))
}
