//! Plugins' own keys.

use std::time::Duration;

use super::StoreError;
use super::text::bounded;

/// Room for a path or a URL.
pub const MAX_KEY_BYTES: usize = 1024;

/// Values pass through the writer that every call waits for, so one must take about a millisecond at most.
pub const MAX_VALUE_BYTES: usize = 256 << 10;

/// Some 100,000 small keys for each plugin.
pub const MAX_NAMESPACE_BYTES: i64 = 16 << 20;

/// About what a row and its index entries take besides their text. It keeps empty keys from being free.
pub const ROW_BYTES: usize = 64;

pub struct Key {
    pub namespace: String,
    pub key: String,
}

impl Key {
    pub fn new(namespace: &str, key: String) -> Result<Self, StoreError> {
        check_size("key", &key, MAX_KEY_BYTES)?;
        Ok(Self { namespace: bounded(namespace).into_owned(), key })
    }
}

pub struct Swap {
    pub key: Key,
    pub expected: Option<String>,
    pub value: Option<String>,
    pub ttl: Option<Duration>,
}

impl Swap {
    pub fn new(
        key: Key,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> Result<Self, StoreError> {
        [&expected, &value]
            .into_iter()
            .flatten()
            .try_for_each(|text| check_size("value", text, MAX_VALUE_BYTES))?;
        Ok(Self { key, expected, value, ttl })
    }
}

pub fn check_size(what: &'static str, text: &str, max: usize) -> Result<(), StoreError> {
    if text.len() > max {
        Err(StoreError::TooLarge { what, size: text.len(), max })
    } else {
        Ok(())
    }
}
