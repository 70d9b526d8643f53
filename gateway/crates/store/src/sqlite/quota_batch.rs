//! The charges and refunds of one transaction. Each counter is read once and written once.

use std::cmp::Reverse;
use std::time::Duration;

use async_trait::async_trait;
use indexmap::{Equivalent, IndexMap};
use rusqlite::{Connection, Result};

use super::Sqlite;
use super::counters::{self, CounterRow, FOREVER, window_start};
use super::members::{self, MemberRow, Wanted};
use crate::backend::Quotas;
use crate::model::{Excess, Share, Taken};
use crate::status::{MAX_REPORTED, QuotaUse, fullest_first};
use crate::{Cause, Charge, Counter, StoreError};

pub enum ChargeResult {
    Taken(Vec<Taken>),
    Exceeded { charge: usize, retry_after: Option<Duration> },
}

/// What one call takes if all of it fits, by the index of each counter's row.
struct Weighed {
    sums: Vec<(usize, u128)>,
    members: IndexMap<usize, Wanted>,
}

/// The longest wait so far, and the first charge that has it.
#[derive(Default)]
struct Slowest(i64, usize);

impl Slowest {
    fn note(&mut self, wait: i64, charge: usize) {
        if (wait, Reverse(charge)) > (self.0, Reverse(self.1)) {
            *self = Self(wait, charge);
        }
    }
}

pub struct QuotaBatch<'a> {
    db: &'a Connection,
    now: i64,
    may_write: bool,
    rows: IndexMap<RowKey, CounterRow>,
    member_rows: IndexMap<RowKey, MemberRow>,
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
        self.read(in_use).await
    }
}

/// The counters of both kinds that hold something at `now`, the fullest first, and whether some
/// were left out.
pub fn in_use(db: &Connection, now: i64) -> Result<(Vec<QuotaUse>, bool)> {
    let (mut quotas, has_more_amounts) = counters::in_use(db, now)?;
    let (of_members, has_more_members) = members::in_use(db, now)?;
    quotas.extend(of_members);
    let is_partial = has_more_amounts || has_more_members || quotas.len() > MAX_REPORTED;
    let mut quotas = fullest_first(quotas);
    quotas.truncate(MAX_REPORTED);
    Ok((quotas, is_partial))
}

impl<'a> QuotaBatch<'a> {
    pub fn new(db: &'a Connection, now: i64) -> Self {
        Self { db, now, may_write: true, rows: IndexMap::new(), member_rows: IndexMap::new() }
    }

    /// Takes all of one call's charges, or none.
    pub fn charge(&mut self, time: i64, charges: &[(Charge, Cause)]) -> Result<ChargeResult> {
        let Weighed { sums, members } = match self.weigh(time, charges)? {
            Ok(weighed) => weighed,
            Err((charge, retry_after)) => {
                return Ok(ChargeResult::Exceeded { charge, retry_after });
            }
        };
        let mut taken = Vec::with_capacity(charges.len());
        for (index, amount) in sums.into_iter().filter(|&(_, amount)| amount > 0) {
            let (RowKey(counter, _), row) = self.rows.get_index_mut(index).expect("it was loaded");
            let (id, counted) = row.take(self.db, counter, time, amount, self.now)?;
            taken.push(Taken {
                counter: counter.clone(),
                id,
                counted,
                share: Share::Amount(amount),
            });
        }
        for (index, mut wanted) in members {
            let (RowKey(counter, _), row) =
                self.member_rows.get_index_mut(index).expect("it was loaded");
            let (id, serial, counted) = row.take(self.db, counter, time, &mut wanted, self.now)?;
            let shares = wanted.members().map(|member| Share::Use(member, serial));
            taken.extend(shares.map(|share| Taken {
                counter: counter.clone(),
                id,
                counted,
                share,
            }));
        }
        Ok(ChargeResult::Taken(taken))
    }

    /// What would keep the charges from being taken now.
    pub fn exceeded(&mut self, time: i64, charges: &[(Charge, Cause)]) -> Result<Option<Excess>> {
        Ok(self.weigh(time, charges)?.err())
    }

