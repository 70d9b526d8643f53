//! Logins, and the leases on refreshing them.

use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Error, OptionalExtension, params};

use super::{Sqlite, audit};
use crate::StoreError;
use crate::backend::Logins;
use crate::logins::{Login, LoginKey, event};

#[async_trait]
impl Logins for Sqlite {
    async fn login(&self, key: &LoginKey) -> Result<Option<Login>, StoreError> {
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

    async fn log_in(&self, key: &LoginKey, login: Login, actor: String) -> Result<(), StoreError> {
        let LoginKey { server, url } = key.clone();
        self.write_durably(move |db, now| {
            db.execute(
                "INSERT OR REPLACE INTO logins (server, url, revision, login) VALUES (?, ?, ?, ?)",
                params![server, url, login.revision, encode(&login)?],
            )?;
            audit::note(db, now, &event("created", server, actor))
        })
        .await
    }

    async fn log_out(&self, key: &LoginKey, actor: String) -> Result<bool, StoreError> {
        let LoginKey { server, url } = key.clone();
        self.write_durably(move |db, now| {
            let sql = "DELETE FROM logins WHERE server = ? AND url = ?";
            let found = db.execute(sql, params![server, url])? > 0;
            if found {
                audit::note(db, now, &event("removed", server, actor))?;
            }
            Ok(found)
        })
        .await
    }

    async fn lease_login(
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

    async fn return_login(
        &self,
        key: &LoginKey,
        leased: &str,
        login: &Login,
    ) -> Result<(), StoreError> {
        let (LoginKey { server, url }, leased, login) =
            (key.clone(), leased.to_owned(), login.clone());
        self.write_durably(move |db, _| {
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
