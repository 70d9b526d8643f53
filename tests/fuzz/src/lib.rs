//! What the fuzz targets compare the gateway's parsers with.

use serde_json::Value;

/// What serde_json makes of `bytes`. It refuses some valid JSON, such as `1e400`.
pub fn reference(bytes: &[u8]) -> Option<Value> {
    // It gives keys with this prefix a meaning of its own.
    if memchr::memmem::find(bytes, b"$serde_json").is_some() {
        return None;
    }
    serde_json::from_slice(bytes).ok()
}

pub fn is_json(bytes: &[u8]) -> bool {
    str::from_utf8(bytes)
        .is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok())
}
