//! Sessions that any gateway on one Redis can serve.
//!
//! A session is a [`Record`] in the store. Each gateway that has seen the session holds a copy, and
//! serves calls from that alone. The copies tell each other what they cannot do without.

mod adoption;
mod notices;
mod record;
mod upkeep;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

pub use adoption::Unserved;
pub(super) use notices::News;
pub(super) use record::Record;

use super::{Gateway, Session};
use crate::mailbox::{self, mailbox};
use crate::store::redis::fleet::FleetStore;
use crate::token;

/// Notices that wait for the store to take them.
const MAX_UNSENT_BYTES: usize = 16 << 20;

/// Clients' messages on their way to the store. They share a connection with the charges, so a
/// flood of them would pass for an outage.
const MAX_PASSING_BYTES: usize = 4 << 20;

/// This gateway's part in the fleet.
pub(super) struct Fleet {
    store: FleetStore,
    /// Names this process to the others.
    node: Arc<str>,
    /// By the key of their record. The table of sessions bounds their number.
    copies: Mutex<HashMap<Arc<str>, Weak<Session>>>,
    errands: mailbox::Sender<notices::Errand>,
    passing: Semaphore,
    /// Asks for a round of upkeep ahead of time.
    is_behind: Notify,
}

impl Fleet {
    pub fn join(store: FleetStore) -> Arc<Self> {
        let (errands, unsent) = mailbox(MAX_UNSENT_BYTES);
        tokio::spawn(notices::run_errands(store.clone(), unsent));
        let (copies, is_behind) = Default::default();
        let passing = Semaphore::new(MAX_PASSING_BYTES);
        Arc::new(Self { store, node: token::unique(), copies, errands, passing, is_behind })
    }

    /// Keeps the copies in step with the other gateways until this one closes.
    pub fn follow(self: Arc<Self>, gateway: &Arc<Gateway>) {
        let weak = Arc::downgrade(gateway);
        tokio::spawn(gateway.closing.clone().run_until_cancelled_owned(async move {
            tokio::join!(self.keep_listening(&weak), self.keep_up(&weak));
        }));
    }

    fn all_copies(&self) -> Vec<Arc<Session>> {
        let mut copies = self.copies.lock();
        copies.retain(|_, copy| copy.strong_count() > 0);
        copies.values().filter_map(Weak::upgrade).filter(|copy| !copy.has_ended()).collect()
    }
}

impl Gateway {
    /// What to add to an error about something that only the gateway which made it knows.
    pub(super) fn sticky_hint(&self) -> &'static str {
        match self.fleet {
            Some(_) => ". If another gateway of the fleet gave it out, only that one knows it",
            None => "",
        }
    }
}
