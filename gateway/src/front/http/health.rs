//! The answers to probes, which need no token and pass every cap.

use http::StatusCode;
use wicket_base::drain;

use super::authenticator::Authenticator;
use super::reply::{self, Reply};
use crate::runtime::Gateway;

/// Gives none if `path` is not a probe's.
pub(super) async fn answer(
    path: &str,
    gateway: &Gateway,
    authenticator: &Authenticator,
) -> Option<Reply> {
    let obstacle = match path {
        "/healthz" => None,
        "/readyz" => Box::pin(obstacle(gateway, authenticator)).await,
        _ => return None,
    };
    Some(match obstacle {
        Some(why) => reply::plain(StatusCode::SERVICE_UNAVAILABLE, why),
        None => reply::plain(StatusCode::OK, "ok\n"),
    })
}

/// Anyone may ask, so the cause is left to the log.
async fn obstacle(gateway: &Gateway, authenticator: &Authenticator) -> Option<&'static str> {
    if drain::ANNOUNCED.is_cancelled() {
        return Some("draining\n");
    }
    let store = gateway.store();
    let denies_calls = store.obstacle().is_some_and(|error| !store.rides_out(&error));
    (denies_calls || !authenticator.can_admit().await).then_some("the state store is away\n")
}
