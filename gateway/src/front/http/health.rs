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

fn obstacle(gateway: &Gateway) -> Option<&'static str> {
    if drain::ANNOUNCED.is_cancelled() {
        return Some("draining\n");
    }
    let store = gateway.store();
    (!store.is_reachable() && !store.fails_open()).then_some("the state store is away\n")
}
