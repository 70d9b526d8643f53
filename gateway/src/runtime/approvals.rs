//! Follows the store's approvals: wakes the calls that wait for one, and announces new ones.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wicket_store::Store;

use super::Gateway;
use super::webhook::Announcer;

/// Decisions are made by other processes, so the store is asked for them.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// The approvals that requests here are waiting for. The store bounds their number.
#[derive(Default)]
pub struct Waiting(Mutex<HashMap<String, Arc<CancellationToken>>>);

impl Waiting {
    /// Cancelled once the approval is no longer pending.
    pub fn watch(&self, approval: &str) -> Arc<CancellationToken> {
        self.0.lock().entry(approval.into()).or_default().clone()
    }

    async fn wake_resolved(&self, store: &Store) {
        self.0.lock().retain(|_, resolved| Arc::strong_count(resolved) > 1);
        let awaited: Vec<_> = self.0.lock().keys().cloned().collect();
        if awaited.is_empty() {
            return;
        }
        // While the store cannot be read, calls stay held.
        for id in store.settled_approvals(awaited).await.unwrap_or_default() {
            self.0.lock().remove(&id).inspect(|resolved| resolved.cancel());
        }
    }
}

pub(super) async fn follow(gateway: Weak<Gateway>) {
    let mut announcer = Announcer::default();
    while let Some(gateway) = gateway.upgrade() {
        gateway.waiting.wake_resolved(gateway.store()).await;
        if let Some(webhook) = &gateway.current().approvals.webhook {
            let console = gateway.console_url.get().map(String::as_str);
            announcer.send_due(gateway.store(), webhook, console).await;
        }
        drop(gateway);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
