//! The time by which old rows, counters and keys are removed.
//!
//! A process that starts under a clock that is days ahead cannot tell that from days without use.
//! So after any long gap, removal goes on from where the gap began until the new time has lasted.

use rusqlite::{Connection, Result};

use crate::store::clock::{GAP_DOUBTED_FOR, LONG_GAP};

/// Far below [`LONG_GAP`], and seldom enough to cost a commit nothing.
const NOTE_EVERY: i64 = 5000;

struct Horizon {
    seen: i64,
    jump: i64,
    doubt_ends: i64,
}

impl Horizon {
    fn load(db: &Connection) -> Result<Self> {
        let mut select = db.prepare_cached("SELECT seen, jump, doubt_ends FROM horizon")?;
        let (seen, jump, doubt_ends) = select.query_row([], |row| row.try_into())?;
        Ok(Self { seen, jump, doubt_ends })
    }

    /// As `horizon()` in the Redis scripts.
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
    Ok(now - Horizon::load(db)?.advanced_to(now).jump)
}

/// The state's word for the time, against which a clock that shows `now` may be wrong.
pub fn evidence(db: &Connection, now: i64) -> Result<i64> {
    let seen = Horizon::load(db)?.seen;
    if seen > now { Ok(seen) } else { at(db, now) }
}

/// Notes that the state is in use at `now`.
pub fn note(db: &Connection, now: i64) -> Result<()> {
    let stored = Horizon::load(db)?;
    if (now - stored.seen).abs() >= NOTE_EVERY {
        let Horizon { seen, jump, doubt_ends } = stored.advanced_to(now);
        db.prepare_cached("UPDATE horizon SET seen = ?, jump = ?, doubt_ends = ?")?
            .execute([seen, jump, doubt_ends])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::sqlite::database::Database;

    const DAY: i64 = 86_400_000;

    /// The horizon at each of `times`, with the state in use all the while.
    fn horizons(times: impl IntoIterator<Item = i64>) -> Vec<i64> {
        let step = |db: &Connection, now| note(db, now).and_then(|()| at(db, now));
        let steps = |db: &Connection| times.into_iter().map(|now| step(db, now)).collect();
        Database::in_memory().unwrap().write(steps).unwrap()
    }

    #[test]
    fn a_jump_that_is_taken_back_moves_nothing() {
        let times = [DAY, 41 * DAY, 41 * DAY + 7000, DAY + 8000];
        assert_eq!(horizons(times), [DAY, DAY, DAY + 7000, DAY + 8000]);
    }

    #[test]
    fn a_second_start_under_the_same_wrong_clock_moves_nothing() {
        assert_eq!(horizons([DAY, 41 * DAY, 41 * DAY + 360_000]), [DAY; 3]);
    }

    #[test]
    fn a_jump_counts_once_it_has_lasted() {
        let minutes = (0..=60).map(|minute| 41 * DAY + minute * 60_000);
        let horizons = horizons([DAY].into_iter().chain(minutes));
        assert_eq!(horizons[60..], [DAY + 59 * 60_000, 41 * DAY + GAP_DOUBTED_FOR]);
    }

    #[test]
    fn state_that_is_used_briefly_each_day_is_a_day_behind() {
        assert_eq!(horizons([DAY, 2 * DAY, 3 * DAY, 4 * DAY]), [DAY, DAY, 2 * DAY, 3 * DAY]);
    }
}
