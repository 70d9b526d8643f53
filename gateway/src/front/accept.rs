//! Takes what a client sends in a session, one message or a batch.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};

use super::slot::Slot;
use crate::capacity;
use crate::protocol::{Incoming, Message, RpcError};
use crate::relay::{Answered, Caller, Gateway, Outlet, Session};

/// Resolves to none if the client cancels.
pub(super) type Answer = BoxFuture<'static, Option<Answered>>;

/// Acts on notifications and responses at once. Requests are answered by the returned future.
pub(super) fn in_session(
    gateway: &Arc<Gateway>,
    session: &Arc<Session>,
    caller: &Caller,
    incoming: Incoming,
    outlet: Option<Outlet>,
) -> Result<Option<Answer>, RpcError> {
    let messages = match incoming {
        Incoming::One(message) => return accept_one(gateway, session, caller, message, outlet),
        Incoming::Batch(messages) if session.revision().has_batches() => messages,
        Incoming::Batch(_) => {
            return Err(RpcError::invalid_request(format!(
                "MCP {} has no batches",
                session.revision().as_str()
            )));
        }
    };
    let mut answers = Vec::new();
    for message in messages {
        answers.extend(accept_one(gateway, session, caller, message, outlet.clone())?);
    }
    let any_request = !answers.is_empty();
    let joined = join_all(answers).map(|answers| {
        let answers: Vec<Bytes> =
            answers.into_iter().flatten().map(|answered| answered.message).collect();
        let message = capacity::counted([&b"["[..], &answers.join(&b','), b"]"].concat().into());
        (!answers.is_empty()).then_some(Answered { message, error_code: None })
    });
    Ok(any_request.then(|| joined.boxed()))
}

fn accept_one(
    gateway: &Arc<Gateway>,
    session: &Arc<Session>,
    caller: &Caller,
    message: Message,
    outlet: Option<Outlet>,
) -> Result<Option<Answer>, RpcError> {
    match message {
        Message::Request(request) => {
            let slot = Slot::take(&request)?;
            return Ok(Some(slot.until(gateway.request(session, caller, request, outlet))));
        }
        Message::Notification(notification) => gateway.notify(Some(session), notification)?,
        Message::Response(response) => session.answer(response),
    }
    Ok(None)
}
