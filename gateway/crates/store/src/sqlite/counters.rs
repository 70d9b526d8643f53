//! One counter: what it holds, how long a call must wait, and its rows.
//!
//! A fixed window is a row with a total. A sliding counter's total runs on for ever, and each hit
//! notes what the total was before it. The use since any moment is then one seek and a
//! subtraction, however many hits there are.

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::cutoff;
use crate::model::{columns, window_name};
use crate::status::{MAX_REPORTED, QuotaUse};
use crate::text::bounded;
use crate::{Counter, Moment, Window};

/// How long counts outlive their window, in milliseconds, for calls that arrive late and clocks
/// that step back. Far longer than any call spends between its arrival and the store.
pub const GRACE: i64 = 5 * 60_000;

/// Expiry is rounded up to this many milliseconds, so that a busy counter seldom rewrites its index.
const EXPIRY_STEP: i64 = 60_000;

/// A counter gains at most 1,000 hits a second, and once a second drops up to this many old ones.
const HITS_PER_TRIM: i64 = 2000;

/// The `start` of a sliding counter.
pub const SLIDING: i64 = -1;

/// The wait of a charge that can never fit.
pub const FOREVER: i64 = i64::MAX;

pub fn round_expiry(time: i64) -> i64 {
    (time / EXPIRY_STEP + 1) * EXPIRY_STEP
}

/// With the counter itself, names the row that a charge at `time` belongs to.
pub fn window_start(window: Window, time: i64) -> i64 {
    match window {
        Window::Fixed(_) => time - time % window.millis(),
        Window::Sliding(_) => SLIDING,
    }
}

/// A counter's row, held in memory for the length of one transaction.
pub struct CounterRow {
    window: Window,
    start: i64,
    /// `None` until the first charge, so that refused calls add no rows.
    id: Option<i64>,
    total: u128,
    /// The limit as stored, and the lowest that this transaction's calls were held to.
    max: u128,
    lowest_max: Option<u128>,
    latest: i64,
    expires: i64,
    changed: bool,
    /// The last answer of `total_until`, which the calls of one millisecond share.
    last_seek: Option<(i64, u128)>,
}

impl CounterRow {
    pub fn load(db: &Connection, counter: &Counter, start: i64) -> Result<Self> {
        let [plugin, name, scope, server, holder] = columns(counter).map(bounded);
        let (id, total, latest, expires, max) = db
            .prepare_cached(
                "SELECT id, total, latest, expires, max FROM counters WHERE plugin = ? AND name = ? AND scope = ?
                 AND server = ? AND holder = ? AND seconds = ? AND start = ?",
            )?
            .query_row(params![plugin, name, scope, server, holder, counter.window.seconds(), start], |row| {
                Ok((row.get(0)?, sum(row, 1)?, row.get(2)?, row.get(3)?, sum(row, 4)?))
            })
            .optional()?
            .unwrap_or((None, 0, -1, 0, 0));
        Ok(Self {
            window: counter.window,
            start,
            id,
            total,
            max,
            lowest_max: None,
            latest,
            expires,
            changed: false,
            last_seek: None,
        })
    }

    /// How many milliseconds after `time` an `amount` of at most `max` fits; 0 if it does now.
    pub fn wait(&mut self, db: &Connection, time: i64, amount: u128, max: u128) -> Result<i64> {
        self.lowest_max = Some(self.lowest_max.map_or(max, |lowest| lowest.min(max)));
        let span = self.window.millis();
        let excess = (self.total + amount).saturating_sub(max);
        if excess == 0 {
            return Ok(0);
        }
        if self.start != SLIDING {
            return Ok(self.start + span - time);
        }
        // Hits newer than `time` count too: each shares some span with this call.
        let edge = time - span;
        if self.total_until(db, edge)? >= excess {
            return Ok(0);
        }
        // Find the hit that has to leave the window. It is most often the oldest, so try that
        // first, and then bisect.
        let mut low = self.hit_after(db, edge)?.map_or(self.latest, |(time, _)| time);
        let (mut probe, mut high) = (low, self.latest);
        while low < high {
            match self.hit_after(db, probe)? {
                Some((next, total_before)) if total_before < excess => low = next,
                _ => high = probe,
            }
            probe = low.midpoint(high);
        }
        Ok(low - edge)
    }

