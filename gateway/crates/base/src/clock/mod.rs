//! The machine's time, in milliseconds since the Unix epoch.

mod steady;

use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat};
use rustix::time::{ClockId, clock_gettime};
pub use steady::Steady;

/// The end of the year 9999, past which RFC 3339 cannot write a time.
pub const LAST: u64 = 253_402_300_799_999;

/// Both go on while the machine sleeps.
#[cfg(target_os = "linux")]
const SINCE_BOOT: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const SINCE_BOOT: ClockId = ClockId::Monotonic;

static MACHINE: Steady = Steady::new("the machine's clock");

/// Without any step of the clock that has yet to last.
pub fn now() -> u64 {
    MACHINE.read(shown(), uptime()).max(0).cast_unsigned()
}

/// What the machine's clock shows, for others to compare with theirs.
pub fn shown() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

/// Milliseconds on a clock that nobody can set.
pub fn uptime() -> i64 {
    let time = clock_gettime(SINCE_BOOT);
    time.tv_sec * 1000 + time.tv_nsec / 1_000_000
}

/// See [`Steady::allow_return_to`].
pub fn allow_return_to(evidence: i64) {
    MACHINE.allow_return_to(shown(), evidence);
}

pub fn rfc3339(time: u64) -> String {
    let time = DateTime::from_timestamp_millis(time.min(LAST).cast_signed()).unwrap_or_default();
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// Negative before 1970.
pub fn parse_rfc3339(text: &str) -> Option<i64> {
    Some(DateTime::parse_from_rfc3339(text).ok()?.timestamp_millis())
}
