//! Tells a webhook of each approval that is asked for, in the form of Standard Webhooks.

mod message;

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{Request, StatusCode};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use wicket_base::clock;
use wicket_base::http_client::{Client, retry_after};
use wicket_store::Store;
use wicket_store::approvals::{Approval, State};

use crate::config::approvals::WebhookConfig;
use crate::config::parse_url;

const MAX_IN_FLIGHT: usize = 8;

/// Longer than a request may take. If a gateway dies while it sends, another tries after this.
const LEASE: Duration = Duration::from_secs(15);

const MAX_RETRY_WAIT: Duration = Duration::from_secs(60);
const MAX_ASKED_WAIT: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Announcer {
    receiver: Option<(WebhookConfig, Receiver)>,
    sending: JoinSet<()>,
}

#[derive(Clone)]
struct Receiver {
    client: Client,
    /// Cancelled once it has answered 410, which asks for no more requests.
    gone: CancellationToken,
}

/// Why a request failed, and how long the receiver asks to be left alone.
type Miss = (String, Option<Duration>);

impl Announcer {
    /// Starts the requests that are due, and does not wait for them.
    pub async fn send_due(
        &mut self,
        store: &Store,
        webhook: &WebhookConfig,
        console: Option<&str>,
    ) {
        while self.sending.try_join_next().is_some() {}
        let room = (MAX_IN_FLIGHT - self.sending.len()) as u32;
        let receiver = self.receiver(webhook);
        if room == 0 || receiver.gone.is_cancelled() {
            return;
        }
        // They stay in the store, whose trouble the calls report.
        let due =
            store.claim_announcements(webhook.digest(), room, LEASE).await.unwrap_or_default();
        for (approval, attempt) in due {
            let sending = send(receiver.clone(), request(webhook, &approval, console));
            self.sending.spawn(deliver(store.clone(), sending, approval, attempt));
        }
    }

    fn receiver(&mut self, webhook: &WebhookConfig) -> Receiver {
        self.receiver.take_if(|(config, _)| config != webhook);
        let new = || Receiver { client: Client::new(&webhook.ca, None), gone: Default::default() };
        self.receiver.get_or_insert_with(|| (webhook.clone(), new())).1.clone()
    }
}

fn request(
    webhook: &WebhookConfig,
    approval: &Approval,
    console: Option<&str>,
) -> Result<Request<String>, String> {
    let (body, seconds) = (message::body(approval, webhook, console), clock::shown() / 1000);
    let key = hmac::Key::new(hmac::HMAC_SHA256, &webhook.key().unwrap_or_default());
    let signature = hmac::sign(&key, format!("{}.{seconds}.{body}", approval.id).as_bytes());
    Request::post(parse_url(webhook.url.expose())?)
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-id", &approval.id)
        .header("webhook-timestamp", seconds)
        .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
        .body(body)
        .map_err(|error| error.to_string())
}

async fn deliver(
    store: Store,
    sending: impl Future<Output = Result<(), Miss>>,
    approval: Approval,
    attempt: u32,
) {
    let is_moot = attempt > 1 && approval.state != State::Pending;
    let failure = if is_moot { None } else { sending.await.err() };
    if let Some((why, _)) = &failure {
        tracing::warn!(approval = approval.id, attempt, "the webhook was not reached: {why}");
    }
    let wait = Duration::from_secs(1 << (attempt - 1).min(6)).min(MAX_RETRY_WAIT);
    let retry_in = failure.map(|(_, asked)| asked.unwrap_or_default().clamp(wait, MAX_ASKED_WAIT));
    if let Err(error) = store.release_announcement(approval.id, retry_in).await {
        tracing::warn!("the webhook may hear of an approval twice: {error}");
    }
}

async fn send(receiver: Receiver, request: Result<Request<String>, String>) -> Result<(), Miss> {
    let sending = async { receiver.client.send(request?).await };
    let head = sending.await.map_err(|why| (why, None))?.head;
    if head.status == StatusCode::GONE {
        receiver.gone.cancel();
        return Err(("it is gone, and gets no more until its settings change".into(), None));
    }
    let wait = head.headers.get(RETRY_AFTER).and_then(|it| retry_after(it.as_bytes()));
    if head.status.is_success() {
        Ok(())
    } else {
        Err((format!("it answered {}", head.status), wait))
    }
}
