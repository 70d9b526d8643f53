//! One counter of members: how long a call must wait, and what it leaves behind.

use indexmap::IndexMap;
use rusqlite::{Connection, OptionalExtension, Result, params};

use super::uses::Uses;
use crate::model::{Member, columns};
use crate::sqlite::counters::{FOREVER, GRACE, SLIDING, round_expiry};
use crate::text::bounded;
use crate::{Counter, MAX_MEMBERS, Window};

/// What one call asks of one counter.
pub struct Wanted {
    /// With the uses that each has had.
    members: IndexMap<Member, Uses>,
    lowest_max: i64,
    /// A limit and the wait under it, which most of a call's charges share.
    last_wait: Option<(i64, i64)>,
}

impl Wanted {
    pub fn new() -> Self {
        Self { members: IndexMap::new(), lowest_max: i64::MAX, last_wait: None }
    }

    pub fn members(&self) -> impl Iterator<Item = Member> {
        self.members.keys().copied()
    }

    fn stored(&self) -> i64 {
        self.members.values().filter_map(Uses::latest).count() as i64
    }
}

/// A counter's row, held in memory for the length of one transaction.
pub struct MemberRow {
    window: Window,
    start: i64,
    /// `None` until the first charge, so that refused calls add no rows.
    id: Option<i64>,
    size: i64,
    serial: i64,
    /// The limit as stored, and the lowest that this transaction's calls were held to.
    max: i64,
    lowest_max: Option<i64>,
    latest: i64,
    expires: i64,
    changed: bool,
}

impl MemberRow {
    pub fn load(db: &Connection, counter: &Counter, start: i64) -> Result<Self> {
        let [plugin, name, scope, server, holder] = columns(counter).map(bounded);
        let window = counter.window;
        let key = params![plugin, name, scope, server, holder, window.seconds(), start];
        let (id, size, serial, max, latest, expires) = db
            .prepare_cached(
                "SELECT id, size, serial, max, latest, expires FROM member_counters WHERE plugin = ?
                 AND name = ? AND scope = ? AND server = ? AND holder = ? AND seconds = ? AND start = ?",
            )?
            .query_row(key, |row| row.try_into())
            .optional()?
            .unwrap_or((None, 0, 0, 0, -1, 0));
        let (lowest_max, changed) = (None, false);
        Ok(Self { window, start, id, size, serial, max, lowest_max, latest, expires, changed })
    }

    pub fn want(&self, db: &Connection, wanted: &mut Wanted, member: Member) -> Result<()> {
        wanted.members.insert(member, self.uses(db, member)?);
        Ok(())
    }

    /// How many milliseconds after `time` the charge for one of the wanted members fits; 0 if it
    /// does now.
    pub fn wait(
        &mut self,
        db: &Connection,
        time: i64,
        wanted: &mut Wanted,
        member: Member,
        max: u64,
    ) -> Result<i64> {
        let max = max.min(MAX_MEMBERS).cast_signed();
        wanted.lowest_max = wanted.lowest_max.min(max);
        self.lowest_max = Some(self.lowest_max.map_or(max, |lowest| lowest.min(max)));
        if wanted.members[&member].latest().is_some_and(|used| self.time_left(used, time) > 0) {
            return Ok(0);
        }
        let wait = match wanted.last_wait {
            Some((last_max, wait)) if last_max == max => wait,
            _ => self.wait_for_room(db, time, wanted, max)?,
        };
        wanted.last_wait = Some((max, wait));
        Ok(wait)
    }

    fn wait_for_room(&self, db: &Connection, time: i64, wanted: &Wanted, max: i64) -> Result<i64> {
        let room = max - wanted.members.len() as i64;
        if room < 0 {
            return Ok(FOREVER);
        }
        // So many of the other members, the oldest, must have expired.
        let mut excess = self.size - wanted.stored() - room;
        if excess <= 0 {
            return Ok(0);
        }
        if self.start != SLIDING {
            return Ok(self.time_left(time, time));
        }
        let mut select =
            db.prepare_cached("SELECT digest, time FROM members WHERE counter = ? ORDER BY time")?;
        let mut oldest = select.query([self.id])?;
        while let Some(row) = oldest.next()? {
            excess -= i64::from(!wanted.members.contains_key(&row.get::<_, Member>(0)?));
            if excess == 0 {
                return Ok(self.time_left(row.get(1)?, time));
            }
        }
        // Only if rows were removed by hand.
        Ok(self.window.millis())
    }

