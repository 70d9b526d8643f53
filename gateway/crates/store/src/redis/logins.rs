//! Logins, and the leases on refreshing them.

use std::time::Duration;

use async_trait::async_trait;
use wicket_base::digest::sha256;

use super::Redis;
use super::rows::{self, Json};
use super::script::RECORDS;
use crate::StoreError;
use crate::backend::Logins;
use crate::logins::{Login, LoginKey, event};

#[async_trait]
impl Logins for Redis {
    async fn login(&self, key: &LoginKey) -> Result<Option<Login>, StoreError> {
        let json: Option<String> = self.scripts.run(&RECORDS, "login", name(key)).await?;
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
    }

    async fn log_in(&self, key: &LoginKey, login: Login, actor: String) -> Result<(), StoreError> {
        let event = rows::event(&event("created", key.server.clone(), actor));
        self.scripts
            .run(&RECORDS, "log_in", (name(key), &login.revision, Json(&login), event))
            .await
    }

    async fn log_out(&self, key: &LoginKey, actor: String) -> Result<bool, StoreError> {
        let event = rows::event(&event("removed", key.server.clone(), actor));
        self.scripts.run(&RECORDS, "log_out", (name(key), event)).await
    }

    async fn lease_login(
        &self,
        key: &LoginKey,
        revision: &str,
        length: Duration,
    ) -> Result<bool, StoreError> {
        let arguments = (name(key), revision, length.as_millis() as u64);
        self.scripts.run(&RECORDS, "lease_login", arguments).await
    }

    async fn return_login(
        &self,
        key: &LoginKey,
        leased: &str,
        login: &Login,
    ) -> Result<(), StoreError> {
        let arguments = (name(key), leased, &login.revision, Json(login));
        self.scripts.run(&RECORDS, "return_login", arguments).await
    }
}

/// A URL may hold a secret, and the names of keys show up in Redis's tools.
fn name(key: &LoginKey) -> String {
    format!("{}:{}", key.server, hex::encode(sha256(&key.url)))
}
