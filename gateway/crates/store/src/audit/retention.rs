//! How long rows stay. The setting is stored, because every process that shares the state removes rows.

use std::time::Duration;

/// The oldest rows go as soon as any of these is passed. Past `bytes`, it is those of the grant that
/// has most in the oldest quarter.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    pub age: Duration,
    pub rows: i64,
    pub bytes: i64,
}

impl Retention {
    /// Holds until a gateway has stored a setting.
    pub const ON_DISK: Self =
        Self { age: Duration::from_secs(30 * 86_400), rows: i64::MAX, bytes: 4 << 30 };
    /// Redis holds it in memory: some 400,000 rows.
    pub const IN_REDIS: Self = Self { bytes: 256 << 20, ..Self::ON_DISK };
    /// Nobody reads the audit of scratch state, so a long replay need not fill memory with it.
    pub const IN_MEMORY: Self = Self { rows: 10_000, ..Self::ON_DISK };
}

/// What one gateway's configuration asks to be kept.
#[derive(Debug, Clone)]
pub struct Keep {
    /// The file that asks. Its next setting replaces this one.
    pub file: Option<String>,
    pub max_age: Option<Duration>,
    pub max_size: Option<i64>,
}

impl Keep {
    /// Milliseconds and bytes.
    pub(crate) fn limits(&self, default: Retention) -> (i64, i64) {
        (
            self.max_age.unwrap_or(default.age).as_millis() as i64,
            self.max_size.unwrap_or(default.bytes),
        )
    }
}
