//! Bounds on the text that is stored.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// Twice the longest tool name that MCP recommends, and room for most resource URIs.
pub const MAX_TEXT_BYTES: usize = 256;

/// Long text keeps its start and ends in `…` and a digest of the whole, so that two long names
/// never become one.
pub fn bounded(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_TEXT_BYTES {
        return Cow::Borrowed(text);
    }
    let ending = format!("…{}", hex::encode(&Sha256::digest(text)[..16]));
    let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES - ending.len())];
    Cow::Owned(format!("{start}{ending}"))
}
