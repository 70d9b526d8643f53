//! A connection's place under the cap. It is nobody's until a caller has authenticated on it.

use std::sync::OnceLock;

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use crate::auth::Caller;
use crate::capacity::{CONNECTIONS, Full, Reservation};

pub(super) struct Slot {
    before: Mutex<Option<Unowned>>,
    owned: OnceLock<Reservation>,
    /// Cancelled once it has room. Only then may it stay for long.
    pub admitted: CancellationToken,
}

enum Unowned {
    Within { _room: Reservation },
    PastTheCap { _spare: Option<OwnedSemaphorePermit> },
}

impl Slot {
    /// `spare` is the connection's place if it turns out to be past the cap.
    pub fn new(spare: Option<OwnedSemaphorePermit>) -> Self {
        let admitted = CancellationToken::new();
        let before = match CONNECTIONS.reserve_below_the_cap() {
            Some(_room) => {
                admitted.cancel();
                Unowned::Within { _room }
            }
            None => Unowned::PastTheCap { _spare: spare },
        };
        Self { before: Mutex::new(Some(before)), owned: OnceLock::new(), admitted }
    }

    /// The first caller gets it. One past the cap needs room in that caller's share.
    pub fn assign(&self, caller: &Caller) -> Result<(), Full> {
        if self.owned.get().is_some() {
            return Ok(());
        }
        let (mut before, account) = (self.before.lock(), caller.account());
        let room = match *before {
            None => return Ok(()),
            Some(Unowned::Within { .. }) => CONNECTIONS.reserve_anyway(account, 1),
            Some(Unowned::PastTheCap { .. }) => CONNECTIONS.reserve(account, 1)?,
        };
        self.owned.get_or_init(|| room);
        *before = None;
        self.admitted.cancel();
        Ok(())
    }
}
