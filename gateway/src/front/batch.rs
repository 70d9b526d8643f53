//! Takes what a client sends in a session, one message or a batch.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};

use crate::protocol::{Incoming, Message, RpcError};
use crate::relay::{Gateway, Outlet, Session};

/// Resolves to the encoded answer, or to none if the client cancels.
pub(super) type Answer = BoxFuture<'static, Option<Bytes>>;

/// Acts on notifications and responses at once. Requests are answered by the returned future.
pub(super) async fn accept(
    gateway: &Gateway,
    session: &Arc<Session>,
    incoming: Incoming,
    outlet: Option<Outlet>,
) -> Result<Option<Answer>, RpcError> {
    let messages = match incoming {
        Incoming::One(message) => return accept_one(gateway, session, message, outlet).await,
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
        answers.extend(accept_one(gateway, session, message, outlet.clone()).await?);
    }
    let any_request = !answers.is_empty();
    let joined = join_all(answers).map(|answers| {
        let answers: Vec<Bytes> = answers.into_iter().flatten().collect();
        (!answers.is_empty()).then(|| [&b"["[..], &answers.join(&b','), b"]"].concat().into())
    });
    Ok(any_request.then(|| joined.boxed()))
}

async fn accept_one(
    gateway: &Gateway,
    session: &Arc<Session>,
    message: Message,
    outlet: Option<Outlet>,
) -> Result<Option<Answer>, RpcError> {
    match message {
        Message::Request(request) => {
            return Ok(Some(gateway.request(session, request, outlet).boxed()));
        }
        Message::Notification(notification) => gateway.notify(session, notification).await?,
        Message::Response(response) => session.answer(response),
    }
    Ok(None)
}
