//! A limit that many callers draw on, which one of them can fill without shutting the others out.
//!
//! Anyone may take what is free below the limit. Above it lies a reserve of a quarter, from which an
//! account gets only as much in all as is left of the reserve. So whoever filled the limit gets none
//! of it, and whoever uses it leaves some for the next.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, Hash, RandomState};
use std::ops::Deref;
use std::sync::LazyLock;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// The rule, for an account that has `held` of the `used` and asks for `more`. `lua/keys.lua` in the
/// store has it too.
pub fn has_room(limit: usize, used: usize, held: usize, more: usize) -> bool {
    used + more <= limit || held + more <= reserve(limit).saturating_sub(used.saturating_sub(limit))
}

pub const fn reserve(limit: usize) -> usize {
    limit.div_ceil(4)
}

/// Whose a claim is: a caller, and which of its uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account(u64, u64);

impl Account {
    /// For what is taken before the caller is known, and for the gateway's own work.
    pub const COMMON: Self = Self(0, 0);

    pub fn of(caller: impl Hash) -> Self {
        Self(hash(caller), 0)
    }

    pub fn caller(self) -> u64 {
        self.0
    }

    /// The same caller's share for one server, so that one which hangs does not cost it the others.
    pub fn at(self, server: &str) -> Self {
        Self(self.0, hash(server))
    }
}

fn hash(value: impl Hash) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    HASHER.hash_one(value)
}

pub struct Shares(Mutex<Ledger>);

/// Each table has at most an entry for each claim or waiter.
struct Ledger {
    limit: usize,
    used: usize,
    held: BTreeMap<Account, usize>,
    waiting: BTreeMap<Account, VecDeque<Waiter>>,
    arrivals: u64,
}

struct Waiter {
    arrival: u64,
    admit: oneshot::Sender<()>,
}

/// Given back on drop. `S` is any pointer to the shares.
pub struct Claim<S: Deref<Target = Shares>> {
    shares: S,
    account: Account,
    amount: usize,
}

impl Shares {
    pub const fn new(limit: usize) -> Self {
        let held = BTreeMap::new();
        let waiting = BTreeMap::new();
        Self(Mutex::new(Ledger { limit, used: 0, held, waiting, arrivals: 0 }))
    }

    pub fn limit(&self) -> usize {
        self.0.lock().limit
    }

    /// What is already held past a lower one stays.
    pub fn set_limit(&self, limit: usize) {
        let mut ledger = self.0.lock();
        ledger.limit = limit;
        ledger.admit_waiters();
    }

    pub fn used(&self) -> usize {
        self.0.lock().used
    }

    /// For all its uses.
    pub fn held_by_caller(&self, account: Account) -> usize {
        self.0.lock().uses_of(account).sum()
    }
}

impl Ledger {
    fn held_by(&self, account: Account) -> usize {
        self.held.get(&account).copied().unwrap_or(0)
    }

    fn uses_of(&self, Account(caller, _): Account) -> impl Iterator<Item = usize> {
        self.held.range(Account(caller, 0)..=Account(caller, u64::MAX)).map(|(_, amount)| *amount)
    }

    fn has_room(&self, account: Account, more: usize) -> bool {
        // All but a caller's largest use count together, or it could drain the reserve server by server.
        let lesser_uses =
            || self.uses_of(account).sum::<usize>() - self.uses_of(account).max().unwrap_or(0);
        self.used + more <= self.limit
            || has_room(self.limit, self.used, self.held_by(account).max(lesser_uses()), more)
    }

    fn add(&mut self, account: Account, amount: usize) {
        self.used += amount;
        *self.held.entry(account).or_default() += amount;
    }

    fn release(&mut self, account: Account, amount: usize) {
        self.used -= amount;
        match self.held_by(account) - amount {
            0 => self.held.remove(&account),
            left => self.held.insert(account, left),
        };
        self.admit_waiters();
    }

    /// The account that holds least goes first, and of equals the one that has waited longest.
    fn admit_waiters(&mut self) {
        let rank = |ledger: &Self, (account, queue): (&Account, &VecDeque<Waiter>)| {
            (ledger.held_by(*account), queue[0].arrival, *account)
        };
        while let Some((.., account)) = self.waiting.iter().map(|it| rank(self, it)).min()
            && self.has_room(account, 1)
        {
            if self.take_waiter(account, |_| Some(0)).is_some_and(|it| it.admit.send(()).is_ok()) {
                self.add(account, 1);
            }
        }
    }

    fn take_waiter(
        &mut self,
        account: Account,
        find: impl FnOnce(&VecDeque<Waiter>) -> Option<usize>,
    ) -> Option<Waiter> {
        let queue = self.waiting.get_mut(&account)?;
        let waiter = queue.remove(find(queue)?);
        if queue.is_empty() {
            self.waiting.remove(&account);
        }
        waiter
    }
}

impl<S: Deref<Target = Shares>> Claim<S> {
    /// For what is there already, and so cannot be refused.
    pub fn regardless(shares: S, account: Account, amount: usize) -> Self {
        if amount > 0 {
            shares.0.lock().add(account, amount);
        }
        Self { shares, account, amount }
    }

    pub fn account(&self) -> Account {
        self.account
    }

