//! The answers to probes, which need no token and pass every cap.

use http::StatusCode;

use super::identity::Identities;
use super::reply::{self, Reply};
use crate::drain;
use crate::relay::Gateway;

/// Gives none if `path` is not a probe's.
pub(super) async fn answer(
    path: &str,
    gateway: &Gateway,
    identities: &Identities,
) -> Option<Reply> {
    let obstacle = match path {
        "/healthz" => None,
        "/readyz" => Box::pin(obstacle(gateway, identities)).await,
        _ => return None,
    };
    Some(match obstacle {
        Some(why) => reply::plain(StatusCode::SERVICE_UNAVAILABLE, why),
        None => reply::plain(StatusCode::OK, "ok\n"),
    })
}

/// Anyone may ask, so the cause is left to the log.
async fn obstacle(gateway: &Gateway, identities: &Identities) -> Option<&'static str> {
    if drain::ANNOUNCED.is_cancelled() {
        return Some("draining\n");
    }
    let store = gateway.store();
    let denies_calls = store.obstacle().is_some_and(|error| !store.rides_out(&error));
    (denies_calls || !identities.can_admit().await).then_some("the state store is away\n")
}
