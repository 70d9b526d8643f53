//! Holds a call until a person has decided, if a plugin asks for that.

use std::future::pending;
use std::time::Duration;

use tokio::time::Instant;
use wicket_base::drain;
use wicket_decision::{ApprovalTerms, Evaluation, PendingApproval, pending_message};
use wicket_protocol::{Json, Notification, Object, Request};
use wicket_store::approvals::{Requester, State};

use super::ask_client::{self, Asked, Seat};
use super::observe;
use super::state::{CallState, Stop};
use crate::auth::Caller;
use crate::config::{StdioConfig, UpstreamConfig};
use crate::confinement::program;
use crate::runtime::Context;
use crate::runtime::desktop::Notice;
use crate::upstream::LinkLease;

const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// Progress must rise, and the server's own follows ours, so ours stays just above nothing.
const PROGRESS_STEP: f64 = 1.0 / 1_048_576.0;

pub(super) enum Next {
    /// Nobody needs to be asked, or has been already. The evaluation has the answer.
    Commit,
    StartOver,
}

/// How a hold ends.
enum Held {
    /// The approval is no longer pending.
    Resolved,
    TimeIsUp,
    /// The caller has gone, or the gateway is going.
    Abandoned,
}

/// One request's wait, which may be for one approval after another.
pub(super) struct Wait<'a> {
    context: &'a Context,
    request: &'a Request,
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
    /// A client that has `answered` about an approval has waited for it.
    pub fn new(context: &'a Context, request: &'a Request, answered: Option<String>) -> Self {
        let waited = answered.map(|approval| Box::new((approval, context.renewed())));
        Self { context, request, waited, until: None, reports: 0 }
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
        // Every window of an editor is the same caller, with the same names for its servers. But
        // `make test` in one project is not `make test` in another.
        let local = match &call.backend.server.config {
            UpstreamConfig::Stdio(stdio) if self.context.client.caller.is_local() => Some(stdio),
            _ => None,
        };
        let terms = ApprovalTerms {
            lifetime: config.expires,
            max_pending: config.max_pending,
            webhook: config.webhook.as_ref().map(|webhook| webhook.digest()),
            waited_for: self.waited.as_ref().map(|waited| waited.0.clone()),
            place: local.map(|it| format!("{}\0{}", folder_of(it), it.command.join("\0"))),
            folder: local.filter(|it| it.cwd.is_none()).map(folder_of),
            caller: requester(&self.context.client.caller),
        };
        let judge = (&call.backend.evaluator, call.lookup());
        let sought = committer.seek_approval(evaluation, &call.request, judge, terms).await;
        let Some(pending) = sought.map_err(|denial| observe::denied(self.context, call, denial))?
        else {
            return Ok(Next::Commit);
        };
        let still_pending = self.announce(call, &pending);
        // Other calls may have its process meanwhile.
        call.lease = LinkLease::of(call.lease.link.clone());
        let seat = self.reach_person(call, evaluation, &pending.id).await?;
        // One stream may subscribe to many resources at once, and must not wait for each.
        if call.method() == "resources/subscribe" {
            return Err(still_pending);
        }
        match (self.hold(&pending.id).await, seat) {
            (Held::Resolved, Some(seat)) => seat.close(self.context).await,
            (Held::Resolved, None) => {}
            (Held::TimeIsUp, Some(seat)) => {
                seat.leave_open();
                return Err(still_pending);
            }
            (Held::TimeIsUp, None) if !pending.is_open_to_os_user => {
                return Err(self.with_latest_votes(still_pending, &pending).await);
            }
            (Held::TimeIsUp | Held::Abandoned, _) => return Err(still_pending),
        }
        let Context { gateway, client, .. } = self.context;
        if let Err(refused) = gateway.auth.recheck(&client.caller).await {
            return Err(observe::denied(
                self.context,
                call,
                committer.dismiss(pending, refused.to_string()).await,
            ));
        }
        self.waited = Some(Box::new((pending.id, self.context.renewed())));
        Ok(Next::StartOver)
    }

    /// Logs where a person decides, and gives what the agent is told if nobody does in time.
    fn announce(&self, call: &CallState, pending: &PendingApproval) -> Stop {
        let (id, places) = (&pending.id, self.places(pending));
        let mut denial = pending.denial.clone();
        denial.message += &self.advice(pending);
        let stop = observe::denied(self.context, call, denial);
        tracing::info!("approval {id} waits for a person, who decides {places}");
        stop
    }

    fn places(&self, PendingApproval { id, is_open_to_os_user, .. }: &PendingApproval) -> String {
        let commands = format!("with `wicket approvals watch` or `wicket approvals approve {id}`");
        match (self.context.gateway.console_url.get(), is_open_to_os_user) {
            (Some(console), true) => format!("{commands}, or at {console}#/approvals/{id}"),
            (None, true) => commands,
            (Some(console), false) => format!("at {console}#/approvals/{id}"),
            (None, false) => "in the console of a gateway that has `--admin-port`".into(),
        }
    }

    fn advice(&self, pending: &PendingApproval) -> String {
        let whom = match pending.is_open_to_os_user {
            true => "Ask your user to decide, which they can do",
            false => "Ask your user to tell the approvers, who can decide",
        };
        format!("\nDo not decide it yourself. {whom} {}", self.places(pending))
    }

    /// Some of the approvers may have answered during the hold.
    async fn with_latest_votes(&self, mut stop: Stop, pending: &PendingApproval) -> Stop {
        if let Stop::Denied(denial) = &mut stop
            && let Ok(Some(latest)) =
                self.context.gateway.store().approval(pending.id.clone()).await
            && latest.state == State::Pending
        {
            denial.message = pending_message(&latest) + &self.advice(pending);
        }
        stop
    }

    /// Asks in the client, or else tells the desktop.
    async fn reach_person(
        &self,
        call: &CallState,
        evaluation: &Evaluation,
        approval: &str,
    ) -> Result<Option<Seat>, Stop> {
        let target = &call.target;
        let notice = Notice::new(approval, &call.backend.server.name, target.kind, &target.name);
        // A request that brings an answer which decided nothing is not asked the same again.
        let asked = match &self.waited {
            Some(waited) if waited.0 == approval => Asked::No,
            _ => ask_client::ask(self.context, self.request, evaluation, &notice).await,
        };
        match asked {
            Asked::InSession(seat) => return Ok(Some(seat)),
            Asked::InRound(question) => return Err(Stop::NeedsAnswer(Box::new(question))),
            Asked::No => self.context.gateway.notify_desktop(&notice),
            Asked::Already => {}
        }
        Ok(None)
    }

    async fn hold(&mut self, approval: &str) -> Held {
        let context = self.context;
        let until = *self.until.get_or_insert(Instant::now() + context.generation.approvals.hold);
        if until <= Instant::now() {
            return Held::TimeIsUp;
        }
        let resolved = context.gateway.waiting.watch(approval);
        let _log = LogOnDrop(approval);
        tokio::select! {
            biased;
            () = context.caller_gone() => Held::Abandoned,
            () = context.gateway.closing.cancelled() => Held::Abandoned,
            () = resolved.cancelled() => Held::Resolved,
            () = drain::CLOSED.cancelled() => Held::Abandoned,
            () = tokio::time::sleep_until(until) => Held::TimeIsUp,
            () = self.report(approval) => Held::Abandoned,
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

fn requester(caller: &Caller) -> Requester {
    let aliases = match &caller.jwt {
        Some(jwt) => jwt.aliases.clone(),
        None => vec![caller.grant.to_lowercase()],
    };
    Requester { issuer: caller.issuer().map(ToString::to_string), aliases }
}

fn folder_of(stdio: &StdioConfig) -> String {
    std::path::absolute(program::folder(stdio)).unwrap_or_default().display().to_string()
}

/// A wait also ends by being dropped, when its request is cancelled.
struct LogOnDrop<'a>(&'a str);

impl Drop for LogOnDrop<'_> {
    fn drop(&mut self) {
        tracing::debug!(approval = self.0, "a held call no longer waits");
    }
}
