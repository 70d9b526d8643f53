//! The only form in which a request can be sent on a link.

use crate::protocol::{Listing, Request, RpcError};

/// Methods that act on nothing a policy guards.
const HARMLESS: &[&str] = &["logging/setLevel", "resources/unsubscribe"];

#[derive(Debug, Clone)]
pub struct Cleared(pub(super) Request);

impl Cleared {
    /// Clears a request that needs no decision, and no other.
    pub fn harmless(request: Request) -> Result<Self, RpcError> {
        match request.method() {
            method if HARMLESS.contains(&method) || Listing::from_method(method).is_some() => {
                Ok(Self(request))
            }
            method => Err(RpcError::method_not_found(method)),
        }
    }

    /// For the door alone: `clippy.toml` forbids every other use.
    pub fn by_the_door(request: Request) -> Self {
        Self(request)
    }
}
