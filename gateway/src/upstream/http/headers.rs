//! The headers of one request to a server.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};

#[derive(Clone, Default)]
pub struct Headers {
    /// Those that many requests share.
    pub lasting: Arc<HeaderMap>,
    /// They replace lasting ones of the same name.
    pub own: HeaderMap,
}

impl Headers {
    pub fn iter(&self) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
        self.lasting.iter().filter(|(name, _)| !self.own.contains_key(*name)).chain(&self.own)
    }
}

impl From<HeaderMap> for Headers {
    fn from(own: HeaderMap) -> Self {
        Self { own, ..Self::default() }
    }
}
