//! SHA-256 for what is hashed with every call.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::digest::{SHA256, digest};
use bytestring::ByteString;

/// Not the `sha2` crate, which has no vector code for a CPU without SHA instructions.
pub fn sha256(text: &str) -> [u8; 32] {
    digest(&SHA256, text.as_bytes()).as_ref().try_into().expect("SHA-256 gives 32 bytes")
}

/// A text whose digest is worked out once for all its clones, when first needed.
#[derive(Debug, Clone)]
pub struct Hashed(Arc<(ByteString, OnceLock<[u8; 32]>)>);

impl Hashed {
    pub fn text(&self) -> ByteString {
        self.0.0.clone()
    }

    pub fn digest(&self) -> [u8; 32] {
        *self.0.1.get_or_init(|| sha256(self))
    }
}

impl<T: Into<ByteString>> From<T> for Hashed {
    fn from(text: T) -> Self {
        Self(Arc::new((text.into(), OnceLock::new())))
    }
}

impl Deref for Hashed {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.0
    }
}
