//! Sends one plugin's requests, to the hosts that it is permitted.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST, USER_AGENT};
use http::uri::Scheme;
use http::{Method, Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use hyper_util::client::legacy;
use rustls::RootCertStore;
use tokio::time::timeout;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};
use wicket_base::http_client::{self, AGENT, Pool, Setup, root_cause};

use super::MAX_PART_BYTES;
use crate::sandbox::meter::WAIT_TIME;
use crate::{Destination, Offline};

/// Each way. A plugin looks up facts; it does not move files.
const MAX_BODY_BYTES: usize = 1 << 20;

pub struct HttpClient {
    plugin: Arc<str>,
    permitted: Vec<Destination>,
    offline: Option<Offline>,
    pool: Pool,
}

impl HttpClient {
    pub async fn new(
        plugin: Arc<str>,
        permitted: Vec<Destination>,
        offline: Option<Offline>,
    ) -> Self {
        let mut roots = RootCertStore::empty();
        if !permitted.is_empty() {
            roots =
                tokio::task::spawn_blocking(|| wicket_base::tls::roots(&[])).await.unwrap_or(roots);
        }
        let setup = Setup {
            connect_timeout: WAIT_TIME,
            max_head_bytes: MAX_PART_BYTES,
            ..Setup::new(roots)
        };
        let pool = setup.pool();
        Self { plugin, permitted, offline, pool }
    }

    /// Checks where `request` goes, and addresses it to exactly what was checked.
    pub fn admit(&self, mut request: Request<WasiBody>) -> Result<Admitted, Error> {
        let uri = request.uri();
        let asked = uri.authority().and_then(|authority| authority.as_str().parse().ok());
        // A tunnel, or a whole URL in place of the path, would name a second host.
        let direct = request.method() != Method::CONNECT && uri.path().starts_with('/');
        let Some(asked): Option<Destination> = asked.filter(|_| direct) else {
            tracing::warn!(
                plugin = &*self.plugin,
                "refused an HTTP request that is not for a plain host and path"
            );
            return Err(Error::HttpRequestDenied);
        };
        let default_port = if uri.scheme() == Some(&Scheme::HTTP) { 80 } else { 443 };
        if !self.permitted.iter().any(|listed| listed.covers(&asked, default_port)) {
            tracing::warn!(
                plugin = &*self.plugin,
                "refused an HTTP request to {asked}; to allow it, add `permit: {{http: [{}]}}` to \
                 the plugin's entry in the gateway file",
                asked.to_yaml()
            );
            return Err(Error::HttpRequestDenied);
        }
        if let Some(offline) = &self.offline {
            offline.note(&self.plugin);
            return Err(Error::HttpRequestDenied);
        }
        let mut parts = uri.clone().into_parts();
        parts.authority = asked.to_string().parse().ok();
        *request.uri_mut() = Uri::from_parts(parts).map_err(|_| Error::HttpRequestUriInvalid)?;
        // The pool writes it from the URI.
        request.headers_mut().remove(HOST);
        Ok(Admitted { request, destination: asked })
    }

    /// Gives the whole response. A redirect is a response like any other.
    pub async fn send(
        &self,
        Admitted { request, destination }: Admitted,
        options: RequestOptions,
    ) -> Result<Response<Bytes>, Error> {
        let (mut head, body) = request.into_parts();
        let body = read(body, None, Error::HttpRequestBodySize(None)).await?;
        if let Some(length) = head.headers.get_mut(CONTENT_LENGTH) {
            *length = body.len().into();
        }
        head.headers.entry(USER_AGENT).or_insert(AGENT);

        let connecting = options.connect_timeout.unwrap_or_default();
        let patience = options.first_byte_timeout.unwrap_or(Duration::MAX);
        let sending = self.pool.request(Request::from_parts(head, Full::new(body)));
        let response = timeout(patience.saturating_add(connecting), sending)
            .await
            .map_err(|_| Error::ConnectionReadTimeout)?
            .map_err(|error| self.explain(&destination, &error))?;

        let (head, body) = response.into_parts();
        let body = body.map_err(|_| Error::HttpResponseIncomplete);
        let too_large = Error::HttpResponseBodySize(None);
        Ok(Response::from_parts(head, read(body, options.between_bytes_timeout, too_large).await?))
    }

    /// The plugin gets only a code, so the cause goes to the log.
    fn explain(&self, destination: &Destination, error: &legacy::Error) -> Error {
        let cause = root_cause(error);
        let why = http_client::cause(error);
        tracing::warn!(plugin = &*self.plugin, "an HTTP request to {destination} failed: {why}");
        match (cause.downcast_ref(), cause.downcast_ref().map(io::Error::kind)) {
            (Some(rustls::Error::InvalidCertificate(_)), _) => Error::TlsCertificateError,
            (Some(_), _) => Error::TlsProtocolError,
            (_, Some(io::ErrorKind::ConnectionRefused)) => Error::ConnectionRefused,
            _ if error.is_connect() => Error::DestinationUnavailable,
            _ => Error::HttpProtocolError,
        }
    }
}

/// A request to a permitted host. Only [`HttpClient::admit`] makes one.
pub struct Admitted {
    request: Request<WasiBody>,
    destination: Destination,
}

/// Trailers are dropped.
async fn read(
    mut body: impl Body<Data = Bytes, Error = Error> + Unpin,
    patience: Option<Duration>,
    too_large: Error,
) -> Result<Bytes, Error> {
    let mut whole = Vec::new();
    while let Some(frame) = timeout(patience.unwrap_or(Duration::MAX), body.frame())
        .await
        .map_err(|_| Error::ConnectionReadTimeout)?
    {
        let data = frame?.into_data().unwrap_or_default();
        if whole.len() + data.len() > MAX_BODY_BYTES {
            return Err(too_large);
        }
        whole.extend_from_slice(&data);
    }
    Ok(whole.into_boxed_slice().into())
}
