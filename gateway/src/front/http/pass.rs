//! How long a caller that was let in stays welcome.

use std::sync::Arc;

use futures_util::StreamExt;
use http::StatusCode;
use http_body_util::{Either, StreamBody};

use super::reply::{Rejection, Reply};
use super::resource::Unwelcome;
use crate::relay::{Caller, Gateway, Refused};

#[derive(Clone)]
pub(super) struct Pass {
    pub gateway: Arc<Gateway>,
    pub caller: Caller,
}

impl Pass {
    pub fn check(&self) -> Result<(), Unwelcome> {
        self.gateway.still_admits(&self.caller).map_err(|refused| self.explain(refused))
    }

    pub async fn ended(&self) -> Unwelcome {
        self.explain(self.gateway.until_refused(&self.caller).await)
    }

    pub async fn stream_ended(&self) {
        tokio::select! {
            _ = self.ended() => {}
            () = self.gateway.until_streams_end(&self.caller) => {}
        }
    }

    /// Keeps a reply, or the rest of its events, from a caller who may have been revoked.
    pub async fn deliver(self, reply: Reply) -> Result<Reply, Rejection> {
        if !self.gateway.may_answer(&self.caller).await {
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                "The caller's access ended before the answer could be sent. The tool may have acted",
            ));
        }
        Ok(self.pass_events(reply, |it| async move { it.gateway.may_answer(&it.caller).await }))
    }

    /// The same for a stream that answers no call, and so has no grace.
    pub fn pause_in_doubt(self, reply: Reply) -> Reply {
        self.pass_events(reply, |it| async move { it.gateway.confirm(&it.caller).await })
    }

    fn pass_events<F: Future<Output = bool> + Send + 'static>(
        self,
        reply: Reply,
        may_pass: fn(Arc<Self>) -> F,
    ) -> Reply {
        reply.map(|body| match body {
            Either::Right(events) if !self.caller.is_local() => {
                let pass = Arc::new(self);
                let events = events.take_while(move |_| may_pass(pass.clone()));
                Either::Right(StreamBody::new(events.boxed()))
            }
            other => other,
        })
    }

    fn explain(&self, refused: Refused) -> Unwelcome {
        if self.caller.is_local() {
            Unwelcome::NoToken("A bearer token is needed from now on")
        } else {
            refused.into()
        }
    }
}
