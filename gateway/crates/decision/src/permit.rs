//! The right to send one call, from its commit until it is settled.

use std::sync::Arc;
use std::time::Instant;

use strum::IntoStaticStr;
use wicket_host::{Call, Category, Kind};
use wicket_protocol::{Json, Object, Request, RpcError};
use wicket_store::{CallRecord, Outcome, PluginVerdict};

use crate::approval::Approved;
use crate::{Committer, Denial, Evaluation, Evaluator, Lookup, MAY_HAVE_ACTED, Purpose};

/// Only [`Committer::commit`] makes one, and it cannot be copied. If it is dropped, the call counts
/// as cancelled or interrupted, and keeps its quota.
pub struct Permit {
    committer: Arc<Committer>,
    call: Arc<Call>,
    request: Request,
    record: Option<CallRecord>,
    approved: Option<Box<Approved>>,
    started: Instant,
    was_sent: bool,
    repeat: Repeat,
    if_dropped: Ending,
}

/// Whether a call has been sent a second time.
#[derive(Clone, Copy, PartialEq)]
enum Repeat {
    No,
    /// Unless the second fails to leave.
    Begun,
    Yes,
}

/// How a call that was let through ended.
#[derive(Debug, Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Ending {
    Ok,
    Error,
    ToolError,
    Withheld,
    Interrupted,
    Unsent,
    Timeout,
    Lost,
    Cancelled,
}

impl Permit {
    pub(crate) fn new(
        committer: Arc<Committer>,
        call: Arc<Call>,
        request: Request,
        record: CallRecord,
        approved: Option<Box<Approved>>,
    ) -> Self {
        let (record, started) = (Some(record), Instant::now());
        Self {
            committer,
            call,
            request,
            record,
            approved,
            started,
            was_sent: false,
            repeat: Repeat::No,
            if_dropped: Ending::Cancelled,
        }
    }

    /// The call as the plugins left it.
    pub fn call(&self) -> &Arc<Call> {
        &self.call
    }

    /// What may be sent.
    pub fn request(&self) -> &Request {
        &self.request
    }

    pub(crate) fn approved(&self) -> Option<&Approved> {
        self.approved.as_deref()
    }

    /// Adds to the request what the server asked for in its last round.
    pub fn set_round(&mut self, responses: Option<Json>, state: Option<Json>) {
        for (key, value) in [("inputResponses", responses), ("requestState", state)] {
            match value {
                Some(value) => self.request.params.set(key, value),
                None => drop(self.request.params.remove(key)),
            }
        }
    }

    /// Lets go of the client's message, before a wait for its next round.
    pub fn suspend(&mut self) {
        self.continue_with(self.call.detached(), Request::new("ping", Object::default()));
    }

    /// Judges the client's next round by today's rules, as the same call.
    pub async fn evaluate_next_round(
        &self,
        evaluator: &Evaluator,
        call: Call,
        lookup: Lookup<'_>,
    ) -> Evaluation {
        if (&self.call.server, &self.call.name) == (&call.server, &call.name) {
            let call = Call { id: self.call.id.clone(), ..call };
            return evaluator.evaluate(call, lookup, Purpose::Use).await;
        }
        let message = "The call now leads to another server. Start it again.".into();
        let outcome = Err(Denial::by_the_gateway(Outcome::Denied, "moved", message));
        Evaluation { outcome, ..Evaluation::of(call, Purpose::Use) }
    }

    /// Before a later round's decision goes on record. Unless that lets the call continue, it ends
    /// as interrupted, so that only the round's own row is counted.
    pub fn interrupt(&mut self) {
        self.if_dropped = Ending::Interrupted;
    }

    pub(crate) fn continue_with(&mut self, call: Arc<Call>, request: Request) {
        (self.call, self.request, self.if_dropped) = (call, request, Ending::Cancelled);
    }

    pub fn was_sent(&self) -> bool {
        self.was_sent
    }

    /// The server has got the call, so no later failure earns a refund.
    pub fn note_sent(&mut self) {
        self.was_sent = true;
        if self.repeat == Repeat::Begun {
            self.repeat = Repeat::Yes;
        }
    }

    /// The last try provably did not reach the server.
    pub fn note_unsent(&mut self) {
        if self.repeat == Repeat::Begun {
            self.repeat = Repeat::No;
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

    /// Notes what the agent gets in place of the server's reply.
    pub fn note_message(&mut self, message: &str) {
        if let Some(record) = &mut self.record {
            record.message =
                Some(self.committer.to_record(message, &[self.call.arguments.as_str()]));
        }
    }

    /// Completes the call's row. One that never reached its server gets its quota back.
    pub async fn settle(mut self, ending: Ending, reviews: Vec<PluginVerdict>) {
        if let Some(record) = &mut self.record {
            record.reviews = reviews;
        }
        if let Some(record) = self.record.take_if(|_| !self.was_sent) {
            let recorder = self.committer.store.recorder();
            let refunding = recorder.refund(record, ending.into_str(), self.started.elapsed());
            if let Err(error) = Box::pin(refunding).await {
                tracing::error!("quota could not be refunded: {error}");
            }
        }
        self.close(ending);
    }

    fn close(&mut self, ending: Ending) {
        if let Some(mut record) = self.record.take() {
            record.is_repeated = self.repeat != Repeat::No;
            self.committer.store.recorder().settle(
                record,
                ending.into_str(),
                self.started.elapsed(),
            );
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.close(self.if_dropped);
    }
}
