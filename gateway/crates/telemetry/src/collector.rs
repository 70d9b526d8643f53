//! Posts to the trace collector, and tells the log when that stops or starts working.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{AUTHORIZATION, HeaderValue};
use http::{Request, Response};
use opentelemetry_http::{HttpClient, HttpError};
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use tokio::runtime::Handle;
use url::Url;
use wicket_base::http_client::Client;

const MAX_REPLY_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Collector {
    client: Client,
    /// From the URL.
    credentials: Option<HeaderValue>,
    /// The exporter's thread has none of its own.
    runtime: Handle,
    is_failing: AtomicBool,
}

impl Collector {
    pub fn new(url: &Url, ca: &[CertificateDer<'static>]) -> Self {
        let (client, credentials) = (Client::new(ca, None), basic_auth(url));
        Self { client, credentials, runtime: Handle::current(), is_failing: false.into() }
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        if let Some(credentials) = self.credentials.clone() {
            request.headers_mut().entry(AUTHORIZATION).or_insert(credentials);
        }
        let client = self.client.clone();
        let posting = async move { client.send(request).await?.read(MAX_REPLY_BYTES).await };
        let reply = self.runtime.spawn(posting).await?;
        let problem = match &reply {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(format!("it answered with HTTP status {}", response.status())),
            Err(cause) => Some(cause.clone()),
        };
        match (self.is_failing.swap(problem.is_some(), Relaxed), problem) {
            (false, Some(problem)) => {
                tracing::warn!("the trace collector takes no spans: {problem}")
            }
            (true, None) => tracing::info!("the trace collector takes spans again"),
            _ => {}
        }
        Ok(reply?)
    }
}

fn basic_auth(url: &Url) -> Option<HeaderValue> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
    let mut value =
        HeaderValue::try_from(format!("Basic {encoded}")).ok().filter(|_| pair != ":")?;
    value.set_sensitive(true);
    Some(value)
}