    /// Adds or renews the members. Gives the row's id, the call's serial and the time at which it
    /// was counted.
    pub fn take(
        &mut self,
        db: &Connection,
        counter: &Counter,
        time: i64,
        wanted: &mut Wanted,
        now: i64,
    ) -> Result<(i64, i64, i64)> {
        let span = self.window.millis();
        let counted = time.max(self.latest);
        let end = if self.start == SLIDING { counted } else { self.start } + span;
        // Expiry is on the machine's clock, which a test's or a replay's times need not follow.
        let id = self.keep_until(db, counter, now + (end - time) + GRACE)?;
        self.size += wanted.members.len() as i64 - wanted.stored();
        (self.serial, self.changed) = (self.serial + 1, true);
        for (&member, uses) in &mut wanted.members {
            uses.add(self.serial, counted);
            self.write(db, member, uses)?;
        }
        if self.start == SLIDING {
            self.latest = counted;
            let surplus = self.size - wanted.lowest_max;
            if surplus > 0 {
                self.size -= super::drop_oldest(db, id, counted - span, surplus)?;
            }
        }
        Ok((id, self.serial, counted))
    }

    /// Undoes one member's part of a `take`, unless that use is no longer on record.
    pub fn give_back(
        &mut self,
        db: &Connection,
        id: i64,
        member: Member,
        serial: i64,
    ) -> Result<()> {
        let mut uses = self.uses(db, member)?;
        if self.id != Some(id) || !uses.remove(serial) {
            return Ok(());
        }
        if uses.latest().is_some() {
            return self.write(db, member, &uses);
        }
        db.prepare_cached("DELETE FROM members WHERE counter = ? AND digest = ?")?
            .execute(params![id, member])?;
        (self.size, self.changed) = (self.size - 1, true);
        Ok(())
    }

    /// Counts uses that lie far in the future as made at present. Otherwise a clock that was once
    /// set years ahead would keep the counter full for years.
    pub fn recover_from_future(
        &mut self,
        db: &Connection,
        counter: &Counter,
        present: i64,
        may_write: bool,
    ) -> Result<()> {
        if self.latest <= present + GRACE {
            return Ok(());
        }
        self.latest = present;
        if may_write {
            db.prepare_cached(
                "UPDATE members SET time = ?1, uses = ?2 WHERE counter = ?3 AND time > ?1",
            )?
            .execute(params![present, Uses::kept_at(present).to_bytes(), self.id])?;
            (self.expires, self.changed) = (0, true);
            self.keep_until(db, counter, present + self.window.millis() + GRACE)?;
        }
        Ok(())
    }

    pub fn save(&self, db: &Connection) -> Result<()> {
        let max = self.lowest_max.unwrap_or(self.max);
        if self.changed || (self.id.is_some() && max != self.max) {
            db.prepare_cached(
                "UPDATE member_counters SET size = ?, serial = ?, max = ?, latest = ? WHERE id = ?",
            )?
            .execute(params![self.size, self.serial, max, self.latest, self.id])?;
        }
        Ok(())
    }

    /// For how long after `time` a member that was last used at `used` counts; 0 if it has expired.
    /// A late call is weighed at the time of the newest, since that is when it would be counted.
    fn time_left(&self, used: i64, time: i64) -> i64 {
        let since = if self.start == SLIDING { used.min(self.latest) } else { self.start };
        let end = since + self.window.millis();
        if end > time.max(self.latest) { end - time } else { 0 }
    }

    fn uses(&self, db: &Connection, member: Member) -> Result<Uses> {
        db.prepare_cached("SELECT uses FROM members WHERE counter = ? AND digest = ?")?
            .query_row(params![self.id, member], |row| row.get(0))
            .optional()
            .map(Option::unwrap_or_default)
    }

    fn write(&self, db: &Connection, member: Member, uses: &Uses) -> Result<()> {
        let mut upsert = db.prepare_cached(
            "INSERT INTO members (counter, digest, time, uses) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET time = ?3, uses = ?4",
        )?;
        upsert.execute(params![self.id, member, uses.latest(), uses.to_bytes()]).map(drop)
    }

    /// Sees to it that the row exists until `expires` at least, and gives its id.
    fn keep_until(&mut self, db: &Connection, counter: &Counter, expires: i64) -> Result<i64> {
        if let Some(id) = self.id.filter(|_| expires <= self.expires) {
            return Ok(id);
        }
        self.expires = round_expiry(expires);
        if let Some(id) = self.id {
            db.prepare_cached("UPDATE member_counters SET expires = ? WHERE id = ?")?
                .execute([self.expires, id])?;
            return Ok(id);
        }
        let [plugin, name, scope, server, holder] = columns(counter).map(bounded);
        let seconds = self.window.seconds();
        let id = db
            .prepare_cached(
                "INSERT INTO member_counters (plugin, name, scope, server, holder, seconds, start, expires,
                                              size, serial, max, latest)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0, -1)",
            )?
            .insert(params![plugin, name, scope, server, holder, seconds, self.start, self.expires])?;
        self.id = Some(id);
        Ok(id)
    }
}
