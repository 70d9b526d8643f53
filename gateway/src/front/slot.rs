//! A request's place among those in flight, where the cap and the drain can reach it.

use futures_util::FutureExt;
use tokio_util::future::FutureExt as _;

use super::accept::Answer;
use crate::capacity::{self, Claim};
use crate::drain;
use crate::protocol::{Json, Request, Response, RpcError, code};
use crate::relay::Answered;

pub(super) struct Slot {
    id: Json,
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
        Ok(Self { id: request.id().clone(), claim })
    }

    /// Keeps the place until `answer` is there or is dropped.
    pub fn until(self, answer: impl Future<Output = Option<Answered>> + Send + 'static) -> Answer {
        let Self { id, claim } = self;
        let finish = move |outcome: Option<Option<Answered>>| {
            drop(claim);
            let Answered { message, error_code } = outcome.unwrap_or_else(|| Some(cut_off(&id)))?;
            Some(Answered { message: capacity::counted(message), error_code })
        };
        answer.with_cancellation_token(&drain::CUT_OFF).map(finish).boxed()
    }
}

fn cut_off(id: &Json) -> Answered {
    let error = RpcError::internal(
        "The gateway stopped before the server answered. The tool may have acted",
    );
    Answered { message: Response::from(error).encode(id), error_code: Some(code::INTERNAL_ERROR) }
}
