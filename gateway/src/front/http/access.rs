//! How long a caller that was let in keeps its access.

use std::sync::Arc;

use futures_util::StreamExt;
use http::StatusCode;
use http_body_util::{Either, StreamBody};

use super::reply::{Rejection, Reply};
use super::resource::AuthError;
use crate::auth::{Caller, Refused};
use crate::runtime::Gateway;

#[derive(Clone)]
pub(super) struct Access {
    pub gateway: Arc<Gateway>,
    pub caller: Caller,
}

impl Access {
    pub fn check(&self) -> Result<(), AuthError> {
        self.gateway.auth.still_admits(&self.caller).map_err(|refused| self.explain(refused))
    }

    pub async fn ended(&self) -> AuthError {
        self.explain(self.gateway.auth.until_refused(&self.caller).await)
    }

    pub async fn stream_ended(&self) {
        tokio::select! {
            _ = self.ended() => {}
            () = self.gateway.auth.until_streams_end(&self.caller) => {}
        }
    }

    /// Keeps a reply, or the rest of its events, from a caller who may have been revoked.
    pub async fn deliver(self, reply: Reply) -> Result<Reply, Rejection> {
        if !self.gateway.auth.may_answer(&self.caller).await {
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                "The caller's access ended before the answer could be sent. The tool may have acted",
            ));
        }
        Ok(self
            .pass_events(reply, |it| async move { it.gateway.auth.may_answer(&it.caller).await }))
    }

    /// The same for a stream that answers no call, and so has no grace.
    pub fn pause_in_doubt(self, reply: Reply) -> Reply {
        self.pass_events(reply, |it| async move { it.gateway.auth.confirm(&it.caller).await })
    }

    fn pass_events<F: Future<Output = bool> + Send + 'static>(
        self,
        reply: Reply,
        may_pass: fn(Arc<Self>) -> F,
    ) -> Reply {
        reply.map(|body| match body {
            Either::Right(events) if !self.caller.is_local() => {
                let access = Arc::new(self);
                let events = events.take_while(move |_| may_pass(access.clone()));
                Either::Right(StreamBody::new(events.boxed()))
            }
            other => other,
        })
    }

    fn explain(&self, refused: Refused) -> AuthError {
        if self.caller.is_local() {
            AuthError::NoToken("A bearer token is needed from now on")
        } else {
            refused.into()
        }
    }
}