    /// Adds `amount`, and gives the row's id and the time at which it was counted.
    pub fn take(
        &mut self,
        db: &Connection,
        counter: &Counter,
        time: i64,
        amount: u128,
        now: i64,
    ) -> Result<(i64, i64)> {
        let span = self.window.millis();
        let counted = if self.start == SLIDING { time.max(self.latest) } else { time };
        let end = if self.start == SLIDING { counted } else { self.start } + span;
        // Expiry is on the machine's clock, which a test's or a replay's times need not follow.
        let id = self.keep_until(db, counter, now + (end - time) + GRACE)?;
        if self.start == SLIDING && counted > self.latest {
            if counted / 1000 > self.latest / 1000 {
                let doubted = now - cutoff::at(db, now)?;
                drop_hits(db, id, counted - doubted - span - GRACE, HITS_PER_TRIM)?;
            }
            add_hit(db, id, counted, self.total)?;
            self.latest = counted;
        }
        self.total += amount;
        self.changed = true;
        Ok((id, counted))
    }

    /// Undoes a `take`, unless what it was counted in has been removed since.
    pub fn give_back(
        &mut self,
        db: &Connection,
        id: i64,
        counted: i64,
        amount: u128,
    ) -> Result<()> {
        if self.id != Some(id) {
            return Ok(());
        }
        if self.start == SLIDING {
            let hits: Vec<(i64, u128)> = db
                .prepare_cached("SELECT time, total_before FROM hits WHERE counter = ? AND time >= ? ORDER BY time")?
                .query_map([id, counted], hit)?
                .collect::<Result<_>>()?;
            let Some((&(time, total_before), later)) = hits.split_first() else { return Ok(()) };
            let total_after = later.first().map_or(self.total, |&(_, total)| total);
            if time != counted || total_after < total_before + amount {
                return Ok(());
            }
            let mut lower = db.prepare_cached(
                "UPDATE hits SET total_before = ? WHERE counter = ? AND time = ?",
            )?;
            for (time, total_before) in later {
                lower.execute(params![
                    total_before.saturating_sub(amount).to_be_bytes(),
                    id,
                    time
                ])?;
            }
            self.last_seek = None;
        }
        self.total = self.total.saturating_sub(amount);
        self.changed = true;
        Ok(())
    }

    /// Moves hits that lie far in the future to the present. Otherwise a clock that was once set
    /// years ahead would keep the counter full for years.
    pub fn recover_from_future(
        &mut self,
        db: &Connection,
        counter: &Counter,
        present: i64,
    ) -> Result<()> {
        let Some(id) = self.id.filter(|_| self.latest > present + GRACE) else { return Ok(()) };
        let total_before = self.total_until(db, present - 1)?;
        db.prepare_cached("DELETE FROM hits WHERE counter = ? AND time >= ?")?
            .execute([id, present])?;
        add_hit(db, id, present, total_before)?;
        (self.latest, self.expires, self.changed, self.last_seek) = (present, 0, true, None);
        self.keep_until(db, counter, present + self.window.millis() + GRACE).map(drop)
    }

    pub fn save(&self, db: &Connection) -> Result<()> {
        let max = self.lowest_max.unwrap_or(self.max);
        if self.changed || (self.id.is_some() && max != self.max) {
            let mut update = db.prepare_cached(
                "UPDATE counters SET total = ?, max = ?, latest = ? WHERE id = ?",
            )?;
            update.execute(params![
                self.total.to_be_bytes(),
                max.to_be_bytes(),
                self.latest,
                self.id
            ])?;
        }
        Ok(())
    }

    /// Sees to it that the row exists until `expires` at least, and gives its id.
    fn keep_until(&mut self, db: &Connection, counter: &Counter, expires: i64) -> Result<i64> {
        if let Some(id) = self.id.filter(|_| expires <= self.expires) {
            return Ok(id);
        }
        self.expires = round_expiry(expires);
        if let Some(id) = self.id {
            db.prepare_cached("UPDATE counters SET expires = ? WHERE id = ?")?
                .execute([self.expires, id])?;
            return Ok(id);
        }
        let [plugin, name, scope, server, holder] = columns(counter).map(bounded);
        let seconds = self.window.seconds();
        let id = db
            .prepare_cached(
                "INSERT INTO counters (plugin, name, scope, server, holder, seconds, start, expires, total, max, latest)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, zeroblob(16), zeroblob(16), -1)",
            )?
            .insert(params![plugin, name, scope, server, holder, seconds, self.start, self.expires])?;
        self.id = Some(id);
        Ok(id)
    }

