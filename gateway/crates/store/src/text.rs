//! Bounds on the text that is stored.

use std::borrow::Cow;

use wicket_base::digest::sha256;

use super::StoreError;

/// Escaped to three times this length, a prefix still fits in a file name.
const MAX_PREFIX_BYTES: usize = 64;

/// Twice the longest tool name that MCP recommends, and room for most resource URIs.
pub const MAX_TEXT_BYTES: usize = 256;

/// Long text keeps its start and ends in `…` and a digest of the whole, so that two long names
/// never become one.
pub fn bounded(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_TEXT_BYTES {
        return Cow::Borrowed(text);
    }
    let ending = format!("…{}", hex::encode(&sha256(text)[..16]));
    let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES - ending.len())];
    Cow::Owned(format!("{start}{ending}"))
}

/// Capitals are escaped too, since some file systems ignore case.
pub fn escape_prefix(prefix: &str) -> Result<String, StoreError> {
    if prefix.len() > MAX_PREFIX_BYTES {
        return Err(StoreError::PrefixTooLong { max: MAX_PREFIX_BYTES });
    }
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    Ok(prefix.bytes().map(escape).collect())
}
