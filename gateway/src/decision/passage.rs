//! An admitted call, from the door until it is settled.

use std::sync::Arc;
use std::time::Instant;

use super::Door;
use crate::plugin::Call;
use crate::protocol::{Response, code};
use crate::store::Ticket;
use crate::store::approvals::Coverage;
use crate::upstream::Failure;

/// The errors with which a server refuses a request outright.
const REFUSALS: [i64; 3] = [code::INVALID_REQUEST, code::METHOD_NOT_FOUND, code::INVALID_PARAMS];

/// If it is dropped the call counts as cancelled, and keeps its quota.
pub struct Passage {
    door: Arc<Door>,
    call: Arc<Call>,
    ticket: Option<Ticket>,
    started: Instant,
    has_run: bool,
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
            has_run: false,
            approved: None,
        }
    }

    /// Before a long wait.
    pub fn detach(&mut self) {
        self.call = self.call.detached();
    }

    pub(super) fn continued(mut self, door: Arc<Door>, call: Arc<Call>) -> Self {
        (self.door, self.call) = (door, call);
        self
    }

    /// The call as the plugins left it.
    pub fn call(&self) -> &Arc<Call> {
        &self.call
    }

    /// The server has shown that it is at work on the call, so no later error earns a refund.
    pub fn note_running(&mut self) {
        self.has_run = true;
    }

    pub fn has_run(&self) -> bool {
        self.has_run
    }

    /// Runs the result hooks, settles the call, and gives what the client is to get.
    pub async fn conclude(mut self, method: &str, reply: Result<Response, Failure>) -> Response {
        let (result, did_not_run) = sum_up(&reply);
        let (chain, mut rulings) = (&self.door.chain, Vec::new());
        if let Some(response) = reply.as_ref().ok().filter(|_| !chain.shadows.is_empty()) {
            Box::pin(chain.review_in_shadow(&self.call, response, &mut rulings)).await;
        }
        let (response, result) = match reply {
            Ok(response) => match chain.review(&self.call, response, &mut rulings).await {
                Ok(response) => (response, result),
                Err(denial) => (denial.to_response(method), "withheld"),
            },
            Err(failure) => (failure.to_error(&self.call.server).into(), result),
        };
        if let Some(ticket) = &mut self.ticket {
            ticket.reviews = rulings;
        }
        self.close(result, did_not_run).await;
        response
    }

    /// For a reply that is not the result of a tool, resource or prompt.
    pub async fn conclude_unreviewed(self, reply: Result<Response, Failure>) -> Response {
        let (result, did_not_run) = sum_up(&reply);
        let response = reply.unwrap_or_else(|failure| failure.to_error(&self.call.server).into());
        self.close(result, did_not_run).await;
        response
    }

    async fn close(mut self, result: &'static str, did_not_run: bool) {
        if let Some(ticket) = self.ticket.take_if(|_| did_not_run && !self.has_run)
            && let Err(error) =
                self.door.store.books().refund(ticket, result, self.started.elapsed()).await
        {
            tracing::error!("quota could not be refunded: {error}");
        }
        self.settle(result);
    }

    fn settle(&mut self, result: &'static str) {
        if let Some(ticket) = self.ticket.take() {
            self.door.store.books().settle(ticket, result, self.started.elapsed());
        }
    }
}

impl Drop for Passage {
    fn drop(&mut self) {
        self.settle("cancelled");
    }
}

/// The audit log's word for a reply, and whether it proves that the call did not run.
fn sum_up(reply: &Result<Response, Failure>) -> (&'static str, bool) {
    match reply.as_ref().map(Response::error) {
        Ok(None) if reply.as_ref().is_ok_and(is_tool_error) => ("tool_error", false),
        Ok(None) => ("ok", false),
        Ok(Some(error)) => ("error", REFUSALS.contains(&error.code)),
        Err(failure) if failure.never_left() => ("unsent", true),
        Err(Failure::TimedOut(_)) => ("timeout", false),
        Err(_) => ("lost", false),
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