    /// The sum of all that was counted at or before `time`.
    fn total_until(&mut self, db: &Connection, time: i64) -> Result<u128> {
        let total = match self.last_seek {
            Some((sought, total)) if sought == time => total,
            _ => self.hit_after(db, time)?.map_or(self.total, |(_, total_before)| total_before),
        };
        self.last_seek = Some((time, total));
        Ok(total)
    }

    fn hit_after(&self, db: &Connection, time: i64) -> Result<Option<(i64, u128)>> {
        db.prepare_cached("SELECT time, total_before FROM hits WHERE counter = ? AND time > ? ORDER BY time LIMIT 1")?
            .query_row(params![self.id, time], hit)
            .optional()
    }
}

/// The counters that hold something at `now`, and whether some were left out.
pub fn in_use(db: &Connection, now: i64) -> Result<(Vec<QuotaUse>, bool)> {
    let mut oldest_hit = db.prepare_cached(
        "SELECT time, total_before FROM hits WHERE counter = ? AND time > ? ORDER BY time LIMIT 1",
    )?;
    let mut select = db.prepare_cached(
        "SELECT id, start, seconds, total, max, plugin, name, scope, nullif(server, ''), nullif(holder, '')
         FROM counters WHERE expires > ?1 AND start <= ?1 AND max(start, latest) + seconds * 1000 > ?1
         ORDER BY expires DESC",
    )?;
    let mut rows = select.query([now])?;
    let mut quotas = Vec::new();
    for _ in 0..MAX_REPORTED {
        let Some(row) = rows.next()? else { return Ok((quotas, false)) };
        let (id, start, seconds): (i64, i64, u32) = (row.get(0)?, row.get(1)?, row.get(2)?);
        let window =
            if start == SLIDING { Window::Sliding(seconds) } else { Window::Fixed(seconds) };
        let total = sum(row, 3)?;
        let (since, total_before) = match window {
            Window::Fixed(_) => (start, 0),
            Window::Sliding(_) => oldest_hit
                .query_row([id, now - window.millis()], hit)
                .optional()?
                .unwrap_or((0, total)),
        };
        if total > total_before {
            quotas.push(QuotaUse {
                plugin: row.get(5)?,
                counter: row.get(6)?,
                scope: row.get(7)?,
                server: row.get(8)?,
                holder: row.get(9)?,
                window: window_name(window),
                seconds,
                used: total - total_before,
                max: sum(row, 4)?,
                frees_at: Moment(since + window.millis()),
            });
        }
    }
    Ok((quotas, rows.next()?.is_some()))
}

/// Removes up to `budget` rows of expired counters, and tells whether more may be left.
pub fn sweep(db: &Connection, now: i64, mut budget: i64) -> Result<bool> {
    let mut oldest =
        db.prepare_cached("SELECT id FROM counters WHERE expires <= ? ORDER BY expires LIMIT 1")?;
    while budget > 0 {
        let Some(id) = oldest.query_row([now], |row| row.get(0)).optional()? else {
            return Ok(false);
        };
        budget -= drop_hits(db, id, i64::MAX, budget)?;
        if budget > 0 {
            db.prepare_cached("DELETE FROM counters WHERE id = ?")?.execute([id])?;
            budget -= 1;
        }
    }
    Ok(true)
}

fn add_hit(db: &Connection, id: i64, time: i64, total_before: u128) -> Result<()> {
    let mut insert =
        db.prepare_cached("INSERT INTO hits (counter, time, total_before) VALUES (?, ?, ?)")?;
    insert.execute(params![id, time, total_before.to_be_bytes()]).map(drop)
}

/// Removes a counter's oldest hits before `time`, and tells how many.
fn drop_hits(db: &Connection, id: i64, time: i64, limit: i64) -> Result<i64> {
    let mut delete = db.prepare_cached(
        "DELETE FROM hits WHERE counter = ?1 AND time <=
         (SELECT max(time) FROM (SELECT time FROM hits WHERE counter = ?1 AND time < ?2 ORDER BY time LIMIT ?3))",
    )?;
    Ok(delete.execute([id, time, limit])? as i64)
}

fn hit(row: &Row) -> Result<(i64, u128)> {
    Ok((row.get(0)?, sum(row, 1)?))
}

fn sum(row: &Row, column: usize) -> Result<u128> {
    row.get(column).map(u128::from_be_bytes)
}
