//! The people and programs that may use the console, and their sign-ins.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::audit::Event;
use super::grants::TokenDigest;
use super::revocations::Entry;
use super::{Moment, Store, StoreError};

/// Revoked ones count too, since their names stay taken.
pub(super) const MAX_ADMINS: usize = 1000;

/// One admin's or person's browsers. Past it, the oldest is signed out.
pub(super) const MAX_SIGN_INS: i64 = 20;

/// The same for all whom a provider vouches for together, since nothing bounds their number.
pub(super) const MAX_PERSON_SIGN_INS: i64 = 10_000;

/// What stands before an admin's name in votes and in the audit log.
pub const ACTOR_PREFIX: &str = "admin:";

/// A working day.
pub const SIGN_IN_LASTS: Duration = Duration::from_secs(12 * 3600);

/// Each may do all that those before it may.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Role {
    /// Sees everything, and decides nothing
    Viewer,
    /// Also approves, denies and tries calls
    Approver,
    /// Also creates, rotates and revokes grants
    Admin,
}

impl Role {
    pub(super) fn parse(text: &str) -> Self {
        [Self::Admin, Self::Approver]
            .into_iter()
            .find(|it| it.into_str() == text)
            .unwrap_or(Self::Viewer)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Admin {
    pub name: String,
    pub role: Role,
    pub created: Moment,
    pub revoked: Option<Moment>,
}

#[derive(Clone, Copy)]
pub enum Credential {
    Token(TokenDigest),
    Cookie(TokenDigest),
}

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    #[error("there is no admin named {0:?}")]
    Unknown(String),
    #[error("the name {0:?} is taken, and stays so after it is revoked; choose another")]
    Taken(String),
    #[error("the limit of {MAX_ADMINS} admins is reached")]
    TooMany,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Store {
    pub async fn create_admin(
        &self,
        name: String,
        role: Role,
        token: TokenDigest,
        actor: String,
    ) -> Result<(), AdminError> {
        self.remember([]).await;
        if self.remembers(&Entry::RevokedAdmin { name: name.clone() }) {
            return Err(AdminError::Taken(name));
        }
        self.0.backend.create_admin(name.clone(), role, token, actor).await?;
        self.remember([Entry::Admin { name }]).await;
        self.sync().await;
        Ok(())
    }

    /// False if it was revoked already.
    pub async fn revoke_admin(&self, name: String, actor: String) -> Result<bool, AdminError> {
        let revoked = self.0.backend.revoke_admin(name.clone(), actor).await;
        let is_news = match (revoked, self.revocations()) {
            (Err(AdminError::Store(cause)), Some(revocations)) => {
                // A store that takes no writes may still be read, which tells the file the names.
                let _ = self.admins().await;
                return Ok(revocations.revoke_admin_alone(&name, cause).await?);
            }
            (revoked, _) => revoked?,
        };
        let voter = format!("{ACTOR_PREFIX}{name}");
        self.remember([Entry::RevokedAdmin { name }]).await;
        self.end_approvals_by(&voter).await;
        self.sync_revocation().await?;
        Ok(is_news)
    }

    /// By name.
    pub async fn admins(&self) -> Result<Vec<Admin>, StoreError> {
        let mut admins = self.0.backend.admins().await?;
        self.review_admins(&mut admins).await;
        Ok(admins)
    }

    /// None if the credential is unknown or has expired, or its admin is revoked.
    pub async fn admin_with(&self, credential: Credential) -> Result<Option<Admin>, StoreError> {
        let mut admin = self.0.backend.admin_with(credential).await?;
        self.review_admins(admin.as_mut_slice()).await;
        let is_signed_out =
            matches!(credential, Credential::Cookie(it) if self.remembers(&Entry::signed_out(it)));
        Ok(admin.filter(|admin| admin.revoked.is_none() && !is_signed_out))
    }

    /// The record of a person's sign-in, while that lasts.
    pub async fn person_with(&self, cookie: TokenDigest) -> Result<Option<String>, StoreError> {
        let record = self.0.backend.person_with(cookie).await?;
        Ok(record.filter(|_| !self.remembers(&Entry::signed_out(cookie))))
    }

    pub async fn sign_out(&self, cookie: TokenDigest) -> Result<(), StoreError> {
        self.remember([Entry::signed_out(cookie)]).await;
        self.0.backend.sign_out(cookie).await
    }
}

pub(super) fn event(outcome: &'static str, name: String, actor: String) -> Event {
    Event { kind: "admin", outcome, name, actor: Some(actor), ..Event::default() }
}
