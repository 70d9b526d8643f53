//! Tells a webhook of each approval that is asked for, in the form of Standard Webhooks.

mod message;

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Request;
use http::header::CONTENT_TYPE;
use tokio::task::JoinSet;
use wicket_base::clock;
use wicket_base::http_client::Client;
use wicket_store::Store;
use wicket_store::approvals::{Approval, State};

use crate::config::approvals::WebhookConfig;
use crate::config::parse_url;

const MAX_IN_FLIGHT: usize = 8;

/// Longer than a request may take. If a gateway dies while it sends, another tries after this.
const LEASE: Duration = Duration::from_secs(15);

const MAX_RETRY_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Announcer {
    client: Option<(WebhookConfig, Client)>,
    sending: JoinSet<()>,
}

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
        if room == 0 {
            return;
        }
        // They stay in the store, whose trouble the calls report.
        let due =
            store.claim_announcements(webhook.digest(), room, LEASE).await.unwrap_or_default();
        for (approval, attempt) in due {
            let (client, request) = (self.client(webhook), request(webhook, &approval, console));
            let sending = send(client, request);
            self.sending.spawn(deliver(store.clone(), sending, approval, attempt));
        }
    }

    fn client(&mut self, webhook: &WebhookConfig) -> Client {
        self.client.take_if(|(config, _)| config != webhook);
        let new = || (webhook.clone(), Client::new(&webhook.ca, None));
        self.client.get_or_insert_with(new).1.clone()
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
    sending: impl Future<Output = Result<(), String>>,
    approval: Approval,
    attempt: u32,
) {
    let is_moot = attempt > 1 && approval.state != State::Pending;
    let failure = if is_moot { None } else { sending.await.err() };
    if let Some(why) = &failure {
        tracing::warn!(approval = approval.id, attempt, "the webhook was not reached: {why}");
    }
    let wait = Duration::from_secs(1 << (attempt - 1).min(6)).min(MAX_RETRY_WAIT);
    let retry_in = failure.map(|_| wait);
    if let Err(error) = store.release_announcement(approval.id, retry_in).await {
        tracing::warn!("the webhook may hear of an approval twice: {error}");
    }
}

async fn send(client: Client, request: Result<Request<String>, String>) -> Result<(), String> {
    let status = client.send(request?).await?.head.status;
    if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
}
