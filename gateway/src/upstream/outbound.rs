//! The only form in which a request can be sent on a link.

use wicket_decision::Permit;
use wicket_protocol::{Listing, Request, RpcError};

/// Methods that start nothing a policy guards. A task was judged with the call that made it.
const HARMLESS: &[&str] =
    &["logging/setLevel", "tasks/get", "tasks/result", "tasks/update", "tasks/cancel"];

#[derive(Debug, Clone)]
pub struct Outbound(Request);

impl Outbound {
    /// Takes a request that needs no decision, and no other.
    pub fn harmless(request: Request) -> Result<Self, RpcError> {
        let outbound = Self(request);
        if !outbound.is_harmless() {
            return Err(RpcError::method_not_found(outbound.0.method()));
        }
        Ok(outbound)
    }

    pub(super) fn is_harmless(&self) -> bool {
        let method = self.0.method();
        HARMLESS.contains(&method) || Listing::from_method(method).is_some()
    }

    pub(super) fn request(&self) -> &Request {
        &self.0
    }

    /// The one way to send a call.
    pub fn permitted(permit: &Permit) -> Self {
        Self(permit.request().clone())
    }
}
