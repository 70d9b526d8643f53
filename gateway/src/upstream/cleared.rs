//! The only form in which a request can be sent on a link.

use crate::protocol::{Json, Listing, Request, RpcError};

/// Methods that start nothing a policy guards. A task was judged with the call that made it.
const HARMLESS: &[&str] =
    &["logging/setLevel", "tasks/get", "tasks/result", "tasks/update", "tasks/cancel"];

#[derive(Debug, Clone)]
pub struct Cleared(pub(super) Request);

impl Cleared {
    /// Clears a request that needs no decision, and no other.
    pub fn harmless(request: Request) -> Result<Self, RpcError> {
        let cleared = Self(request);
        if !cleared.is_harmless() {
            return Err(RpcError::method_not_found(cleared.0.method()));
        }
        Ok(cleared)
    }

    pub(super) fn is_harmless(&self) -> bool {
        let method = self.0.method();
        HARMLESS.contains(&method) || Listing::from_method(method).is_some()
    }

    /// For the door alone: `clippy.toml` forbids every other use.
    pub fn by_the_door(request: Request) -> Self {
        Self(request)
    }

    pub fn request(&self) -> &Request {
        &self.0
    }

    /// The same call, with what the server asked for in its last round.
    pub fn next_round(mut self, responses: Option<Json>, state: Option<Json>) -> Self {
        let params = &mut self.0.params;
        for (key, value) in [("inputResponses", responses), ("requestState", state)] {
            match value {
                Some(value) => params.set(key, value),
                None => drop(params.remove(key)),
            }
        }
        self
    }
}
