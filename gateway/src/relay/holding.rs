//! Holds a call until a person has decided.

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Gateway;
use super::calls::{self, Stop};
use super::context::Context;
use crate::drain;
use crate::protocol::{Json, Notification, Object, Request, Response};
use crate::webhook::Announcer;

/// Decisions are made by other processes, so the store is asked for them.
const LOOK_EVERY: Duration = Duration::from_millis(100);

const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// Progress must rise, and the server's own follows ours, so ours stays just above nothing.
const PROGRESS_STEP: f64 = 1.0 / 1_048_576.0;

/// The approvals that requests here are waiting for. The store bounds their number.
#[derive(Default)]
pub(super) struct Waiting(Mutex<HashMap<String, Arc<CancellationToken>>>);

impl Waiting {
    fn awaited(&self) -> Vec<String> {
        let mut waiting = self.0.lock();
        waiting.retain(|_, settled| Arc::strong_count(settled) > 1);
        waiting.keys().cloned().collect()
    }
}

/// Wakes held calls and announces new approvals, for as long as the gateway runs.
pub(super) fn start(gateway: &Arc<Gateway>) {
    let (weak, closing) = (Arc::downgrade(gateway), gateway.closing.clone());
    tokio::spawn(closing.run_until_cancelled_owned(async move {
        let mut announcer = Announcer::default();
        while let Some(gateway) = weak.upgrade() {
            wake_settled(&gateway).await;
            if let Some(webhook) = &gateway.current().approvals.webhook {
                let console = gateway.console_url.get().map(String::as_str);
                announcer.send_due(gateway.store(), webhook, console).await;
            }
            drop(gateway);
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }));
}

async fn wake_settled(gateway: &Gateway) {
    let awaited = gateway.waiting.awaited();
    if awaited.is_empty() {
        return;
    }
    // While the store cannot be read, calls stay held.
    for id in gateway.store().settled_approvals(awaited).await.unwrap_or_default() {
        gateway.waiting.0.lock().remove(&id).inspect(|settled| settled.cancel());
    }
}

/// Answers a call that did not get through. One that lacks only an approval waits for it, and is
/// then judged again by the configuration and the grant as they are by then.
pub(super) async fn hold(context: &Context, request: &Request, mut stop: Stop) -> Response {
    let mut hold = Hold::new(context);
    while let Stop::Denied(denial) = &stop
        && let Some(approval) = denial.awaited()
        && hold.outlasts(approval).await
    {
        let generation = match context.gateway.standing(&context.client.caller).await {
            Ok(generation) => generation,
            Err(refused) => {
                return denial
                    .clone()
                    .dismiss(context.gateway.store(), refused.to_string())
                    .await
                    .to_response(request.method());
            }
        };
        let renewed = context.after_waiting(approval, generation);
        match calls::attempt(&renewed, request).await {
            Ok(response) => {
                context.note_revision(*renewed.answered_in.lock());
                return response;
            }
            Err(next) => stop = next,
        }
    }
    stop.into_response(request.method())
}

/// One request's wait, which may be for one approval after another.
struct Hold<'a> {
    context: &'a Context,
    until: Instant,
    reports: u32,
}

impl<'a> Hold<'a> {
    fn new(context: &'a Context) -> Self {
        Self { context, until: Instant::now() + context.generation.approvals.hold, reports: 0 }
    }

    /// Whether the approval stopped being pending in time, with the caller still there.
    async fn outlasts(&mut self, approval: &str) -> bool {
        let (context, until) = (self.context, self.until);
        if until <= Instant::now() {
            return false;
        }
        let settled = context.gateway.waiting.0.lock().entry(approval.into()).or_default().clone();
        let _leaving = Leaving(approval);
        tokio::select! {
            biased;
            () = context.caller_gone() => false,
            () = context.gateway.closing.cancelled() => false,
            () = settled.cancelled() => true,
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
struct Leaving<'a>(&'a str);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        tracing::debug!(approval = self.0, "a held call no longer waits");
    }
}
