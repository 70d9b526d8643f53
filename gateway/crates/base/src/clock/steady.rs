//! A clock that takes a step of another only once that has lasted.
//!
//! Quotas, grants and the audit log end by the time, so a clock that is wrong for a moment would
//! end them for good.

use std::cmp::Ordering;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::Duration;

use parking_lot::Mutex;

/// Steps up to this many milliseconds are ordinary corrections, and are taken at once.
const SMALL_STEP: i64 = 2000;

/// How long a larger one must last. A clock that really was wrong stays so for this long.
const DOUBTED_FOR: i64 = 2 * 60_000;

/// Below this, a change of the offset is the rounding of two clocks.
const NOISE: i64 = 100;

/// A step ahead that passes the evidence by more than this is no return to it.
const MAX_PAST_EVIDENCE: i64 = 2 * 86_400_000;

const UNSET: i64 = i64::MIN;

pub struct Steady {
    name: &'static str,
    /// The time, less the uptime.
    offset: AtomicI64,
    /// Spares the usual reading the lock.
    is_doubting: AtomicBool,
    doubts: Mutex<Doubts>,
}

struct Doubts {
    /// The offset that is in doubt, and the uptime at which it was first seen.
    step: Option<(i64, i64)>,
    /// The offset that a lasting step replaced. A step back to it is taken at once.
    earlier: Option<i64>,
    /// So is a step in this direction, to this time or somewhat later.
    may_return_to: Option<(Ordering, i64)>,
}

impl Steady {
    pub const fn new(name: &'static str) -> Self {
        let doubts = Mutex::new(Doubts { step: None, earlier: None, may_return_to: None });
        Self { name, offset: AtomicI64::new(UNSET), is_doubting: AtomicBool::new(false), doubts }
    }

    /// The time, given what the other clock shows at `uptime`.
    pub fn read(&self, shown: i64, uptime: i64) -> i64 {
        let is_as_before = (shown - uptime).abs_diff(self.offset.load(Relaxed)) < NOISE as u64;
        if is_as_before && !self.is_doubting.load(Relaxed) {
            shown
        } else {
            self.weigh_step(shown, uptime)
        }
    }

    /// The first reading has to be believed. If `evidence` puts the time far from it, that reading
    /// may be the wrong one, and a step to a time that fits the evidence is taken at once.
    pub fn allow_return_to(&self, shown: i64, evidence: i64) {
        if shown.abs_diff(evidence) > DOUBTED_FOR as u64 {
            self.doubts.lock().may_return_to = Some((evidence.cmp(&shown), evidence - DOUBTED_FOR));
        }
    }

    fn weigh_step(&self, shown: i64, uptime: i64) -> i64 {
        let mut doubts = self.doubts.lock();
        let (offset, believed) = (shown - uptime, self.offset.load(Relaxed));
        let is_near = |other: i64| offset.abs_diff(other) <= SMALL_STEP as u64;
        let since = doubts.step.filter(|(doubted, _)| is_near(*doubted)).map(|(_, since)| since);
        let has_lasted = since.is_some_and(|since| uptime - since >= DOUBTED_FOR);
        let returns = |(way, to): &mut (Ordering, i64)| {
            let is_in_reach = way.is_lt() || shown - *to <= MAX_PAST_EVIDENCE;
            offset.cmp(&believed) == *way && shown >= *to && is_in_reach
        };
        let is_taken = believed == UNSET
            || is_near(believed)
            || has_lasted
            || doubts.earlier.take_if(|it| is_near(*it)).is_some()
            || doubts.may_return_to.take_if(returns).is_some();
        if has_lasted {
            doubts.earlier = Some(believed);
        }
        self.is_doubting.store(!is_taken, Relaxed);
        if is_taken {
            self.offset.store(offset, Relaxed);
            doubts.step = None;
            return shown;
        }
        doubts.step = Some((offset, since.unwrap_or(uptime)));
        drop(doubts);
        if since.is_none() {
            let length = Duration::from_secs(offset.abs_diff(believed) / 1000);
            tracing::warn!(
                "{} has stepped {} by {}; the step counts once it has lasted {} minutes",
                self.name,
                if offset > believed { "ahead" } else { "back" },
                humantime::format_duration(length),
                DOUBTED_FOR / 60_000
            );
        }
        believed + uptime
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 86_400_000;
    const START: i64 = 1000 * DAY;

    /// How far off the clock reads when the other is off by `error` at `uptime`.
    fn off(clock: &Steady, uptime: i64, error: i64) -> i64 {
        clock.read(START + uptime + error, uptime) - START - uptime
    }

    #[test]
    fn a_brief_step_is_not_taken_however_often_it_comes() {
        for step in [40 * DAY, -40 * DAY, 3000] {
            let clock = Steady::new("test");
            for uptime in (0..10).map(|it| it * DOUBTED_FOR) {
                let errors = [(0, 0), (1000, step), (8000, step), (9000, 0)];
                assert_eq!(errors.map(|(at, error)| off(&clock, uptime + at, error)), [0; 4]);
            }
        }
    }

    #[test]
    fn a_small_step_is_taken_at_once_and_a_large_one_when_it_has_lasted() {
        let clock = Steady::new("test");
        let errors = [(0, 0), (10, 1500), (20, DAY), (DOUBTED_FOR, DAY), (DOUBTED_FOR + 20, DAY)];
        assert_eq!(errors.map(|(at, error)| off(&clock, at, error)), [0, 1500, 1500, 1500, DAY]);
    }

    #[test]
    fn a_step_that_was_taken_is_given_up_at_once() {
        for step in [DAY, -DAY] {
            let clock = Steady::new("test");
            let errors = [(0, 0), (1, step), (DOUBTED_FOR + 1, step), (DOUBTED_FOR + 2, 0)];
            assert_eq!(errors.map(|(at, error)| off(&clock, at, error)), [0, 0, step, 0]);
        }
    }

    #[test]
    fn a_correction_does_not_let_the_next_step_in() {
        let clock = Steady::new("test");
        let errors = [(0, 0), (1, -9000), (DOUBTED_FOR + 1, -9000), (DOUBTED_FOR + 2, 40 * DAY)];
        assert_eq!(errors.map(|(at, error)| off(&clock, at, error)), [0, 0, -9000, -9000]);
        clock.allow_return_to(START, START + 10 * DOUBTED_FOR);
        assert_eq!(off(&clock, DOUBTED_FOR + 3, 41 * DAY), -9000);
    }

    #[test]
    fn a_first_reading_that_is_behind_the_evidence_is_given_up_at_once() {
        let clock = Steady::new("test");
        assert_eq!(off(&clock, 0, -40 * DAY), -40 * DAY);
        clock.allow_return_to(START - 40 * DAY, START - DAY);
        assert_eq!(off(&clock, 10, 0), 0);
    }

    #[test]
    fn a_wrong_first_reading_is_given_up_for_a_time_that_fits_the_evidence() {
        let clock = Steady::new("test");
        assert_eq!(off(&clock, 0, 40 * DAY), 40 * DAY);
        clock.allow_return_to(START + 40 * DAY, START);
        assert_eq!(off(&clock, 10, -DAY), 40 * DAY);
        assert_eq!(off(&clock, 20, 0), 0);
        assert_eq!(off(&clock, 30, -60_000), 0);
    }
}