    fn weigh(&mut self, time: i64, charges: &[(Charge, Cause)]) -> Result<Result<Weighed, Excess>> {
        let mut slowest = Slowest::default();
        let sums = self.weigh_amounts(time, charges, &mut slowest)?;
        let members = self.weigh_members(time, charges, &mut slowest)?;
        let Slowest(wait, charge) = slowest;
        let retry_after = (wait != FOREVER).then(|| Duration::from_millis(wait.cast_unsigned()));
        Ok(if wait > 0 { Err((charge, retry_after)) } else { Ok(Weighed { sums, members }) })
    }

    fn weigh_amounts(
        &mut self,
        time: i64,
        charges: &[(Charge, Cause)],
        slowest: &mut Slowest,
    ) -> Result<Vec<(usize, u128)>> {
        let amounts =
            || charges.iter().map(|it| &it.0).enumerate().filter(|(_, it)| it.member.is_none());
        // Charges on one counter add up in the first of them, and the sum must be within the limit of each.
        let mut sums: Vec<(usize, u128)> = Vec::with_capacity(charges.len());
        let first_of = |sums: &[(usize, u128)], at: usize| {
            sums[..at].iter().position(|&(row, _)| row == sums[at].0).unwrap_or(at)
        };
        for (at, (_, charge)) in amounts().enumerate() {
            sums.push((self.load(&charge.counter, time)?, 0));
            let first = first_of(&sums, at);
            sums[first].1 += u128::from(charge.amount);
        }
        for (at, (index, charge)) in amounts().enumerate() {
            let ((row, amount), max) = (sums[first_of(&sums, at)], u128::from(charge.max));
            let wait = if amount > max {
                FOREVER
            } else {
                self.rows[row].wait(self.db, time, amount, max)?
            };
            slowest.note(wait, index);
        }
        Ok(sums)
    }

    fn weigh_members(
        &mut self,
        time: i64,
        charges: &[(Charge, Cause)],
        slowest: &mut Slowest,
    ) -> Result<IndexMap<usize, Wanted>> {
        let (mut wanted, mut asked) = (IndexMap::new(), Vec::new());
        for (index, (charge, _)) in charges.iter().enumerate() {
            let Some(member) = charge.member else { continue };
            let row = self.load_members(&charge.counter, time)?;
            let of_row = wanted.entry(row).or_insert_with(Wanted::new);
            self.member_rows[row].want(self.db, of_row, member)?;
            asked.push((index, row, member, charge.max));
        }
        for (index, row, member, max) in asked {
            let wait = self.member_rows[row].wait(self.db, time, &mut wanted[&row], member, max)?;
            slowest.note(wait, index);
        }
        Ok(wanted)
    }

    pub fn refund(&mut self, taken: &[Taken]) -> Result<()> {
        for &Taken { ref counter, id, counted, share } in taken {
            match share {
                Share::Amount(amount) => {
                    let row = self.load(counter, counted)?;
                    self.rows[row].give_back(self.db, id, counted, amount)?;
                }
                Share::Use(member, serial) => {
                    let row = self.load_members(counter, counted)?;
                    self.member_rows[row].give_back(self.db, id, member, serial)?;
                }
            }
        }
        Ok(())
    }

    pub fn save(self) -> Result<()> {
        self.rows.values().try_for_each(|row| row.save(self.db))?;
        self.member_rows.values().try_for_each(|row| row.save(self.db))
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

    /// As [`Self::load`], for a counter of members.
    fn load_members(&mut self, counter: &Counter, time: i64) -> Result<usize> {
        let start = window_start(counter.window, time);
        if let Some(index) = self.member_rows.get_index_of(&(counter, start)) {
            return Ok(index);
        }
        let mut row = MemberRow::load(self.db, counter, start)?;
        row.recover_from_future(self.db, counter, time.max(self.now), self.may_write)?;
        Ok(self.member_rows.insert_full(RowKey(counter.clone(), start), row).0)
    }
}
