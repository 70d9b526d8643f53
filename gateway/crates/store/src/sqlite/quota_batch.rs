//! The charges and refunds of one transaction. Each counter is read once and written once.

use std::time::Duration;

use async_trait::async_trait;
use indexmap::{Equivalent, IndexMap};
use rusqlite::{Connection, Result};

use super::Sqlite;
use super::counters::{self, CounterRow, window_start};
use crate::backend::Quotas;
use crate::model::{Excess, Taken};
use crate::status::QuotaUse;
use crate::{Cause, Charge, Counter, StoreError};

pub enum ChargeResult {
    Taken(Vec<Taken>),
    Exceeded { charge: usize, retry_after: Option<Duration> },
}

/// The wait of a charge that can never fit.
const FOREVER: i64 = i64::MAX;

pub struct QuotaBatch<'a> {
    db: &'a Connection,
    now: i64,
    may_write: bool,
    rows: IndexMap<RowKey, CounterRow>,
}

/// A counter, and the start of its window.
#[derive(PartialEq, Eq, Hash)]
struct RowKey(Counter, i64);

impl Equivalent<RowKey> for (&Counter, i64) {
    fn equivalent(&self, RowKey(counter, start): &RowKey) -> bool {
        *self == (counter, *start)
    }
}

#[async_trait]
impl Quotas for Sqlite {
    async fn weigh(
        &self,
        time: u64,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Option<Excess>, StoreError> {
        self.read(move |db, now| {
            QuotaBatch { may_write: false, ..QuotaBatch::new(db, now) }
                .exceeded(time.cast_signed(), &charges)
        })
        .await
    }

    async fn quotas(&self) -> Result<(Vec<QuotaUse>, bool), StoreError> {
        self.read(counters::in_use).await
    }
}

impl<'a> QuotaBatch<'a> {
    pub fn new(db: &'a Connection, now: i64) -> Self {
        Self { db, now, may_write: true, rows: IndexMap::new() }
    }

    /// Takes all of one call's charges, or none.
    pub fn charge(&mut self, time: i64, charges: &[(Charge, Cause)]) -> Result<ChargeResult> {
        let sums = match self.weigh(time, charges)? {
            Ok(sums) => sums,
            Err((charge, retry_after)) => {
                return Ok(ChargeResult::Exceeded { charge, retry_after });
            }
        };
        let mut taken = Vec::with_capacity(sums.len());
        for (index, amount) in sums.into_iter().filter(|&(_, amount)| amount > 0) {
            let (RowKey(counter, _), row) = self.rows.get_index_mut(index).expect("it was loaded");
            let (id, counted) = row.take(self.db, counter, time, amount, self.now)?;
            taken.push(Taken { counter: counter.clone(), id, counted, amount });
        }
        Ok(ChargeResult::Taken(taken))
    }

    /// What would keep the charges from being taken now.
    pub fn exceeded(&mut self, time: i64, charges: &[(Charge, Cause)]) -> Result<Option<Excess>> {
        Ok(self.weigh(time, charges)?.err())
    }

    /// Gives the amount to take from each row, if all fit.
    fn weigh(
        &mut self,
        time: i64,
        charges: &[(Charge, Cause)],
    ) -> Result<Result<Vec<(usize, u128)>, Excess>> {
        // Charges on one counter add up in the first of them, and the sum must be within the limit of each.
        let mut sums: Vec<(usize, u128)> = Vec::with_capacity(charges.len());
        let first_of = |sums: &[(usize, u128)], at: usize| {
            sums[..at].iter().position(|&(row, _)| row == sums[at].0).unwrap_or(at)
        };
        for (index, (charge, _)) in charges.iter().enumerate() {
            sums.push((self.load(&charge.counter, time)?, 0));
            let first = first_of(&sums, index);
            sums[first].1 += u128::from(charge.amount);
        }

        let (mut slowest, mut longest) = (0, 0);
        for (index, (charge, _)) in charges.iter().enumerate() {
            let ((row, amount), max) = (sums[first_of(&sums, index)], u128::from(charge.max));
            let wait = if amount > max {
                FOREVER
            } else {
                self.rows[row].wait(self.db, time, amount, max)?
            };
            if wait > longest {
                (slowest, longest) = (index, wait);
            }
        }
        let retry_after =
            (longest != FOREVER).then(|| Duration::from_millis(longest.cast_unsigned()));
        Ok(if longest > 0 { Err((slowest, retry_after)) } else { Ok(sums) })
    }

    pub fn refund(&mut self, taken: &[Taken]) -> Result<()> {
        for Taken { counter, id, counted, amount } in taken {
            let row = self.load(counter, *counted)?;
            self.rows[row].give_back(self.db, *id, *counted, *amount)?;
        }
        Ok(())
    }

    pub fn save(self) -> Result<()> {
        self.rows.values().try_for_each(|row| row.save(self.db))
    }

    /// Gives the index of the counter's row for `time`.
    fn load(&mut self, counter: &Counter, time: i64) -> Result<usize> {
        let start = window_start(counter.window, time);
        if let Some(index) = self.rows.get_index_of(&(counter, start)) {
            return Ok(index);
        }
        let mut row = CounterRow::load(self.db, counter, start)?;
        if self.may_write {
            row.recover_from_future(self.db, counter, time.max(self.now))?;
        }
        Ok(self.rows.insert_full(RowKey(counter.clone(), start), row).0)
    }
}
