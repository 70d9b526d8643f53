//! The stdio front: one client, which started the gateway, and one message a line.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::duplex::{DRAIN, Duplex};
use crate::protocol::{LineReader, to_line};
use crate::relay::{Caller, Gateway, Route};

/// Serves until the input ends and is answered, the output breaks, the caller's grant ends, or
/// `server_gone` resolves.
pub async fn serve(
    gateway: Arc<Gateway>,
    caller: Caller,
    (input, output): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    server_gone: impl Future<Output = ()>,
) {
    let (duplex, queue) = Duplex::new(gateway.clone(), caller.clone(), Route::All);
    let frames = stream::unfold(LineReader::new(input), |mut lines| async {
        Some((lines.next(|| gateway.current().limits.message).await.ok()??, lines))
    });
    let frames = frames.map(|frame| (frame, caller.clone()));
    let mut writing = std::pin::pin!(write(output, queue));
    tokio::select! {
        () = duplex.run(frames.take_until(server_gone)) => drop(timeout(DRAIN, writing).await),
        () = &mut writing => {}
    }
}

async fn write(mut output: impl AsyncWrite + Unpin, mut queue: mpsc::Receiver<Bytes>) {
    while let Some(message) = queue.recv().await {
        if output.write_all(&to_line(message)).await.is_err()
            || queue.is_empty() && output.flush().await.is_err()
        {
            return;
        }
    }
}
