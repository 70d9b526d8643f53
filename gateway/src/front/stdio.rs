//! The stdio front: one client, which started the gateway, and one message a line.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;
use wicket_protocol::{
    Frame, Incoming, Json, LineReader, Message, Refusal, Response, RpcError, code, to_line,
};

use super::duplex::{DRAIN, Duplex};
use crate::auth::Caller;
use crate::runtime::Gateway;
use crate::session::ServerScope;

/// Serves until the input ends and is answered, the output breaks, the caller's grant ends, or
/// `server_gone` resolves.
pub async fn serve(
    gateway: Arc<Gateway>,
    caller: Caller,
    (input, output): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    server_gone: impl Future<Output = ()>,
) {
    let (mut duplex, queue) = Duplex::new(gateway.clone(), caller.clone(), ServerScope::All);
    duplex.is_stdio = true;
    let frames = stream::unfold(LineReader::new(input), |mut lines| async {
        Some((lines.next(|| gateway.current().limits.message).await.ok()??, lines))
    });
    let (refuse, refusals) = mpsc::channel(1);
    let frames = frames.filter_map(|frame| async {
        let Some(refusal) = answer_in_doubt(&gateway, &caller, &frame).await else {
            return Some((frame, caller.clone()));
        };
        let _ = refuse.send(refusal).await;
        None
    });
    let messages = confirmed(&gateway, &caller, queue);
    let mut writing = std::pin::pin!(write(output, messages, refusals));
    tokio::select! {
        () = duplex.run(frames.take_until(server_gone)) => drop(timeout(DRAIN, writing).await),
        () = &mut writing => {}
    }
}

/// What a request gets while the caller may have been revoked. It passes the messages that wait.
async fn answer_in_doubt(gateway: &Gateway, caller: &Caller, frame: &Frame) -> Option<Bytes> {
    if caller.is_local() {
        return None;
    }
    let doubt = gateway.auth.refresh(caller).await.err()?;
    let Frame::Whole(bytes) = frame else { return None };
    let id = match Incoming::parse(bytes.clone(), gateway.current().limits.depth).ok()? {
        Incoming::One(Message::Request(request)) if request.method() == "ping" => {
            return Some(Response::success(Json::EMPTY_OBJECT).encode(request.id()));
        }
        Incoming::One(Message::Request(request)) => Some(request.id().clone()),
        Incoming::One(_) => return None,
        Incoming::Batch(_) => None,
    };
    let error = RpcError::new(code::UNAVAILABLE, doubt.to_string());
    gateway.note_unavailable(&error.message);
    Some(Refusal { id, error }.encode())
}

/// The messages wait while the caller may have been revoked, and end if it was.
fn confirmed<'a>(
    gateway: &'a Gateway,
    caller: &'a Caller,
    mut queue: mpsc::Receiver<Bytes>,
) -> impl Stream<Item = Bytes> + 'a {
    stream::poll_fn(move |context| queue.poll_recv(context))
        .take_while(|_| gateway.auth.may_answer(caller))
}

async fn write(
    mut output: impl AsyncWrite + Unpin,
    messages: impl Stream<Item = Bytes>,
    mut refusals: mpsc::Receiver<Bytes>,
) {
    let mut messages = std::pin::pin!(messages.fuse());
    loop {
        let mut next = tokio::select! {
            Some(refusal) = refusals.recv() => Some(refusal),
            message = messages.next() => message,
        };
        if next.is_none() {
            return;
        }
        while let Some(message) = next {
            if output.write_all(&to_line(message)).await.is_err() {
                return;
            }
            next = messages.next().now_or_never().flatten();
        }
        if output.flush().await.is_err() {
            return;
        }
    }
}
