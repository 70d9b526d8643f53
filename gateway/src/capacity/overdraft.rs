//! Each caller may have one message past its share of the buffer, so that no answer is thrown away.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use wicket_base::shares::Account;

/// Room may also come up without an overdraft's end.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// At most one for each message in memory.
static OPEN: Mutex<BTreeMap<Account, (Weak<Overdraft>, Instant)>> = Mutex::new(BTreeMap::new());
static ENDED: Notify = Notify::const_new();

/// Lasts until the message, and the copy of it that goes to the client, are gone.
pub struct Overdraft(Account);

impl Overdraft {
    /// If the account has one already, this gives its age.
    pub fn open(account: Account) -> Result<Arc<Self>, Duration> {
        let mut open = OPEN.lock();
        if let Some((_, since)) = open.get(&account) {
            return Err(since.elapsed());
        }
        let new = Arc::new(Self(account));
        open.insert(account, (Arc::downgrade(&new), Instant::now()));
        Ok(new)
    }

    /// The account's present one, or a new one. None in the instant in which one ends.
    pub fn join(account: Account) -> Option<Arc<Self>> {
        Self::open(account).ok().or_else(|| OPEN.lock().get(&account)?.0.upgrade())
    }

    pub async fn wait_for_change() {
        let _ = tokio::time::timeout(LOOK_EVERY, ENDED.notified()).await;
    }
}

impl Drop for Overdraft {
    fn drop(&mut self) {
        OPEN.lock().remove(&self.0);
        ENDED.notify_waiters();
    }
}
