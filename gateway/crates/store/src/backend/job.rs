//! The requests that share a commit, and their answers.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use crate::history::Append;
use crate::keys::{Key, Swap};
use crate::model::{Settlement, Taken};
use crate::{Admission, AuditRow, Cause, Charge, StoreError};

/// Each does what the [`Store`](crate::Store) method of its name says, and is answered only once
/// that is committed.
pub enum Job {
    Admit { row: AuditRow, charges: Vec<(Charge, Cause)>, reply: Reply<Admission> },
    Record { row: AuditRow, reply: Reply<()> },
    Refund { taken: Vec<Taken>, settlement: Settlement, reply: Reply<()> },
    GetKey { key: Key, reply: Reply<Option<String>> },
    SwapKey { swap: Swap, reply: Reply<bool> },
    Append { append: Append, reply: Reply<()> },
    History { key: Key, reply: Reply<Vec<String>> },
    Flush { reply: Reply<()> },
}

impl Job {
    /// Answers a job that gives no value, or any job with an error.
    pub fn finish(self, outcome: Result<(), StoreError>) {
        // A send fails only when the caller has stopped waiting.
        match (self, outcome) {
            (
                Self::Append { reply, .. }
                | Self::Record { reply, .. }
                | Self::Refund { reply, .. }
                | Self::Flush { reply },
                outcome,
            ) => drop(reply.send(outcome)),
            (Self::Admit { reply, .. }, Err(error)) => drop(reply.send(Err(error))),
            (Self::GetKey { reply, .. }, Err(error)) => drop(reply.send(Err(error))),
            (Self::SwapKey { reply, .. }, Err(error)) => drop(reply.send(Err(error))),
            (Self::History { reply, .. }, Err(error)) => drop(reply.send(Err(error))),
            (_, Ok(())) => unreachable!("this job is answered with a value"),
        }
    }
}

pub type Reply<T> = oneshot::Sender<Result<T, StoreError>>;

/// The answer to come. A [`Reply`] that is dropped gives [`StoreError::Stopped`].
pub struct Pending<T>(oneshot::Receiver<Result<T, StoreError>>);

pub fn pending<T>() -> (Reply<T>, Pending<T>) {
    let (reply, answer) = oneshot::channel();
    (reply, Pending(answer))
}

impl<T> Future for Pending<T> {
    type Output = Result<T, StoreError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|it| it.unwrap_or(Err(StoreError::Stopped)))
    }
}
