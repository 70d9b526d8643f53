//! Removes the rows that are past retention.

use std::time::Duration;

use rusqlite::{Connection, Result, params};

use super::blocks::{self, ROW_BYTES};
use crate::audit::{Keep, Retention};
use crate::sqlite::cutoff;
use crate::sqlite::database::number;
use crate::status::{INSTANCE_TIMEOUT, REFUSAL_HOURS, hour};

/// Calls wait while a step frees this many bytes of long rows: a few milliseconds.
const STEP_BYTES: i64 = 8 << 20;

impl Keep {
    /// A setting outlives its gateway until the last row written under it has expired.
    pub(crate) fn save(&self, db: &Connection, now: i64) -> Result<()> {
        db.prepare_cached("DELETE FROM audit_retention WHERE file = ? OR expires < ?")?
            .execute(params![self.file, cutoff::at(db, now)?])?;
        if self.file.is_some() && (self.max_age.is_some() || self.max_size.is_some()) {
            let (age, size) = self.limits(Retention::ON_DISK);
            db.prepare_cached("INSERT INTO audit_retention VALUES (?, ?, ?, ?)")?
                .execute(params![self.file, age, size, now + age + INSTANCE_TIMEOUT])?;
        }
        Ok(())
    }
}

/// The most that any stored setting or running gateway asks for.
pub fn in_force(db: &Connection, default: Retention, now: i64) -> Result<Retention> {
    let (age, bytes): (Option<i64>, Option<i64>) = db
        .prepare_cached(
            "SELECT max(max_age), max(max_size) FROM (SELECT max_age, max_size FROM audit_retention
             UNION ALL SELECT max_age, max_size FROM instances WHERE seen > ?)",
        )?
        .query_row([now - INSTANCE_TIMEOUT], |row| row.try_into())?;
    Ok(Retention {
        age: age.map_or(default.age, |age| Duration::from_millis(age.cast_unsigned())),
        bytes: bytes.unwrap_or(default.bytes),
        ..default
    })
}

/// Removes those of the oldest `budget` rows that are past retention, and tells whether more may be left.
pub fn sweep(db: &Connection, default: Retention, now: i64, budget: i64) -> Result<bool> {
    // Only rows that another program has added lack their summary.
    if blocks::summarise_next(db)? {
        return Ok(true);
    }
    let retention = in_force(db, default, now)?;
    let newest = number(db, "SELECT ifnull(max(id), 0) FROM audit")?;
    let too_old = now - retention.age.as_millis() as i64;
    let excess = blocks::size(db)? - retention.bytes;

    let (mut last_seen, mut last_surplus, mut freed) = (0, newest - retention.rows, 0);
    let mut oldest =
        db.prepare_cached(&format!("SELECT id, time, {ROW_BYTES} FROM audit ORDER BY id LIMIT ?"))?;
    for row in oldest.query_map([budget], |row| <(i64, i64, i64)>::try_from(row))? {
        let (id, time, bytes) = row?;
        if freed >= STEP_BYTES {
            break;
        }
        if freed < excess {
            last_surplus = last_surplus.max(id);
        }
        if id <= last_surplus || time < too_old {
            freed += bytes;
        }
        last_seen = id;
    }
    let removed = db
        .prepare_cached("DELETE FROM audit WHERE id <= ? AND (id <= ? OR time < ?)")?
        .execute([last_seen, last_surplus, too_old])?;
    if removed > 0 {
        db.prepare_cached("UPDATE audit_floor SET id = ?")?.execute([newest])?;
        db.prepare_cached(
            "DELETE FROM audit_blocks WHERE block < ifnull((SELECT min(id) FROM audit), ?1 + 1) / ?2",
        )?
        .execute([newest, blocks::ROWS])?;
    }
    super::definitions::sweep(db, too_old)?;
    db.prepare_cached("DELETE FROM audit_refusals WHERE hour < ? OR latest < ?")?
        .execute([hour(now) - REFUSAL_HOURS, too_old])?;
    Ok(removed as i64 == budget || freed >= STEP_BYTES)
}
