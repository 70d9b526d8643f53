//! Counters of different values, which are called their members.
//!
//! A counter knows how many rows it has, and an expired member stays until its place is needed.
//! So a call never counts rows: it looks up its own members, and the oldest if the counter is full.

mod row;
mod uses;

pub use row::{MemberRow, Wanted};
use rusqlite::{Connection, OptionalExtension, Result};

use super::counters::SLIDING;
use crate::model::window_name;
use crate::status::{MAX_REPORTED, QuotaUse};
use crate::{Moment, Window};

/// The counters that have live members at `now`, and whether some were left out.
pub fn in_use(db: &Connection, now: i64) -> Result<(Vec<QuotaUse>, bool)> {
    let mut live = db.prepare_cached(
        "SELECT count(*), ifnull(min(time), 0) FROM members WHERE counter = ? AND time > ?",
    )?;
    let mut select = db.prepare_cached(
        "SELECT id, start, seconds, size, max, plugin, name, scope, nullif(server, ''), nullif(holder, '')
         FROM member_counters
         WHERE expires > ?1 AND start <= ?1 AND max(start, latest) + seconds * 1000 > ?1
         ORDER BY expires DESC",
    )?;
    let mut rows = select.query([now])?;
    let mut quotas = Vec::new();
    for _ in 0..MAX_REPORTED {
        let Some(row) = rows.next()? else { return Ok((quotas, false)) };
        let (id, start, seconds): (i64, i64, u32) = (row.get(0)?, row.get(1)?, row.get(2)?);
        let window =
            if start == SLIDING { Window::Sliding(seconds) } else { Window::Fixed(seconds) };
        let (used, since): (u32, i64) = match window {
            Window::Fixed(_) => (row.get(3)?, start),
            Window::Sliding(_) => {
                live.query_row([id, now - window.millis()], |it| it.try_into())?
            }
        };
        if used > 0 {
            quotas.push(QuotaUse {
                plugin: row.get(5)?,
                counter: row.get(6)?,
                scope: row.get(7)?,
                server: row.get(8)?,
                holder: row.get(9)?,
                window: window_name(window),
                seconds,
                used: used.into(),
                max: row.get::<_, u32>(4)?.into(),
                frees_at: Moment(since + window.millis()),
            });
        }
    }
    Ok((quotas, rows.next()?.is_some()))
}

/// Removes up to `budget` rows of expired counters, and tells whether more may be left.
pub fn sweep(db: &Connection, now: i64, mut budget: i64) -> Result<bool> {
    let mut oldest = db.prepare_cached(
        "SELECT id FROM member_counters WHERE expires <= ? ORDER BY expires LIMIT 1",
    )?;
    while budget > 0 {
        let Some(id) = oldest.query_row([now], |row| row.get(0)).optional()? else {
            return Ok(false);
        };
        let dropped = drop_oldest(db, id, i64::MAX, budget)?;
        if dropped < budget {
            db.prepare_cached("DELETE FROM member_counters WHERE id = ?")?.execute([id])?;
        } else {
            // A call may use the counter again before the next step.
            db.prepare_cached("UPDATE member_counters SET size = size - ? WHERE id = ?")?
                .execute([dropped, id])?;
        }
        budget -= dropped + 1;
    }
    Ok(true)
}

/// Removes a counter's oldest members that were last used by `time`, and tells how many.
fn drop_oldest(db: &Connection, id: i64, time: i64, limit: i64) -> Result<i64> {
    let mut delete = db.prepare_cached(
        "DELETE FROM members WHERE counter = ?1 AND digest IN
         (SELECT digest FROM members WHERE counter = ?1 AND time <= ?2 ORDER BY time LIMIT ?3)",
    )?;
    Ok(delete.execute([id, time, limit])? as i64)
}
