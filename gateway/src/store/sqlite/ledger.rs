//! The charges and refunds of one transaction. Each counter is read once and written once.

use std::collections::HashMap;
use std::time::Duration;

use rusqlite::{Connection, Result};

use super::Sqlite;
use super::counters::{Tally, window_start};
use crate::store::model::{Excess, Taken};
use crate::store::{Cause, Charge, Counter, StoreError};

pub enum Verdict {
    Taken(Vec<Taken>),
    Exceeded { charge: usize, retry_after: Option<Duration> },
}

/// The wait of a charge that can never fit.
const FOREVER: i64 = i64::MAX;

pub struct Ledger<'a> {
    db: &'a Connection,
    now: i64,
    may_write: bool,
    tallies: Vec<Tally>,
    /// Indexes into `tallies`, by window start and counter.
    index: HashMap<i64, HashMap<Counter, usize>>,
}

impl Sqlite {
    pub async fn weigh(
        &self,
        time: u64,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Option<Excess>, StoreError> {
        self.read(move |db, now| {
            Ledger { may_write: false, ..Ledger::new(db, now) }
                .exceeded(time.cast_signed(), &charges)
        })
        .await
    }
}

impl<'a> Ledger<'a> {
    pub fn new(db: &'a Connection, now: i64) -> Self {
        Self { db, now, may_write: true, tallies: Vec::new(), index: HashMap::new() }
    }

    /// Takes all of one call's charges, or none.
    pub fn charge(&mut self, time: i64, charges: &[(Charge, Cause)]) -> Result<Verdict> {
        let sums = match self.weigh(time, charges)? {
            Ok(sums) => sums,
            Err((charge, retry_after)) => return Ok(Verdict::Exceeded { charge, retry_after }),
        };
        let taken = sums.into_iter().filter(|&(_, amount)| amount > 0).map(|(tally, amount)| {
            let tally = &mut self.tallies[tally];
            let (id, counted) = tally.take(self.db, time, amount, self.now)?;
            Ok(Taken { counter: tally.counter.clone(), id, counted, amount })
        });
        taken.collect::<Result<_>>().map(Verdict::Taken)
    }

    /// What would keep the charges from being taken now.
    pub fn exceeded(&mut self, time: i64, charges: &[(Charge, Cause)]) -> Result<Option<Excess>> {
        Ok(self.weigh(time, charges)?.err())
    }

    /// Gives the amount to take from each tally, if all fit.
    fn weigh(
        &mut self,
        time: i64,
        charges: &[(Charge, Cause)],
    ) -> Result<Result<Vec<(usize, u128)>, Excess>> {
        // Charges on one counter add up, and the sum must be within the limit of each.
        let mut sums: Vec<(usize, u128)> = Vec::with_capacity(charges.len());
        let mut sum_of_charge = Vec::with_capacity(charges.len());
        for (charge, _) in charges {
            let tally = self.tally(&charge.counter, time)?;
            let position = sums.iter().position(|&(other, _)| other == tally).unwrap_or(sums.len());
            if position == sums.len() {
                sums.push((tally, 0));
            }
            sums[position].1 += u128::from(charge.amount);
            sum_of_charge.push(position);
        }

        let (mut slowest, mut longest) = (0, 0);
        for (index, ((charge, _), position)) in charges.iter().zip(sum_of_charge).enumerate() {
            let ((tally, amount), max) = (sums[position], u128::from(charge.max));
            let wait = if amount > max {
                FOREVER
            } else {
                self.tallies[tally].wait(self.db, time, amount, max)?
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
            let tally = self.tally(counter, *counted)?;
            self.tallies[tally].give_back(self.db, *id, *counted, *amount)?;
        }
        Ok(())
    }

    pub fn save(self) -> Result<()> {
        self.tallies.iter().try_for_each(|tally| tally.save(self.db))
    }

    fn tally(&mut self, counter: &Counter, time: i64) -> Result<usize> {
        let start = window_start(counter.window, time);
        let loaded = self.index.entry(start).or_default();
        if let Some(&index) = loaded.get(counter) {
            return Ok(index);
        }
        let mut tally = Tally::load(self.db, counter.clone(), start)?;
        if self.may_write {
            tally.recover_from_future(self.db, time.max(self.now))?;
        }
        loaded.insert(counter.clone(), self.tallies.len());
        self.tallies.push(tally);
        Ok(self.tallies.len() - 1)
    }
}
