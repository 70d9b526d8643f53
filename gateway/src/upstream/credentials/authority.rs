//! Finds a server's authorization server, and carries rmcp's requests to it.

use std::sync::Arc;

use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use parking_lot::Mutex;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthAddressPolicy, OAuthHttpClient,
    OAuthHttpClientFuture, OAuthHttpRequest,
};
use url::Url;
use wicket_base::http_client::Client;
use wicket_base::text;
use wicket_protocol::sse;
use wicket_store::logins::TokenEndpoint;

use crate::config::HttpConfig;

/// Far more than any metadata document or token.
const MAX_REPLY_BYTES: usize = 256 << 10;

/// The error codes of RFC 6749, 7591 and 8707. Any other text in a refusal may repeat a secret.
const ERROR_CODES: &[&str] = &[
    "access_denied",
    "invalid_client",
    "invalid_client_metadata",
    "invalid_grant",
    "invalid_redirect_uri",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "server_error",
    "temporarily_unavailable",
    "unauthorized_client",
    "unsupported_grant_type",
    "unsupported_response_type",
];

/// None of these holds a secret, or free text from a token endpoint.
#[derive(Debug, Clone, thiserror::Error)]
pub enum OAuthError {
    #[error("the authorization server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the authorization server answered with HTTP status {}{}", .0, in_brackets(*.1))]
    Refused(StatusCode, Option<&'static str>),
    #[error("the authorization server refused the login{}", in_brackets(*.0))]
    Denied(Option<&'static str>),
    #[error("the authorization server's reply holds no usable bearer token")]
    NoToken,
    #[error("the server publishes no OAuth metadata")]
    NoMetadata,
    #[error(
        "the authorization server does not register clients: give a `client_id` or --client-id"
    )]
    NoRegistration,
    #[error("the server names an OAuth address that is not allowed: {0}")]
    Address(&'static str),
    #[error("the login was not made at the `issuer`, so its `client_secret` is not used for it")]
    OtherIssuer,
    #[error("the authorization server of the login names no revocation endpoint")]
    NoRevocation,
    #[error("cannot listen for the browser: {0}")]
    Listen(String),
    #[error("{0}")]
    Protocol(String),
}

fn in_brackets(code: Option<&str>) -> String {
    code.map(|code| format!(" ({code})")).unwrap_or_default()
}

pub(super) fn known_code(code: &str) -> Option<&'static str> {
    ERROR_CODES.iter().copied().find(|known| *known == code)
}

pub(super) struct Authority {
    server: Url,
    /// An endpoint that the operator named, which may be anywhere.
    token_url: Option<Url>,
    issuer: Option<String>,
    policy: OAuthAddressPolicy,
    client: Client,
    /// Why rmcp's last POST failed. Its own account would quote the reply.
    refusal: Mutex<Option<OAuthError>>,
}

pub(super) struct Discovered {
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    pub endpoint: TokenEndpoint,
    /// False if the endpoints are only the defaults of revision 2025-03-26.
    pub is_published: bool,
}

pub(super) fn parse_url(url: &str) -> Result<Url, OAuthError> {
    Url::parse(url).map_err(|_| OAuthError::Address("it is not a URL"))
}

impl Authority {
    pub fn of(config: &HttpConfig) -> Result<Arc<Self>, OAuthError> {
        let server = parse_url(&config.url.to_string())?;
        let oauth = config.oauth.as_ref();
        let token_url = oauth.and_then(|oauth| oauth.token_url.as_ref());
        let token_url = token_url.map(|url| parse_url(&url.to_string())).transpose()?;
        let policy = OAuthAddressPolicy::new(&server).allowing_private_addresses();
        let named = token_url.iter().chain([&server]).filter_map(Url::host_str);
        let named: Vec<String> = named.map(Into::into).collect();
        // Names from a server's metadata stay away from loopback and link-local addresses.
        let allows = move |name: &str, address| {
            named.iter().any(|it| it == name) || policy.allows_resolved_ip(address)
        };
        let client = Client::new(&config.ca, Some(Arc::new(allows)));
        let issuer = oauth.and_then(|oauth| oauth.issuer.clone());
        Ok(Arc::new(Self { server, token_url, issuer, policy, client, refusal: Mutex::default() }))
    }

    /// The server's name to others. Its query may hold a key, which is for the server alone.
    fn resource(&self) -> Url {
        let mut url = self.server.clone();
        url.set_query(None);
        url
    }

    /// Where a client's own credentials are exchanged. They are not sent to a guessed address.
    pub async fn token_endpoint(self: &Arc<Self>) -> Result<TokenEndpoint, OAuthError> {
        if let Some(url) = &self.token_url {
            let (url, resource) = (url.to_string(), self.resource().to_string());
            return Ok(TokenEndpoint { url, resource, wants_secret_in_body: false });
        }
        let found = self.discover().await?;
        found.is_published.then_some(found.endpoint).ok_or(OAuthError::NoMetadata)
    }

    /// Whether the configured secret may go to a login's endpoint. The login may be older than the
    /// secret, from when the server chose the endpoint or another issuer was named.
    pub async fn check_login(self: &Arc<Self>, login: &TokenEndpoint) -> Result<(), OAuthError> {
        let is_issuers = self.issuer.is_some() && self.discover().await?.endpoint.url == login.url;
        is_issuers.then_some(()).ok_or(OAuthError::OtherIssuer)
    }

