//! The client for the gateway's own requests: to issuers, token endpoints and webhooks.

use std::error::Error;
use std::time::Duration;

use rustls::pki_types::CertificateDer;

use crate::text;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Gives up on a request, its reply's body included, after [`TIMEOUT`].
pub fn client(ca: &[CertificateDer<'static>]) -> reqwest::ClientBuilder {
    client_without_timeout(ca).timeout(TIMEOUT)
}

/// Trusts `ca` besides the system's roots. It follows no redirect, which could carry a secret elsewhere.
pub fn client_without_timeout(ca: &[CertificateDer<'static>]) -> reqwest::ClientBuilder {
    let roots = crate::tls::roots(ca);
    let tls = crate::tls::client().with_root_certificates(roots).with_no_client_auth();
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("wicket/", env!("CARGO_PKG_VERSION")))
}

pub async fn read(mut response: reqwest::Response, limit: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        if body.len() + chunk.len() > limit {
            return Err(format!("the reply is larger than {limit} bytes"));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The cause alone, since a URL may hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source());
    causes.last().map(text::line).unwrap_or_default()
}
