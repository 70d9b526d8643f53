//! The answers to probes, which need no token and pass every cap.

use http::StatusCode;

use super::reply::{self, Reply};
use crate::drain;
use crate::relay::Gateway;

/// Gives none if `path` is not a probe's.
pub(super) fn answer(path: &str, gateway: &Gateway) -> Option<Reply> {
    let obstacle = match path {
        "/healthz" => None,
        "/readyz" => obstacle(gateway),
        _ => return None,
    };
    Some(match obstacle {
        Some(why) => reply::plain(StatusCode::SERVICE_UNAVAILABLE, why),
        None => reply::plain(StatusCode::OK, "ok\n"),
    })
}

fn obstacle(_gateway: &Gateway) -> Option<&'static str> {
    drain::ANNOUNCED.is_cancelled().then_some("draining\n")
}
