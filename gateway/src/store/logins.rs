//! The tokens with which the gateway signs in to servers. What holds one has no `Debug`.

use std::time::Duration;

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
    /// A login that cannot be read counts as none, which a new one mends.
    pub async fn login(&self, key: &LoginKey) -> Result<Option<Login>, StoreError> {
        forward!(self.login(key))
    }

    pub async fn log_in(
        &self,
        key: &LoginKey,
        login: Login,
        actor: String,
    ) -> Result<(), StoreError> {
        forward!(self.log_in(key, login, actor))?;
        self.sync().await;
        Ok(())
    }

    /// Tells whether there was a login.
    pub async fn log_out(&self, key: &LoginKey, actor: String) -> Result<bool, StoreError> {
        let was_there = forward!(self.log_out(key, actor))?;
        self.sync().await;
        Ok(was_there)
    }

    /// Claims the sole right to refresh this revision. False if another has it, or has used it.
    pub async fn lease_login(
        &self,
        key: &LoginKey,
        revision: &str,
        length: Duration,
    ) -> Result<bool, StoreError> {
        forward!(self.lease_login(key, revision, length))
    }

    /// Ends the lease and stores `login`, unless a person has logged in or out meanwhile.
    pub async fn return_login(
        &self,
        key: &LoginKey,
        leased: &str,
        login: &Login,
    ) -> Result<(), StoreError> {
        forward!(self.return_login(key, leased, login))?;
        self.sync().await;
        Ok(())
    }
}

pub(super) fn event(outcome: &'static str, server: String, actor: String) -> Event {
    let (name, server, actor) = (server.clone(), Some(server), Some(actor));
    Event { kind: "login", outcome, name, server, actor, ..Event::default() }
}
