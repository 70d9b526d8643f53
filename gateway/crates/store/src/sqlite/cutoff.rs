//! The time by which old rows, counters and keys are removed.
//!
//! A process that starts under a clock that is days ahead cannot tell that from days without use.
//! So after any long gap, removal goes on from where the gap began until the new time has lasted.

use rusqlite::{Connection, Result};

use crate::clock::{GAP_DOUBTED_FOR, LONG_GAP};

/// Far below [`LONG_GAP`], and seldom enough to cost a commit nothing.
const NOTE_EVERY: i64 = 5000;

/// The one row of the table `horizon`.
struct ClockRecord {
    seen: i64,
    jump: i64,
    doubt_ends: i64,
}

impl ClockRecord {
    fn load(db: &Connection) -> Result<Self> {
        let mut select = db.prepare_cached("SELECT seen, jump, doubt_ends FROM horizon")?;
        let (seen, jump, doubt_ends) = select.query_row([], |row| row.try_into())?;
        Ok(Self { seen, jump, doubt_ends })
    }

    /// As `cutoff()` in the Redis scripts.
    fn advanced_to(self, now: i64) -> Self {
        match now - self.seen {
            gap if gap > LONG_GAP && now < self.doubt_ends => {
                Self { seen: now, jump: self.jump + gap, ..self }
            }
            gap if gap > LONG_GAP && self.seen > 0 => {
                Self { seen: now, jump: gap, doubt_ends: now + GAP_DOUBTED_FOR }
            }
            gap if gap < -LONG_GAP || now >= self.doubt_ends => {
                Self { seen: now, jump: 0, doubt_ends: 0 }
            }
            _ => Self { seen: now, ..self },
        }
    }
}

/// `now`, less a jump that is still in doubt.
pub fn at(db: &Connection, now: i64) -> Result<i64> {
    Ok(now - ClockRecord::load(db)?.advanced_to(now).jump)
}

/// The state's word for the time, against which a clock that shows `now` may be wrong.
pub fn evidence(db: &Connection, now: i64) -> Result<i64> {
    let seen = ClockRecord::load(db)?.seen;
    if seen > now { Ok(seen) } else { at(db, now) }
}

/// Notes that the state is in use at `now`.
pub fn note(db: &Connection, now: i64) -> Result<()> {
    let stored = ClockRecord::load(db)?;
    if (now - stored.seen).abs() >= NOTE_EVERY {
        let ClockRecord { seen, jump, doubt_ends } = stored.advanced_to(now);
        db.prepare_cached("UPDATE horizon SET seen = ?, jump = ?, doubt_ends = ?")?
            .execute([seen, jump, doubt_ends])?;
    }
    Ok(())
}
