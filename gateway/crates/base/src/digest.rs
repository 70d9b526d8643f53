//! SHA-256.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::digest::{Context, SHA256};
use bytestring::ByteString;

/// Not the `sha2` crate, which has no vector code for a CPU without SHA instructions.
pub fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    sha256_of([bytes.as_ref()])
}

/// Of the parts joined together.
pub fn sha256_of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    let mut context = Context::new(&SHA256);
    parts.into_iter().for_each(|part| context.update(part));
    context.finish().as_ref().try_into().expect("SHA-256 gives 32 bytes")
}

/// A text whose digest is worked out once for all its clones, when first needed.
#[derive(Debug, Clone)]
pub struct Hashed(Arc<(ByteString, OnceLock<[u8; 32]>)>);

impl Hashed {
    pub fn text(&self) -> ByteString {
        self.0.0.clone()
    }

    pub fn digest(&self) -> [u8; 32] {
        *self.0.1.get_or_init(|| sha256(self.as_bytes()))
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
