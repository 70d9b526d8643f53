//! Tells clients to list again when `wicket pin accept`, in another process, has let a tool in.

use std::sync::Weak;
use std::time::Duration;

use wicket_base::token;
use wicket_host::Interests;
use wicket_protocol::{Listing, Notification, Object};
use wicket_store::{Store, StoreError};

use super::{Gateway, Generation};
use crate::session::ServerScope;

/// A key that each acceptance gives a new value. No plugin's name starts with a colon.
const NAMESPACE: &str = ":gateway";
const KEY: &str = "pins-accepted";

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub async fn announce_acceptance(store: &Store) -> Result<(), StoreError> {
    let old = store.get_key(NAMESPACE, KEY.into()).await?;
    // If the swap loses to another acceptance, that one announces both.
    let new = Some(token::unique().to_string());
    store.swap_key(NAMESPACE, KEY.into(), old, new, None).await.map(drop)
}

pub(super) async fn follow(gateway: Weak<Gateway>) {
    let mut seen = None;
    while let Some(gateway) = gateway.upgrade() {
        if bear_on(&gateway.current(), &ServerScope::All)
            && let Ok(latest) = gateway.store().get_key(NAMESPACE, KEY.into()).await
            && seen.replace(latest.clone()).is_some_and(|before| before != latest)
        {
            tell_clients(&gateway);
        }
        drop(gateway);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

fn tell_clients(gateway: &Gateway) {
    gateway.pins_accepted.send_replace(());
    for session in gateway.sessions.all() {
        if bear_on(&gateway.current_for(&session.caller()), &session.scope) {
            session.push(Notification::new(Listing::Tools.changed(), Object::default()).encode());
        }
    }
}

/// Whether pins may decide what is listed at `route`. `pin` may have any name, or be a user's build.
pub fn bear_on(generation: &Generation, scope: &ServerScope) -> bool {
    generation.servers_at(scope).iter().any(|backend| {
        let chain = backend.chain();
        chain.enforced().iter().chain(chain.shadows()).any(|plugin| {
            plugin.spec().permissions.store && plugin.interests().contains(Interests::LISTINGS)
        })
    })
}
