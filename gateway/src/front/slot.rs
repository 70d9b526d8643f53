//! A request's place among those in flight, which a cap bounds.

use futures_util::FutureExt;

use super::accept::Answer;
use crate::capacity::{self, Claim};
use crate::protocol::{Request, RpcError};
use crate::relay::Answered;

pub(super) struct Slot {
    claim: Option<Claim>,
}

impl Slot {
    pub fn take(request: &Request) -> Result<Self, RpcError> {
        let claim = match request.method() {
            // The gateway answers it at once, and a client that gets no answer reconnects.
            "ping" => None,
            "subscriptions/listen" => Some(capacity::LISTENS.claim(1)?),
            _ => Some(capacity::CALLS.claim(1)?),
        };
        Ok(Self { claim })
    }

    /// Keeps the place until `answer` is there or is dropped.
    pub fn until(self, answer: impl Future<Output = Option<Answered>> + Send + 'static) -> Answer {
        let finish = move |answered: Option<Answered>| {
            drop(self.claim);
            let Answered { message, error_code } = answered?;
            Some(Answered { message: capacity::counted(message), error_code })
        };
        answer.map(finish).boxed()
    }
}