    /// Of one, once there is room.
    pub async fn in_turn(shares: S, account: Account) -> Self {
        let (arrival, mut admitted) = {
            let mut ledger = shares.0.lock();
            if ledger.has_room(account, 1) {
                ledger.add(account, 1);
                drop(ledger);
                return Self { shares, account, amount: 1 };
            }
            let ((admit, admitted), arrival) = (oneshot::channel(), ledger.arrivals);
            ledger.arrivals += 1;
            ledger.waiting.entry(account).or_default().push_back(Waiter { arrival, admit });
            (arrival, admitted)
        };
        let place = Place { shares: &shares, account, arrival };
        let _ = (&mut admitted).await;
        // The claim gives the room back from here on.
        std::mem::forget(place);
        Self { shares, account, amount: 1 }
    }

    /// False if there is no room. The only claim always has room, since waiting would make none.
    pub fn grow_to(&mut self, amount: usize) -> bool {
        let Some(more) = amount.checked_sub(self.amount).filter(|more| *more > 0) else {
            return true;
        };
        let mut ledger = self.shares.0.lock();
        let has_room = ledger.used == self.amount || ledger.has_room(self.account, more);
        if has_room {
            ledger.add(self.account, more);
            self.amount = amount;
        }
        has_room
    }

    /// For what is there already.
    pub fn grow_regardless(&mut self, amount: usize) {
        if amount > self.amount {
            self.shares.0.lock().add(self.account, amount - self.amount);
            self.amount = amount;
        }
    }
}

impl<S: Deref<Target = Shares>> Drop for Claim<S> {
    fn drop(&mut self) {
        if self.amount > 0 {
            self.shares.0.lock().release(self.account, self.amount);
        }
    }
}

/// Dropped if a waiter gives up. That must be before its receiver is, so that it is either still
/// in the queue or has been admitted.
struct Place<'a> {
    shares: &'a Shares,
    account: Account,
    arrival: u64,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut ledger = self.shares.0.lock();
        let find = |queue: &VecDeque<Waiter>| {
            queue.binary_search_by_key(&self.arrival, |waiter| waiter.arrival).ok()
        };
        if ledger.take_waiter(self.account, find).is_none() {
            ledger.release(self.account, 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;

    use futures_util::FutureExt;

    use super::*;

    type Waiting<'a> = Pin<Box<dyn Future<Output = Claim<&'a Shares>> + 'a>>;

    fn take_all<'a>(shares: &'a Shares, owner: &str) -> Vec<Claim<&'a Shares>> {
        let one = || Claim::in_turn(shares, Account::of(owner)).now_or_never();
        std::iter::from_fn(one).collect()
    }

    fn wait<'a>(shares: &'a Shares, owner: &str) -> Waiting<'a> {
        let mut waiting: Waiting = Box::pin(Claim::in_turn(shares, Account::of(owner)));
        assert!(waiting.as_mut().now_or_never().is_none());
        waiting
    }

    #[test]
    fn a_lone_caller_fills_the_limit_and_each_further_one_leaves_room_for_the_next() {
        let shares = Shares::new(256);
        let claims = ["a", "b", "c", "d"].map(|owner| take_all(&shares, owner));
        assert_eq!(claims.each_ref().map(Vec::len), [256, 32, 16, 8]);
        drop(claims);
        assert_eq!((shares.used(), shares.0.lock().held.len()), (0, 0));
    }

    #[test]
    fn a_caller_with_many_servers_takes_no_more_of_the_reserve_than_one_with_two() {
        let shares = Shares::new(256);
        let take = |server| {
            let one = || Claim::in_turn(&shares, Account::of("a").at(server)).now_or_never();
            std::iter::from_fn(one).collect::<Vec<_>>()
        };
        let claims = ["first", "second", "third"].map(take);
        assert_eq!(claims.each_ref().map(Vec::len), [256, 32, 0]);
        assert_eq!(take_all(&shares, "b").len(), 16);
    }

    #[test]
    fn claims_stay_within_the_limit_unless_alone() {
        let shares = Shares::new(10);
        let claim = |amount| {
            let mut claim = Claim::regardless(&shares, Account::COMMON, 0);
            claim.grow_to(amount).then_some(claim)
        };
        let (mut first, second) = (claim(6).unwrap(), claim(4).unwrap());
        assert!(claim(1).is_none() && !first.grow_to(7));
        assert_eq!(shares.used(), 10);
        drop(second);
        assert!(first.grow_to(50) && claim(1).is_none());
        drop(first);
        assert_eq!(shares.used(), 0);
    }

    #[test]
    fn the_waiter_that_holds_least_goes_first() {
        let shares = Shares::new(4);
        let (mut many, few) = (take_all(&shares, "a"), take_all(&shares, "b"));
        let [mut early, mut late, mut last] = ["a", "c", "d"].map(|owner| wait(&shares, owner));
        many.pop();
        let admitted = late.as_mut().now_or_never().unwrap();
        assert!(early.as_mut().now_or_never().is_none() && last.as_mut().now_or_never().is_none());
        drop((few, admitted, last));
        assert!(early.now_or_never().is_some());
    }

    #[test]
    fn a_waiter_that_gives_up_leaves_nothing_behind() {
        let shares = Shares::new(1);
        let held = take_all(&shares, "a");
        let (admitted, queued) = (wait(&shares, "a"), wait(&shares, "a"));
        drop((queued, held));
        assert_eq!(shares.used(), 1);
        drop(admitted);
        assert_eq!((shares.used(), shares.0.lock().waiting.len()), (0, 0));
    }
}
