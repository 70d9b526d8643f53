//! An admitted call, from the door until it is settled.

use std::sync::Arc;
use std::time::Instant;

use super::Door;
use crate::plugin::{Call, Category, Kind};
use crate::protocol::{Response, RpcError};
use crate::store::Ticket;
use crate::store::approvals::Coverage;
use crate::upstream::{Failure, MAY_HAVE_ACTED};

/// Whether a call has been sent a second time.
#[derive(Clone, Copy, PartialEq)]
enum Repeat {
    No,
    /// Unless the second fails to leave.
    Begun,
    Yes,
}

/// If it is dropped the call counts as cancelled, and keeps its quota.
pub struct Passage {
    door: Arc<Door>,
    call: Arc<Call>,
    ticket: Option<Ticket>,
    started: Instant,
    was_sent: bool,
    repeat: Repeat,
    /// What a person agreed to, which covers the later rounds too.
    pub(super) approved: Option<Box<Coverage>>,
}

impl Passage {
    pub(super) fn new(door: Arc<Door>, call: Arc<Call>, ticket: Ticket) -> Self {
        Self {
            door,
            call,
            ticket: Some(ticket),
            started: Instant::now(),
            was_sent: false,
            repeat: Repeat::No,
            approved: None,
        }
    }

    /// Before a long wait.
    pub fn detach(&mut self) {
        self.call = self.call.detached();
    }

    pub(super) fn continued(mut self, door: Arc<Door>, mut call: Arc<Call>) -> Self {
        if self.call.is_approved {
            Arc::make_mut(&mut call).is_approved = true;
        }
        (self.door, self.call) = (door, call);
        self
    }

    /// The call as the plugins left it.
    pub fn call(&self) -> &Arc<Call> {
        &self.call
    }

    pub fn is_approved(&self) -> bool {
        self.approved.is_some()
    }

    /// The server has got the call, so no later failure earns a refund.
    pub fn note_sent(&mut self) {
        self.was_sent = true;
        if self.repeat == Repeat::Begun {
            self.repeat = Repeat::Yes;
        }
    }

    /// Whether the call may be sent again, although the server may have acted on it.
    pub fn may_repeat(&self) -> bool {
        let is_known = self.call.kind != Kind::Tool || self.call.definition.is_some();
        self.repeat == Repeat::No
            && self.approved.is_none()
            && is_known
            && Self::can_be_repeated(self.call.category)
    }

    pub fn can_be_repeated(category: Category) -> bool {
        !matches!(category, Category::Destructive | Category::Financial)
    }

    pub fn is_failure(response: &Response) -> bool {
        response.result().is_none() || is_tool_error(response)
    }

    /// Uses up the call's one repeat. False if it has none.
    pub fn begin_repeat(&mut self) -> bool {
        self.note_sent();
        let may_repeat = self.may_repeat();
        if may_repeat {
            self.repeat = Repeat::Begun;
        }
        may_repeat
    }

    /// Adds to an error of the gateway's own whether the tool may have acted.
    pub fn explain(&self, mut error: RpcError) -> RpcError {
        if self.call.kind == Kind::Tool {
            let verdict = if self.was_sent { MAY_HAVE_ACTED } else { "The call did not run" };
            error.message = format!("{}. {verdict}", error.message.trim_end_matches('.'));
        }
        error
    }

    /// The audit log's word for a reply.
    fn sum_up(&mut self, reply: &Result<Response, Failure>) -> &'static str {
        if !reply.as_ref().is_err_and(Failure::never_left) {
            self.note_sent();
        } else if self.repeat == Repeat::Begun {
            self.repeat = Repeat::No;
        }
        match reply {
            Ok(response) if response.result().is_none() => "error",
            Ok(response) if is_tool_error(response) => "tool_error",
            Ok(_) => "ok",
            Err(_) if !self.was_sent => "unsent",
            Err(Failure::TimedOut(_)) => "timeout",
            Err(_) => "lost",
        }
    }

    /// Runs the result hooks, settles the call, and gives what the client is to get.
    pub async fn conclude(mut self, method: &str, reply: Result<Response, Failure>) -> Response {
        let result = self.sum_up(&reply);
        let (chain, mut rulings) = (&self.door.chain, Vec::new());
        if let Some(response) = reply.as_ref().ok().filter(|_| !chain.shadows.is_empty()) {
            Box::pin(chain.review_in_shadow(&self.call, response, &mut rulings)).await;
        }
        let (response, result) = match reply {
            Ok(response) => match chain.review(&self.call, response, &mut rulings).await {
                Ok(response) => (response, result),
                Err(denial) => (denial.to_response(method), "withheld"),
            },
            Err(failure) => (self.explain(failure.to_error(&self.call.server)).into(), result),
        };
        if let Some(ticket) = &mut self.ticket {
            ticket.reviews = rulings;
        }
        self.close(result).await;
        response
    }

    /// For a reply that is not the result of a tool, resource or prompt.
    pub async fn conclude_unreviewed(mut self, reply: Result<Response, Failure>) -> Response {
        let result = self.sum_up(&reply);
        let response =
            reply.unwrap_or_else(|it| self.explain(it.to_error(&self.call.server)).into());
        self.close(result).await;
        response
    }

    async fn close(mut self, result: &'static str) {
        if let Some(ticket) = self.ticket.take_if(|_| !self.was_sent)
            && let Err(error) =
                self.door.store.books().refund(ticket, result, self.started.elapsed()).await
        {
            tracing::error!("quota could not be refunded: {error}");
        }
        self.settle(result);
    }

    fn settle(&mut self, result: &'static str) {
        if let Some(mut ticket) = self.ticket.take() {
            ticket.is_repeated = self.repeat != Repeat::No;
            self.door.store.books().settle(ticket, result, self.started.elapsed());
        }
    }
}

impl Drop for Passage {
    fn drop(&mut self) {
        self.settle("cancelled");
    }
}

fn is_tool_error(response: &Response) -> bool {
    #[derive(serde::Deserialize)]
    struct Flagged {
        #[serde(rename = "isError")]
        is_error: bool,
    }
    // Most results are spared the parse.
    let result = response.result().filter(|it| it.is_object() && it.as_str().contains("true"));
    result.and_then(|result| result.read::<Flagged>()).is_some_and(|flagged| flagged.is_error)
}
