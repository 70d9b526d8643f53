//! Counts the requests that fail while the store is away, and records them when it is back.

use std::sync::Weak;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wicket_base::text::shorten;
use wicket_base::token;
use wicket_protocol::Json;
use wicket_store::audit::{Event, MAX_MESSAGE_BYTES};
use wicket_store::{Moment, Store};

use super::Gateway;

pub const KIND: &str = "outage";

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Keeps a store that comes and goes from filling the log.
const BETWEEN_ROWS: Duration = Duration::from_secs(10);

/// Its JSON is the `detail` of its row.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outage {
    pub requests: i64,
    pub first: Moment,
    pub latest: Moment,
    /// A write that timed out may have landed. This tells its repeat from another outage.
    pub id: String,
    #[serde(skip)]
    message: String,
}

#[derive(Default)]
pub struct Outages(Mutex<Unwritten>);

#[derive(Default)]
struct Unwritten {
    /// The store may have it already, so it no longer changes.
    sent: Option<Outage>,
    growing: Option<Outage>,
}

impl Outages {
    /// For a request that was told `message`.
    pub fn note(&self, message: &str) {
        let (mut unwritten, now) = (self.0.lock(), Moment::now());
        let outage = unwritten.growing.get_or_insert_with(|| Outage {
            requests: 0,
            first: now,
            latest: now,
            id: token::unique().to_string(),
            message: shorten(message.into(), MAX_MESSAGE_BYTES),
        });
        (outage.requests, outage.latest) = (outage.requests + 1, now);
    }

    /// At most two.
    pub fn unwritten(&self) -> Vec<Outage> {
        let unwritten = self.0.lock();
        unwritten.sent.iter().chain(&unwritten.growing).cloned().collect()
    }

    /// Writes the oldest, and tells whether it did.
    async fn write_next(&self, store: &Store) -> bool {
        if store.obstacle().is_some() {
            return false;
        }
        let Some(event) = self.0.lock().next_event() else { return false };
        let is_written = store.note(event).await.is_ok();
        if is_written {
            self.0.lock().sent = None;
        }
        is_written
    }

    pub(super) async fn write_last(&self, store: &Store) {
        while self.write_next(store).await {}
        for Outage { requests, first, latest, .. } in self.unwritten() {
            tracing::error!(requests, %first, %latest, "an outage is missing from the audit log");
        }
    }
}

impl Unwritten {
    fn next_event(&mut self) -> Option<Event> {
        self.sent = self.sent.take().or_else(|| self.growing.take());
        self.sent.as_ref().map(|outage| Event {
            kind: KIND,
            outcome: "failed",
            name: "store".into(),
            detail: Some(Json::of(outage).as_str().into()),
            message: Some(outage.message.clone()),
            count: Some(outage.requests),
            ..Event::default()
        })
    }
}

impl Gateway {
    /// For a request that is told to come back later. It counts if the store is away.
    pub fn note_unavailable(&self, message: &str) {
        if self.store().obstacle().is_some() || !self.auth.grants.is_trusted() {
            self.outages.note(message);
        }
    }
}

pub(super) async fn follow(gateway: Weak<Gateway>) {
    let mut wait = LOOK_EVERY;
    loop {
        tokio::time::sleep(wait).await;
        let Some(gateway) = gateway.upgrade() else { return };
        let is_written = gateway.outages.write_next(gateway.store()).await;
        wait = if is_written { BETWEEN_ROWS } else { LOOK_EVERY };
    }
}
