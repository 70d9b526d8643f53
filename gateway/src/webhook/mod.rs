//! Tells a webhook of each approval that is asked for, in the form of Standard Webhooks.

mod message;

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::CONTENT_TYPE;
use tokio::task::JoinSet;

use crate::config::approvals::WebhookConfig;
use crate::store::Store;
use crate::store::approvals::{Approval, State};
use crate::{clock, web};

const MAX_IN_FLIGHT: usize = 8;

/// Longer than a request may take. If a gateway dies while it sends, another tries after this.
const LEASE: Duration = Duration::from_secs(15);

const MAX_RETRY_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Announcer {
    client: Option<(WebhookConfig, reqwest::Client)>,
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
            let request =
                self.client(webhook).map(|client| request(client, webhook, &approval, console));
            self.sending.spawn(deliver(store.clone(), request, approval, attempt));
        }
    }

    fn client(&mut self, webhook: &WebhookConfig) -> reqwest::Result<&reqwest::Client> {
        let client = match self.client.take() {
            Some(kept) if kept.0 == *webhook => kept,
            _ => (webhook.clone(), web::client(&webhook.ca).build()?),
        };
        Ok(&self.client.insert(client).1)
    }
}

fn request(
    client: &reqwest::Client,
    webhook: &WebhookConfig,
    approval: &Approval,
    console: Option<&str>,
) -> reqwest::RequestBuilder {
    let (body, seconds) = (message::body(approval, webhook, console), clock::shown() / 1000);
    let key = hmac::Key::new(hmac::HMAC_SHA256, &webhook.key().unwrap_or_default());
    let signature = hmac::sign(&key, format!("{}.{seconds}.{body}", approval.id).as_bytes());
    client
        .post(webhook.url.expose())
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-id", &approval.id)
        .header("webhook-timestamp", seconds)
        .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
        .body(body)
}

async fn deliver(
    store: Store,
    request: reqwest::Result<reqwest::RequestBuilder>,
    approval: Approval,
    attempt: u32,
) {
    let is_moot = attempt > 1 && approval.state != State::Pending;
    let failure = if is_moot { None } else { send(request).await.err() };
    if let Some(why) = &failure {
        tracing::warn!(approval = approval.id, attempt, "the webhook was not reached: {why}");
    }
    let wait = Duration::from_secs(1 << (attempt - 1).min(6)).min(MAX_RETRY_WAIT);
    let retry_in = failure.map(|_| wait);
    if let Err(error) = store.release_announcement(approval.id, retry_in).await {
        tracing::warn!("the webhook may hear of an approval twice: {error}");
    }
}

async fn send(request: reqwest::Result<reqwest::RequestBuilder>) -> Result<(), String> {
    let status = async { request?.send().await }.await.map_err(web::describe)?.status();
    if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
}
