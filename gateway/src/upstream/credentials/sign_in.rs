//! The authorization-code flow, in which a person lets the gateway use a server.

use std::sync::Arc;

use rmcp::transport::auth::OAuthClientConfig;
use url::Url;
use wicket_base::{clock, token};
use wicket_store::logins::Login;

use super::authority::{Authority, Discovered, known_code, parse_url};
use super::redirect::Redirect;
use super::{OAuthError, grant};
use crate::config::HttpConfig;

/// Asks for a refresh token, where the authorization server knows the scope.
const OFFLINE: &str = "offline_access";

pub struct SignIn {
    /// Where the person has to go.
    pub url: Url,
    authority: Arc<Authority>,
    found: Discovered,
    redirect: Redirect,
    client_id: String,
    /// Only one that came from registering: a configured secret stays where it is.
    client_secret: Option<String>,
}

impl SignIn {
    /// Listens on `port`, or on any free one for 0.
    pub async fn begin(config: &HttpConfig, port: u16) -> Result<Self, OAuthError> {
        let authority = Authority::of(config)?;
        let mut found = authority.discover().await?;
        authority.check(&parse_url(&found.metadata.authorization_endpoint)?)?;
        authority.check(&parse_url(&found.endpoint.url)?)?;
        let redirect = Redirect::listen(port).await.map_err(cannot_listen)?;

        let oauth = config.oauth.as_deref().cloned().unwrap_or_default();
        let mut scopes = oauth.scopes;
        if scopes.is_empty() {
            scopes = found.manager.select_initial_scopes(&[]).await;
        } else if found.metadata.scopes_supported.iter().flatten().any(|it| it == OFFLINE)
            && !scopes.iter().any(|it| it == OFFLINE)
        {
            scopes.push(OFFLINE.into());
        }
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();

        let explain = |error| authority.explain(error);
        let (client_id, client_secret) = match oauth.client_id {
            Some(id) => {
                let mut client = OAuthClientConfig::new(&id, &redirect.uri);
                client.client_secret = oauth.client_secret.map(|it| it.expose().to_owned());
                found.manager.configure_client(client).map_err(explain)?;
                (id, None)
            }
            None if found.metadata.registration_endpoint.is_none() => {
                return Err(OAuthError::NoRegistration);
            }
            None => match found.manager.register_client("Wicket", &redirect.uri, &scopes).await {
                Ok(client) => (client.client_id, client.client_secret),
                Err(_) if !found.is_published => return Err(OAuthError::NoMetadata),
                Err(error) => return Err(explain(error)),
            },
        };
        let url = parse_url(&found.manager.get_authorization_url(&scopes).await.map_err(explain)?)?;
        Ok(Self { url, authority, found, redirect, client_id, client_secret })
    }

    /// Ends a login at its authorization server.
    pub async fn revoke(config: &HttpConfig, login: &Login) -> Result<(), OAuthError> {
        grant::revoke(config, login).await
    }

    /// Waits for the browser to come back, and exchanges its code.
    pub async fn finish(self) -> Result<Login, OAuthError> {
        let state = self.url.query_pairs().filter(|(name, _)| name == "state").last();
        let state = state.map(|(_, state)| state.into_owned()).unwrap_or_default();
        let answer = self.redirect.receive(&state).await.map_err(cannot_listen)?;
        let issuer = answer.get("iss").map(String::as_str);
        let Some(code) = answer.get("code") else {
            // RFC 9207: an error in another issuer's name is not to be shown.
            let is_ours = issuer.is_none() || issuer == self.found.metadata.issuer.as_deref();
            let error = answer.get("error").filter(|_| is_ours);
            return Err(OAuthError::Denied(error.and_then(|code| known_code(code))));
        };
        let asked = clock::now();
        let reply = self.found.manager.exchange_code_for_token_with_issuer(code, &state, issuer);
        let reply = reply.await.map_err(|error| self.authority.explain(error))?;
        Ok(Login {
            revision: token::unique().to_string(),
            issued: grant::read(&serde_json::to_value(reply).unwrap_or_default(), asked)?,
            endpoint: self.found.endpoint,
            client_id: self.client_id,
            client_secret: self.client_secret,
        })
    }
}

fn cannot_listen(error: std::io::Error) -> OAuthError {
    OAuthError::Listen(error.to_string())
}
