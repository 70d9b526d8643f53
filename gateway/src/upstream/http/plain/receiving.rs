//! A reply's body as it arrives.

use std::sync::Arc;

use bytes::Bytes;
use wicket_protocol::framing::{Framing, Step};

use super::closed_early;
use super::duplex::Duplex;
use super::pool::Pool;
use crate::upstream::Failure;

pub struct Receiving {
    /// Present until this is dropped.
    connection: Option<Duplex>,
    framing: Framing,
    /// Where the connection goes if the body is read to its end.
    home: Option<Arc<Pool>>,
}

impl Receiving {
    pub(super) fn new(connection: Duplex, framing: Framing, home: Option<Arc<Pool>>) -> Self {
        Self { connection: Some(connection), framing, home }
    }

    /// Keeps the connection out of the pool.
    pub fn retire(&mut self) {
        self.home = None;
    }

    pub fn has_ended(&self) -> bool {
        self.framing == Framing::Length(0)
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        let connection = self.connection.as_mut().expect("only dropping takes it");
        loop {
            match self
                .framing
                .step(&mut connection.unread)
                .map_err(super::malformed)
                .inspect_err(|_| self.home = None)?
            {
                Step::Data(data) => return Ok(Some(data)),
                Step::End => return Ok(None),
                Step::NeedsMore => {}
            }
            if !connection.read_more().await? {
                let is_end = self.framing == Framing::UntilClosed;
                return if is_end { Ok(None) } else { Err(closed_early()) };
            }
        }
    }
}

impl Drop for Receiving {
    fn drop(&mut self) {
        let Some((home, mut connection)) = self.home.take().zip(self.connection.take()) else {
            return;
        };
        while let Ok(Step::Data(_)) = self.framing.step(&mut connection.unread) {}
        if let Some(stream) = connection.into_clean().filter(|_| self.has_ended()) {
            home.put(stream);
        }
    }
}