    /// Where a login's tokens are revoked. The server may name another authorization server by
    /// now, whose metadata can name any token endpoint as its own.
    pub async fn revocation_endpoint(
        self: &Arc<Self>,
        login: &TokenEndpoint,
    ) -> Result<TokenEndpoint, OAuthError> {
        let Discovered { metadata, endpoint, .. } = self.discover().await?;
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let is_known = self.issuer.is_some()
            || metadata.issuer.as_deref().and_then(origin) == origin(&login.url);
        let url = metadata.additional_fields.get("revocation_endpoint").and_then(|it| it.as_str());
        let url = url.filter(|_| is_known && endpoint.url == login.url);
        Ok(TokenEndpoint { url: url.ok_or(OAuthError::NoRevocation)?.into(), ..endpoint })
    }

    pub async fn discover(self: &Arc<Self>) -> Result<Discovered, OAuthError> {
        let found = async {
            let mut manager =
                AuthorizationManager::new_with_oauth_http_client(self.resource(), self.clone())
                    .await?;
            if let Some(issuer) = &self.issuer {
                manager.set_expected_issuer(issuer)?;
            }
            let resolution = manager.resolve_metadata().await?;
            let metadata = resolution.metadata;
            let endpoint = TokenEndpoint {
                url: metadata.token_endpoint.clone(),
                resource: resource(&mut manager, metadata.clone()).await?,
                wants_secret_in_body: wants_secret_in_body(&metadata),
            };
            manager.set_metadata(metadata.clone());
            let is_published = resolution.source.is_discovered();
            Ok(Discovered { manager, metadata, endpoint, is_published })
        };
        found.await.map_err(|error| self.explain(error))
    }

    pub fn check(&self, url: &Url) -> Result<(), OAuthError> {
        if url.scheme() != "https" && url.scheme() != self.server.scheme() {
            Err(OAuthError::Address("it must use https"))
        } else if self.token_url.as_ref() != Some(url) && !self.policy.allows_url(url) {
            Err(OAuthError::Address("it is a loopback or reserved address"))
        } else {
            Ok(())
        }
    }

    /// A POST that is refused is an error, so that nobody gets to quote its reply.
    pub async fn send(
        &self,
        mut request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, OAuthError> {
        let mut url = parse_url(&request.uri().to_string())?;
        // Discovery asks the server itself, which may need its query to answer.
        if url == self.resource() {
            url.clone_from(&self.server);
        }
        self.check(&url)?;
        // In the spelling that was checked.
        *request.uri_mut() =
            url.as_str().parse().map_err(|_| OAuthError::Address("it is not a URL"))?;
        let is_post = request.method() == Method::POST;
        let reply = self.client.send(request).await.map_err(OAuthError::Unreachable)?;
        // Discovery asks the server itself first, whose stream would never end.
        let kind = reply.head.headers.get(CONTENT_TYPE);
        let reply = if kind.is_some_and(|it| sse::is_media_type(it.as_bytes())) {
            http::Response::from_parts(reply.head, Vec::new())
        } else {
            reply.read(MAX_REPLY_BYTES).await.map_err(OAuthError::Unreachable)?.map(Vec::from)
        };
        if is_post {
            let body: serde_json::Value = serde_json::from_slice(reply.body()).unwrap_or_default();
            let code = body["error"].as_str();
            if !reply.status().is_success() || code.is_some_and(|code| !code.is_empty()) {
                return Err(OAuthError::Refused(reply.status(), code.and_then(known_code)));
            }
        }
        Ok(reply)
    }

    pub fn explain(&self, error: AuthError) -> OAuthError {
        let text = match (self.refusal.lock().take(), error) {
            (Some(refusal), _) => return refusal,
            (_, AuthError::TokenExchangeFailed(_)) => return OAuthError::NoToken,
            (_, AuthError::RegistrationFailed(_)) => "the registration cannot be read".into(),
            (_, AuthError::DiscoveryRequestFailed { source, .. }) => source.to_string(),
            (_, error) => error.to_string(),
        };
        // Some servers take a key in the query.
        let query = self.server.query().filter(|query| !query.is_empty());
        OAuthError::Protocol(text::line(query.map_or(text.clone(), |it| text.replace(it, "…"))))
    }
}

impl OAuthHttpClient for Authority {
    fn execute(&self, operation: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let is_post = operation.request.method() == Method::POST;
            let reply = self.send(operation.request).await;
            *self.refusal.lock() = reply.as_ref().err().filter(|_| is_post).cloned();
            Ok(reply?)
        })
    }
}

/// The server's own name for itself (RFC 8707), which rmcp reveals only in an authorization URL.
async fn resource(
    manager: &mut AuthorizationManager,
    mut metadata: AuthorizationMetadata,
) -> Result<String, AuthError> {
    (metadata.response_types_supported, metadata.code_challenge_methods_supported) = (None, None);
    manager.set_metadata(metadata);
    manager.configure_client_id("unused")?;
    let url = Url::parse(&manager.get_authorization_url(&[]).await?)?;
    let resource = url.query_pairs().filter(|(name, _)| name == "resource").last();
    Ok(resource.map(|(_, value)| value.into_owned()).unwrap_or_default())
}

fn wants_secret_in_body(metadata: &AuthorizationMetadata) -> bool {
    let methods = metadata.additional_fields.get("token_endpoint_auth_methods_supported");
    let has = |name: &str| {
        methods.and_then(|it| it.as_array()).is_some_and(|all| all.iter().any(|it| it == name))
    };
    has("client_secret_post") && !has("client_secret_basic")
}
