//! Lets answers pass a caller's share of the buffer one at a time, so that none is thrown away.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use wicket_base::shares::Account;
use wicket_base::token;

/// Room may also come up without an overdraft's end.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// How long an answer that has arrived holds up the next. The gateway may be keeping it for that one.
const LAPSES_AFTER: Duration = Duration::from_secs(1);

static OPEN: Mutex<Open> = Mutex::new(Open { answers: BTreeMap::new(), unread: BTreeMap::new() });
static ENDED: Notify = Notify::const_new();

/// Each table has at most an entry for each message in memory.
struct Open {
    /// For a caller's use of a server: the number of its latest, and when that had arrived whole.
    answers: BTreeMap<Account, (u64, Option<Instant>)>,
    /// For a caller: how many it has yet to read, and since when it has had some.
    unread: BTreeMap<u64, (usize, Instant)>,
}

/// Ends when its message is dropped.
pub enum Overdraft {
    Answer(Account, u64),
    Unread(Account),
}

impl Overdraft {
    /// For a message from a server. Fails with the time for which the caller has left another unread.
    pub fn for_answer(account: Account) -> Result<Self, Duration> {
        let mut open = OPEN.lock();
        if let Some((_, since)) = open.unread.get(&account.caller()) {
            return Err(since.elapsed());
        }
        let stands = |(_, whole): &(u64, Option<Instant>)| {
            whole.is_none_or(|since| since.elapsed() < LAPSES_AFTER)
        };
        if open.answers.get(&account).is_some_and(stands) {
            return Err(Duration::ZERO);
        }
        let number = token::serial();
        open.answers.insert(account, (number, None));
        Ok(Self::Answer(account, number))
    }

    /// For a message on its way to a client.
    pub fn for_unread(account: Account) -> Self {
        OPEN.lock().unread.entry(account.caller()).or_insert_with(|| (0, Instant::now())).0 += 1;
        Self::Unread(account)
    }

    pub fn note_whole(&self) {
        if let Self::Answer(account, number) = *self {
            OPEN.lock().answers.insert(account, (number, Some(Instant::now())));
        }
    }

    pub async fn wait_for_change() {
        let _ = tokio::time::timeout(LOOK_EVERY, ENDED.notified()).await;
    }
}

impl Drop for Overdraft {
    fn drop(&mut self) {
        let Open { answers, unread } = &mut *OPEN.lock();
        match self {
            Self::Answer(account, number) => {
                if answers.get(account).is_some_and(|(latest, _)| latest == number) {
                    answers.remove(account);
                }
            }
            Self::Unread(account) => match unread.get_mut(&account.caller()) {
                Some((count @ 2.., _)) => *count -= 1,
                _ => drop(unread.remove(&account.caller())),
            },
        }
        ENDED.notify_waiters();
    }
}
