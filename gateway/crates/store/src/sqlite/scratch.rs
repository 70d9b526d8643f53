//! Counters and keys for a replay. They work as the real ones do, but on the caller's own thread:
//! handing each call to the writer would take longer than judging it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::database::Database;
use super::quota_batch::{ChargeResult, QuotaBatch};
use super::{counters, history, keys, members};
use crate::history::Append;
use crate::keys::{Key, Swap};
use crate::model::Taken;
use crate::{Cause, Charge, ManualClock, Store, StoreError};

/// Clones share one state.
#[derive(Clone)]
pub struct Scratch {
    state: Arc<Mutex<State>>,
    /// Keys expire by it.
    pub clock: ManualClock,
}

struct State {
    database: Database,
    /// By the id after which each is due, and its own: one for each call that was in flight.
    refunds: BTreeMap<(i64, i64), Vec<Taken>>,
}

/// The quota that one recorded call needs.
pub struct Demand {
    /// Its row's, which orders it among the refunds.
    pub id: i64,
    pub time: i64,
    pub charges: Vec<(Charge, Cause)>,
    /// If not, the charges are only weighed.
    pub runs: bool,
    pub refunded_after: Option<i64>,
}

impl Scratch {
    pub fn new() -> Result<Self, StoreError> {
        let state = State { database: Database::in_memory()?, refunds: BTreeMap::new() };
        Ok(Self { state: Arc::new(Mutex::new(state)), clock: ManualClock::default() })
    }

    /// Meets the demands in order. Gives the cause of the charge that did not fit, for each.
    pub fn meet(&self, demands: &[Demand]) -> Result<Vec<Option<Cause>>, StoreError> {
        let times = || demands.iter().map(|demand| demand.time);
        let Some((earliest, latest)) = times().min().zip(times().max()) else {
            return Ok(Vec::new());
        };
        let State { database, refunds } = &mut *self.state.lock();
        database.write(|db| {
            counters::sweep(db, earliest, i64::MAX)?;
            members::sweep(db, earliest, i64::MAX)?;
            keys::sweep(db, earliest, i64::MAX)?;
            history::sweep(db, earliest, i64::MAX)?;
            let mut quotas = QuotaBatch::new(db, latest);
            let mut causes = Vec::with_capacity(demands.len());
            for Demand { id, time, charges, runs, refunded_after } in demands {
                while let Some(due) = refunds.first_entry().filter(|it| it.key().0 < *id) {
                    quotas.refund(&due.remove())?;
                }
                let exceeded = if *runs {
                    match quotas.charge(*time, charges)? {
                        ChargeResult::Taken(taken) => {
                            refunds.extend(refunded_after.map(|after| ((after, *id), taken)));
                            None
                        }
                        ChargeResult::Exceeded { charge, .. } => Some(charge),
                    }
                } else {
                    quotas.exceeded(*time, charges)?.map(|(charge, _)| charge)
                };
                causes.push(exceeded.map(|charge| charges[charge].1.clone()));
            }
            quotas.save()?;
            Ok(causes)
        })
    }

    /// Whether [`meet`](Self::meet) can take them.
    pub fn accepts(charges: &[(Charge, Cause)]) -> Result<(), StoreError> {
        Charge::check_windows(charges)
    }

    pub fn get_key(&self, namespace: &str, key: String) -> Result<Option<String>, StoreError> {
        let key = Key::new(namespace, key)?;
        self.state.lock().database.write(|db| key.get(db, self.clock.now()))
    }

    pub fn swap_key(
        &self,
        owner: &str,
        namespace: &str,
        key: String,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> Result<bool, StoreError> {
        let swap = Swap::new(Key::new(namespace, key)?, expected, value, ttl)?.by(owner);
        self.state.lock().database.write(|db| swap.apply(db, self.clock.now()))?
    }

    pub fn append(
        &self,
        owner: &str,
        namespace: &str,
        key: String,
        entry: String,
        ttl: Duration,
    ) -> Result<(), StoreError> {
        let append = Append::new(owner, Key::new(namespace, key)?, entry, ttl)?;
        self.state.lock().database.write(|db| history::append(db, &[append], self.clock.now()))
    }

    pub fn history(&self, namespace: &str, key: String) -> Result<Vec<String>, StoreError> {
        let key = Key::new(namespace, key)?;
        self.state.lock().database.write(|db| history::entries(db, &key, self.clock.now()))
    }

    /// Copies the live keys of one namespace, which then last for the whole replay.
    pub async fn copy_keys(&self, from: &Store, namespace: &str) -> Result<(), StoreError> {
        for (key, value) in from.0.backend.live_keys(namespace).await? {
            self.swap_key("", namespace, key, None, Some(value), None)?;
        }
        Ok(())
    }
}
