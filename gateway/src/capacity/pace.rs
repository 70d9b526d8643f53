//! Shares out the event loops. Each step of a call waits for all that are ready, so while there are
//! several callers, one with many calls has only a few of them at work in each loop.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::Duration;

use tokio::time::timeout;
use wicket_base::clock;
use wicket_base::shares::{Account, Claim, Shares};
use wicket_base::workers::PerWorker;

use super::CALLS;

/// A caller with more in flight is paced.
const MANY_CALLS: usize = 16;

/// How long a caller counts as present after its last call, in milliseconds.
const PRESENT_FOR: i64 = 10_000;

/// Of paced calls at work in one loop.
const TURNS: usize = 2;

/// A call that takes longer is waiting for something, and passes its turn on.
const MAX_TURN: Duration = Duration::from_millis(2);

static LOOPS: LazyLock<PerWorker<Shares>> = LazyLock::new(PerWorker::default);
static CALLERS: Callers = Callers::new();

pub async fn paced<T>(account: Account, mut call: impl Future<Output = T> + Unpin) -> T {
    if CALLERS.has_company(account, clock::uptime) && CALLS.held_by_caller(account) > MANY_CALLS {
        let turn = async {
            let _turn = Claim::in_turn(LOOPS.get_or_init(|| Shares::new(TURNS)), account).await;
            timeout(MAX_TURN, &mut call).await
        };
        if let Ok(answer) = Box::pin(turn).await {
            return answer;
        }
    }
    call.await
}

struct Callers {
    latest: AtomicU64,
    /// Until when there are several; 0 once that has passed.
    shared_until: AtomicI64,
}

impl Callers {
    const fn new() -> Self {
        Self { latest: AtomicU64::new(0), shared_until: AtomicI64::new(0) }
    }

    fn has_company(&self, account: Account, now: impl Fn() -> i64) -> bool {
        let caller = account.caller();
        if self.latest.load(Relaxed) != caller && self.latest.swap(caller, Relaxed) != 0 {
            self.shared_until.store(now() + PRESENT_FOR, Relaxed);
        }
        let until = self.shared_until.load(Relaxed);
        if until != 0 && until <= now() {
            let _ = self.shared_until.compare_exchange(until, 0, Relaxed, Relaxed);
            return false;
        }
        until != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_is_alone_until_another_calls_and_again_a_while_after() {
        let callers = Callers::new();
        let calls =
            [("a", 1), ("a", 2), ("b", 3), ("a", 4), ("a", PRESENT_FOR), ("a", 2 * PRESENT_FOR)];
        let company = calls.map(|(name, time)| callers.has_company(Account::of(name), || time));
        assert_eq!(company, [false, false, true, true, true, false]);
    }
}
