//! A server's address, credentials and pool of connections.

use std::sync::Arc;

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};

use super::client::Client;
use super::{Headers, Reply};
use crate::config::HttpConfig;
use crate::upstream::credentials::{Concealer, Token, Tokens};
use crate::upstream::{Attempt, Failure, Upstreams};

#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("no trusted certificates were found: install the system's, or give `ca` or --ca")]
    NoRoots,
}

pub struct Endpoint {
    client: Client,
    pub url: Uri,
    /// The operator's lasting headers. Nothing that a client sent is among them.
    pub headers: HeaderMap,
    /// Added as each request leaves, so that a session gets the latest.
    from_files: ArcSwap<HeaderMap>,
    /// Absent if the operator gives `Authorization`.
    tokens: Option<Arc<Tokens>>,
    pub concealer: Arc<Concealer>,
}

impl Endpoint {
    pub fn new(
        name: &str,
        config: &HttpConfig,
        upstreams: &Arc<Upstreams>,
    ) -> Result<Self, EndpointError> {
        let client = Client::new(config)?;
        let mut headers = config.headers.clone();
        for name in &config.headers_from_files {
            headers.remove(name);
        }
        headers.entry(USER_AGENT).or_insert(wicket_base::http_client::AGENT);
        // Over TLS it may be HTTP/2, which has no such header.
        if let Some(host) =
            config.url.authority().filter(|_| config.url.scheme_str() == Some("http"))
        {
            headers.extend(HeaderValue::from_str(host.as_str()).map(|host| (HOST, host)));
        }
        headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        let concealer = Arc::<Concealer>::default();
        let tokens = (!config.headers.contains_key(AUTHORIZATION))
            .then(|| Tokens::new(name, config, upstreams.clone(), concealer.clone()));
        let (url, from_files) = (config.url.clone(), Default::default());
        let endpoint = Self { client, url, headers, from_files, tokens, concealer };
        endpoint.set_secrets(config);
        Ok(endpoint)
    }

    pub fn set_secrets(&self, config: &HttpConfig) {
        self.concealer.set_configured(config);
        let from_files =
            config.headers.iter().filter(|it| config.headers_from_files.contains(it.0));
        let from_files = from_files.map(|(name, value)| (name.clone(), value.clone()));
        self.from_files.store(Arc::new(from_files.collect()));
        if let Some((tokens, oauth)) = self.tokens.as_ref().zip(config.oauth.as_ref()) {
            tokens.set_client_secret(oauth.client_secret.clone());
        }
    }

    /// Waits for a token, so that a request whose time ends meanwhile is known not to have left.
    /// False if there is none to send.
    pub async fn ready(&self) -> Result<bool, Failure> {
        Ok(self.token().await?.is_some())
    }

    async fn token(&self) -> Result<Option<Arc<Token>>, Failure> {
        match &self.tokens {
            Some(tokens) => tokens.current().await,
            None => Ok(None),
        }
    }

    /// A harmless request whose token is refused is sent once more with a new one. A call is not,
    /// since the 401 may come from behind a tool that has acted.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &Uri,
        mut headers: Headers,
        body: Bytes,
        attempt: Attempt,
    ) -> Result<Reply, Failure> {
        for (name, value) in self.from_files.load().iter() {
            headers.own.insert(name, value.clone());
        }
        let token = self.token().await?;
        if let Some(token) = &token {
            headers.own.insert(AUTHORIZATION, token.header.clone());
        }
        let reply = self.client.send(&method, url, &headers, &body).await?;
        let Some(tokens) = self.tokens.as_ref().filter(|_| is_refusal(&reply)) else {
            return Ok(reply);
        };
        drop(reply);
        match (attempt, token) {
            (Attempt::Harmless, Some(refused)) => {
                Box::pin(self.send_again(tokens, &refused, method, url, headers, body)).await
            }
            (Attempt::Harmless, None) => Err(tokens.give_up(None)),
            (_, token) => Err(tokens.note_refusal(token.as_deref(), attempt == Attempt::Second)),
        }
    }

    async fn send_again(
        &self,
        tokens: &Arc<Tokens>,
        refused: &Token,
        method: Method,
        url: &Uri,
        mut headers: Headers,
        body: Bytes,
    ) -> Result<Reply, Failure> {
        let token = tokens.replace(refused).await?;
        headers.own.insert(AUTHORIZATION, token.header.clone());
        match self.client.send(&method, url, &headers, &body).await? {
            reply if is_refusal(&reply) => Err(tokens.give_up(Some(&token))),
            reply => Ok(reply),
        }
    }
}

fn is_refusal(reply: &Reply) -> bool {
    reply.summary.status == StatusCode::UNAUTHORIZED
}
