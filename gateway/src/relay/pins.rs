//! Tells clients to list again when `wicket pin accept`, in another process, has let a tool in.

use std::sync::Arc;
use std::time::Duration;

use super::generation::Guarded;
use super::{Gateway, Generation, Route};
use crate::plugin::Interests;
use crate::protocol::{Listing, Notification, Object};
use crate::store::{Store, StoreError};
use crate::token;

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

pub(super) fn follow(gateway: &Arc<Gateway>) {
    let (weak, closing) = (Arc::downgrade(gateway), gateway.closing.clone());
    tokio::spawn(closing.run_until_cancelled_owned(async move {
        let mut seen = None;
        while let Some(gateway) = weak.upgrade() {
            let generation = gateway.current();
            if bear_on(&generation, &Route::All)
                && let Ok(latest) = gateway.store().get_key(NAMESPACE, KEY.into()).await
                && seen.replace(latest.clone()).is_some_and(|before| before != latest)
            {
                tell_clients(&gateway);
            }
            drop((gateway, generation));
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }));
}

fn tell_clients(gateway: &Gateway) {
    gateway.pins_accepted.send_replace(());
    for session in gateway.sessions.all() {
        if bear_on(&gateway.current_for(&session.caller()), &session.route) {
            session.push(Notification::new(Listing::Tools.changed(), Object::default()).encode());
        }
    }
}

/// Whether pins may decide what is listed at `route`. `pin` may have any name, or be a user's build.
pub(super) fn bear_on(generation: &Generation, route: &Route) -> bool {
    generation.servers_at(route).iter().any(|Guarded { plugins, .. }| {
        plugins.iter().any(|plugin| {
            plugin.blueprint().permit.store && plugin.interests().contains(Interests::LISTINGS)
        })
    })
}
