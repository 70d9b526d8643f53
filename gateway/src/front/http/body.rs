//! Reads a request's body within the limits of size and time.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout, timeout_at};
use wicket_base::shares::Account;
use wicket_protocol::{Frame, Glimpse};

use super::reply::Rejection;
use crate::capacity::{ARRIVING, Buffer, Full};
use crate::config::Limits;

/// A body gets a second more for each of these that has come. A poor mobile link manages it.
const BYTES_PER_SECOND: usize = 32 << 10;

/// A body that is refused is still read, and thrown away: its id may come last, and a client
/// that is still sending cannot read a refusal.
const DISCARD_FOR: Duration = Duration::from_secs(10);

/// Unless its sender has stopped to wait for an answer.
const DISCARD_PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn read(
    mut body: Incoming,
    account: Account,
    limits: &Limits,
) -> Result<Frame, Rejection> {
    let _place = match ARRIVING.reserve(account, 1) {
        Ok(place) => place,
        Err(full) => return Err(Box::pin(refuse(body, Bytes::new(), full)).await),
    };
    let deadline = Instant::now() + limits.body_timeout;
    let (mut whole, mut room) = (BytesMut::new(), Buffer::new(account));
    while body.size_hint().lower().saturating_add(whole.len() as u64) <= limits.message as u64 {
        // Asking for more would cost a turn of the event loop, and a timer.
        if body.is_end_stream() {
            return Ok(Frame::Whole(room.fill(whole.freeze())));
        }
        let earned = Duration::from_secs((whole.len() / BYTES_PER_SECOND) as u64);
        let next = timeout_at(deadline + earned, chunk(&mut body))
            .await
            .map_err(|_| Rejection::new(StatusCode::REQUEST_TIMEOUT, "The body came too slowly"))?;
        let Some(chunk) = next else { return Ok(Frame::Whole(room.fill(whole.freeze()))) };
        whole.extend_from_slice(&chunk.map_err(|error| {
            Rejection::new(StatusCode::BAD_REQUEST, format!("The body broke off: {error}"))
        })?);
        if let Err(full) = room.grow_to(whole.len()) {
            drop(room);
            return Err(Box::pin(refuse(body, whole.freeze(), full)).await);
        }
    }
    drop(room);
    Ok(Frame::TooLarge(Box::pin(discard(body, whole.freeze())).await))
}

/// `start` is the part of the body that has been read.
pub(super) async fn refuse(rest: Incoming, start: Bytes, full: Full) -> Rejection {
    let id = discard(rest, start).await.request_id();
    Rejection::of(StatusCode::SERVICE_UNAVAILABLE, id, full.into())
}

async fn discard(mut rest: Incoming, start: Bytes) -> Glimpse {
    let mut glimpse = Glimpse::of(&start);
    drop(start);
    let reading = async {
        while let Ok(Some(Ok(chunk))) = timeout(DISCARD_PAUSE, chunk(&mut rest)).await {
            glimpse.feed(&chunk);
        }
    };
    let _ = timeout(DISCARD_FOR, reading).await;
    glimpse
}

async fn chunk(body: &mut Incoming) -> Option<hyper::Result<Bytes>> {
    Some(body.frame().await?.map(|frame| frame.into_data().unwrap_or_default()))
}
