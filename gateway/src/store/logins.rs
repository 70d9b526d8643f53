//! The tokens with which the gateway signs in to servers. What holds one has no `Debug`.

use std::time::Duration;

use rusqlite::{Error, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::audit::{self, Event};
use super::{Store, StoreError};

#[derive(Clone)]
pub struct LoginKey {
    pub server: String,
    url: String,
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
        let LoginKey { server, url } = key.clone();
        self.read(move |db, _| {
            let json: Option<String> = db
                .prepare_cached("SELECT login FROM logins WHERE server = ? AND url = ?")?
                .query_row([server, url], |row| row.get(0))
                .optional()?;
            Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
        })
        .await
    }

    pub async fn log_in(
        &self,
        key: &LoginKey,
        login: Login,
        actor: String,
    ) -> Result<(), StoreError> {
        let LoginKey { server, url } = key.clone();
        self.write(move |db, now| {
            db.execute(
                "INSERT OR REPLACE INTO logins (server, url, revision, login) VALUES (?, ?, ?, ?)",
                params![server, url, login.revision, encode(&login)?],
            )?;
            audit::note(db, now, &event("created", server, actor))
        })
        .await
    }

    /// Tells whether there was a login.
    pub async fn log_out(&self, key: &LoginKey, actor: String) -> Result<bool, StoreError> {
        let LoginKey { server, url } = key.clone();
        self.write(move |db, now| {
            let sql = "DELETE FROM logins WHERE server = ? AND url = ?";
            let found = db.execute(sql, params![server, url])? > 0;
            if found {
                audit::note(db, now, &event("removed", server, actor))?;
            }
            Ok(found)
        })
        .await
    }

    /// Claims the sole right to refresh this revision. False if another has it, or has used it.
    pub async fn lease_login(
        &self,
        key: &LoginKey,
        revision: &str,
        length: Duration,
    ) -> Result<bool, StoreError> {
        let (LoginKey { server, url }, revision) = (key.clone(), revision.to_owned());
        self.write(move |db, now| {
            // A lease that ends later than a new one would is from before the clock was set back.
            let changed = db.execute(
                "UPDATE logins SET leased_until = ?5
                 WHERE server = ?1 AND url = ?2 AND revision = ?3
                   AND (leased_until <= ?4 OR leased_until > ?5 + (?5 - ?4))",
                params![server, url, revision, now, now + length.as_millis() as i64],
            )?;
            Ok(changed > 0)
        })
        .await
    }

    /// Ends the lease and stores `login`, unless a person has logged in or out meanwhile.
    pub async fn return_login(
        &self,
        key: &LoginKey,
        leased: &str,
        login: &Login,
    ) -> Result<(), StoreError> {
        let (LoginKey { server, url }, leased, login) =
            (key.clone(), leased.to_owned(), login.clone());
        self.write(move |db, _| {
            db.execute(
                "UPDATE logins SET revision = ?, login = ?, leased_until = 0
                 WHERE server = ? AND url = ? AND revision = ?",
                params![login.revision, encode(&login)?, server, url, leased],
            )
            .map(drop)
        })
        .await
    }
}

fn encode(login: &Login) -> rusqlite::Result<String> {
    serde_json::to_string(login).map_err(|error| Error::ToSqlConversionFailure(error.into()))
}

fn event(outcome: &'static str, server: String, actor: String) -> Event {
    let (name, server, actor) = (server.clone(), Some(server), Some(actor));
    Event { kind: "login", outcome, name, server, actor, ..Event::default() }
}
