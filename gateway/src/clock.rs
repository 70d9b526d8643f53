//! The machine's time, in milliseconds since the Unix epoch.

use std::time::{Duration, SystemTime};

/// The end of the year 9999, past which RFC 3339 cannot write a time.
pub const LAST: u64 = 253_402_300_799_999;

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

pub fn rfc3339(time: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(time.min(LAST));
    humantime::format_rfc3339_millis(time).to_string()
}
