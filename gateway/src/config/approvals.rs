//! The `approvals` key: how calls wait for a person, and who hears of them.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;
use wicket_base::digest::sha256;

use super::field::{Field, Section};
use super::secret::{self, Secret};
use super::values::parse_bool;
use super::{ConfigError, Snapshot, certificates, parse_count, parse_duration, parse_url};

const KEYS: &[&str] = &["hold", "expires", "max_pending", "ask_client", "notify", "webhook"];
const WEBHOOK_KEYS: &[&str] = &["url", "secret", "arguments", "ca"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApprovalsConfig {
    /// How long a caller waits for the decision.
    pub hold: Duration,
    /// How long an approval lasts, unless the plugin that asks says otherwise.
    pub expires: Duration,
    /// The most undecided approvals of one grant.
    pub max_pending: usize,
    /// Whether a client that can put a question to its user is trusted to.
    pub ask_client: bool,
    /// Whether the desktop, where there is one, is told of a call that its client is not asked about.
    pub notify: bool,
    pub webhook: Option<WebhookConfig>,
}

impl Default for ApprovalsConfig {
    fn default() -> Self {
        // Clients give up after 60 s.
        let hold = Duration::from_secs(45);
        Self {
            hold,
            expires: Duration::from_secs(15 * 60),
            max_pending: 20,
            ask_client: false,
            notify: true,
            webhook: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WebhookConfig {
    /// A chat service's URL is its password.
    pub url: Secret,
    secret: Secret,
    /// Whether the values of the arguments are sent.
    pub arguments: bool,
    pub ca: Vec<CertificateDer<'static>>,
}

impl WebhookConfig {
    /// Stands for the URL in the store.
    pub fn digest(&self) -> String {
        hex::encode(sha256(self.url.expose()))
    }

    /// Standard Webhooks writes a key as `whsec_` and Base64. Other text is the key itself.
    pub fn key(&self) -> Option<Vec<u8>> {
        let secret = self.secret.expose();
        let key = match secret.strip_prefix("whsec_") {
            Some(encoded) => BASE64_STANDARD.decode(encoded).ok()?,
            None => secret.into(),
        };
        (!key.is_empty()).then_some(key)
    }
}

pub(super) fn read(top: &Section, files: &mut Snapshot) -> Result<ApprovalsConfig, ConfigError> {
    let (section, default) = (top.section("approvals", KEYS)?, ApprovalsConfig::default());
    let parse_hold = |text: &str| match text {
        "0" | "0s" | "0ms" => Ok(Duration::ZERO),
        _ => parse_duration(text),
    };
    Ok(ApprovalsConfig {
        hold: section.parse("hold", parse_hold)?.unwrap_or(default.hold),
        expires: section.parse("expires", parse_duration)?.unwrap_or(default.expires),
        max_pending: section.parse("max_pending", parse_count)?.unwrap_or(default.max_pending),
        ask_client: section.parse("ask_client", parse_bool)?.unwrap_or(default.ask_client),
        notify: section.parse("notify", parse_bool)?.unwrap_or(default.notify),
        webhook: section.get("webhook").map(|field| webhook(field, files)).transpose()?,
    })
}

fn webhook(field: Field, files: &mut Snapshot) -> Result<WebhookConfig, ConfigError> {
    let section = field.section(WEBHOOK_KEYS)?;
    let required = |key| {
        section.get(key).ok_or_else(|| {
            field
                .key_error(format!("the webhook has no `{key}`"))
                .help("give its `url`, and a `secret` to sign requests with")
        })
    };
    let (url, secret) = (required("url")?, required("secret")?);
    let ca = section
        .get("ca")
        .map(|ca| certificates::roots(&ca.path()?, files, |message| ca.error(message)));
    let webhook = WebhookConfig {
        ca: ca.transpose()?.unwrap_or_default(),
        url: secret::read(url, files)?,
        secret: secret::read(secret, files)?,
        arguments: section.parse("arguments", parse_bool)?.unwrap_or(false),
    };
    parse_url(webhook.url.expose())
        .map_err(|cause| url.error("invalid value for \"url\"").help(cause))?;
    webhook.key().ok_or_else(|| {
        secret
            .error("invalid value for \"secret\"")
            .help("write random text, or `whsec_` and a key in Base64")
    })?;
    Ok(webhook)
}
