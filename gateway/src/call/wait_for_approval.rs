//! Holds a call until a person has decided, if a plugin asks for that.

use std::future::pending;
use std::time::Duration;

use tokio::time::Instant;
use wicket_base::drain;
use wicket_decision::{ApprovalTerms, Evaluation};
use wicket_protocol::{Json, Notification, Object};

use super::observe;
use super::state::{CallState, Stop};
use crate::runtime::Context;
use crate::upstream::LinkLease;

const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// Progress must rise, and the server's own follows ours, so ours stays just above nothing.
const PROGRESS_STEP: f64 = 1.0 / 1_048_576.0;

pub(super) enum Next {
    /// Nobody needs to be asked, or has been already. The evaluation has the answer.
    Commit,
    StartOver,
}

/// One request's wait, which may be for one approval after another.
pub(super) struct Wait<'a> {
    context: &'a Context,
    /// The approval that it last waited for, and the request under the configuration since then.
    waited: Option<Box<(String, Context)>>,
    until: Option<Instant>,
    reports: u32,
}

pub(super) async fn wait_for_approval(
    wait: &mut Wait<'_>,
    call: &mut CallState,
    evaluation: &mut Evaluation,
) -> Result<Next, Stop> {
    // A call that has waited spends its approval, even if no plugin asks any more.
    let has_waited = wait.waited.is_some() && evaluation.outcome().is_ok();
    if call.previous_permit.is_none() && (evaluation.needs_approval() || has_waited) {
        Box::pin(wait.ask(call, evaluation)).await
    } else {
        Ok(Next::Commit)
    }
}

impl<'a> Wait<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, waited: None, until: None, reports: 0 }
    }

    pub fn context(&self) -> &Context {
        self.waited.as_ref().map_or(self.context, |waited| &waited.1)
    }

    async fn ask(
        &mut self,
        call: &mut CallState,
        evaluation: &mut Evaluation,
    ) -> Result<Next, Stop> {
        let (config, committer) = (&self.context().generation.approvals, &call.backend.committer);
        let terms = ApprovalTerms {
            lifetime: config.expires,
            max_pending: config.max_pending,
            webhook: config.webhook.as_ref().map(|webhook| webhook.digest()),
            waited_for: self.waited.as_ref().map(|waited| waited.0.clone()),
        };
        let judge = (&call.backend.evaluator, call.lookup());
        let sought = committer.seek_approval(evaluation, &call.request, judge, terms).await;
        let Some(pending) = sought.map_err(|denial| observe::denied(call, denial))? else {
            return Ok(Next::Commit);
        };
        let still_pending = observe::denied(call, pending.denial.clone());
        // Other calls may have its process meanwhile.
        call.lease = LinkLease::of(call.lease.link.clone());
        // One stream may subscribe to many resources at once, and must not wait for each.
        if call.method() == "resources/subscribe" || !self.until_resolved(&pending.id).await {
            return Err(still_pending);
        }
        let Context { gateway, client, .. } = self.context;
        if let Err(refused) = gateway.auth.recheck(&client.caller).await {
            return Err(observe::denied(
                call,
                committer.dismiss(pending, refused.to_string()).await,
            ));
        }
        self.waited = Some(Box::new((pending.id, self.context.renewed())));
        Ok(Next::StartOver)
    }

    /// Whether the approval stopped being pending in time, with the caller still there.
    async fn until_resolved(&mut self, approval: &str) -> bool {
        let context = self.context;
        let until = *self.until.get_or_insert(Instant::now() + context.generation.approvals.hold);
        if until <= Instant::now() {
            return false;
        }
        let resolved = context.gateway.waiting.watch(approval);
        let _log = LogOnDrop(approval);
        tokio::select! {
            biased;
            () = context.caller_gone() => false,
            () = context.gateway.closing.cancelled() => false,
            () = resolved.cancelled() => true,
            () = drain::CLOSED.cancelled() => false,
            () = tokio::time::sleep_until(until) => false,
            () = self.report(approval) => false,
        }
    }

    /// Never ends.
    async fn report(&mut self, approval: &str) {
        let Some(token) = &self.context.progress_token else { return pending().await };
        loop {
            let params = Object::default()
                .with("progressToken", token.clone())
                .with("progress", Json::of(&(f64::from(self.reports) * PROGRESS_STEP)))
                .with("message", &*format!("Waiting for a person's approval ({approval})"));
            self.reports += 1;
            self.context.send(Notification::new("notifications/progress", params).encode()).await;
            tokio::time::sleep(PROGRESS_EVERY).await;
        }
    }
}

/// A wait also ends by being dropped, when its request is cancelled.
struct LogOnDrop<'a>(&'a str);

impl Drop for LogOnDrop<'_> {
    fn drop(&mut self) {
        tracing::debug!(approval = self.0, "a held call no longer waits");
    }
}
