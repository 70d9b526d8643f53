//! The tokens with which the gateway signs in to servers. What holds one has no `Debug`.

use serde::{Deserialize, Serialize};

use super::audit::Event;
use super::{Store, StoreError};

#[derive(Clone)]
pub struct LoginKey {
    pub server: String,
    pub(super) url: String,
}

impl LoginKey {
    pub fn new(server: &str, url: &http::Uri) -> Self {
        Self { server: server.to_owned(), url: url.to_string() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    /// Changes with each new access token.
    pub revision: String,
    pub issued: Issued,
    pub endpoint: TokenEndpoint,
    pub client_id: String,
    pub client_secret: Option<String>,
}

/// Times are milliseconds since the Unix epoch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Issued {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub expires: Option<u64>,
    /// When to get the next.
    pub due: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TokenEndpoint {
    pub url: String,
    /// The server, as the authorization server knows it.
    pub resource: String,
    pub wants_secret_in_body: bool,
}

impl Store {
    pub async fn log_in(
        &self,
        key: &LoginKey,
        login: Login,
        actor: String,
    ) -> Result<(), StoreError> {
        self.0.backend.log_in(key, login, actor).await?;
        self.sync().await;
        Ok(())
    }

    /// Tells whether there was a login.
    pub async fn log_out(&self, key: &LoginKey, actor: String) -> Result<bool, StoreError> {
        let was_there = self.0.backend.log_out(key, actor).await?;
        self.sync().await;
        Ok(was_there)
    }

    /// Ends the lease and stores `login`, unless a person has logged in or out meanwhile.
    pub async fn return_login(
        &self,
        key: &LoginKey,
        leased: &str,
        login: &Login,
    ) -> Result<(), StoreError> {
        self.0.backend.return_login(key, leased, login).await?;
        self.sync().await;
        Ok(())
    }
}

pub(super) fn event(outcome: &'static str, server: String, actor: String) -> Event {
    let (name, server, actor) = (server.clone(), Some(server), Some(actor));
    Event { kind: "login", outcome, name, server, actor, ..Event::default() }
}
