//! Posts to the trace collector, and tells the log when that stops or starts working.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use http::{Request, Response};
use opentelemetry_http::{HttpClient, HttpError};
use rustls::pki_types::CertificateDer;
use tokio::runtime::Handle;

use crate::web;

const MAX_REPLY_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Collector {
    client: reqwest::Client,
    /// The exporter's thread has none of its own.
    runtime: Handle,
    is_failing: AtomicBool,
}

impl Collector {
    pub fn new(ca: &[CertificateDer<'static>]) -> reqwest::Result<Self> {
        let client = web::client(ca).build()?;
        Ok(Self { client, runtime: Handle::current(), is_failing: AtomicBool::new(false) })
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let reply = self.runtime.spawn(post(self.client.clone(), request)).await?;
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

async fn post(client: reqwest::Client, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
    let (request, body) = request.into_parts();
    let sending = client.post(request.uri.to_string()).headers(request.headers).body(body);
    let reply = sending.send().await.map_err(web::describe)?;
    let mut response = Response::new(Bytes::new());
    *response.status_mut() = reply.status();
    *response.headers_mut() = reply.headers().clone();
    *response.body_mut() = web::read(reply, MAX_REPLY_BYTES).await?.into();
    Ok(response)
}
