//! The people and programs that may use the console, and their sign-ins.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde::{Deserialize, Serialize};

use super::audit::{self, Event};
use super::grants::TokenDigest;
use super::{Moment, Store, StoreError};

/// Revoked ones count too, since their names stay taken.
const MAX_ADMINS: usize = 1000;

/// One admin's browsers. Past it, the oldest is signed out.
const MAX_SIGN_INS: i64 = 20;

/// A working day.
pub const SIGN_IN_LASTS: Duration = Duration::from_secs(12 * 3600);

const SELECT: &str = "SELECT name, role, created, revoked FROM admins";

/// Each may do all that those before it may.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Sees everything, and decides nothing
    Viewer,
    /// Also approves, denies and tries calls
    Approver,
    /// Also creates, rotates and revokes grants
    Admin,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Approver => "approver",
            Self::Admin => "admin",
        }
    }

    fn parse(text: &str) -> Self {
        [Self::Admin, Self::Approver]
            .into_iter()
            .find(|it| it.as_str() == text)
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
        self.write(move |db, now| {
            let admins = all(db)?;
            if admins.iter().any(|admin| admin.name == name) {
                return Ok(Err(AdminError::Taken(name)));
            }
            if admins.len() >= MAX_ADMINS {
                return Ok(Err(AdminError::TooMany));
            }
            db.execute(
                "INSERT INTO admins (name, role, token, created) VALUES (?, ?, ?, ?)",
                params![name, role.as_str(), token, now],
            )?;
            let detail = Some(serde_json::json!({"role": role}).to_string());
            audit::note(db, now, &Event { detail, ..event("created", name, actor) }).map(Ok)
        })
        .await?
    }

    /// False if it was revoked already.
    pub async fn revoke_admin(&self, name: String, actor: String) -> Result<bool, AdminError> {
        self.write(move |db, now| {
            match all(db)?.iter().find(|admin| admin.name == name) {
                None => return Ok(Err(AdminError::Unknown(name))),
                Some(Admin { revoked: Some(_), .. }) => return Ok(Ok(false)),
                Some(_) => {}
            }
            db.execute("UPDATE admins SET revoked = ? WHERE name = ?", params![now, name])?;
            audit::note(db, now, &event("revoked", name, actor)).map(|()| Ok(true))
        })
        .await?
    }

    /// By name.
    pub async fn admins(&self) -> Result<Vec<Admin>, StoreError> {
        self.read(|db, _| all(db)).await
    }

    /// None if the credential is unknown or has expired, or its admin is revoked.
    pub async fn admin_with(&self, credential: Credential) -> Result<Option<Admin>, StoreError> {
        self.read(move |db, now| {
            let find = |condition, values: &[&dyn rusqlite::ToSql]| {
                db.prepare_cached(&format!("{SELECT} WHERE revoked IS NULL AND {condition}"))?
                    .query_row(values, from_row)
                    .optional()
            };
            match credential {
                Credential::Token(token) => find("token = ?", params![token]),
                Credential::Cookie(cookie) => find(
                    "name = (SELECT admin FROM sign_ins WHERE cookie = ? AND expires > ?)",
                    params![cookie, now],
                ),
            }
        })
        .await
    }

    pub async fn sign_in(&self, admin: String, cookie: TokenDigest) -> Result<(), StoreError> {
        self.write(move |db, now| {
            let expires = now + SIGN_IN_LASTS.as_millis() as i64;
            db.execute("INSERT INTO sign_ins VALUES (?, ?, ?)", params![cookie, admin, expires])?;
            db.execute(
                "DELETE FROM sign_ins WHERE expires <= ? OR rowid IN (SELECT rowid FROM sign_ins
                 WHERE admin = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                params![now, admin, MAX_SIGN_INS],
            )
            .map(drop)
        })
        .await
    }

    pub async fn sign_out(&self, cookie: TokenDigest) -> Result<(), StoreError> {
        self.write(move |db, _| {
            db.execute("DELETE FROM sign_ins WHERE cookie = ?", [cookie]).map(drop)
        })
        .await
    }
}

fn all(db: &Connection) -> Result<Vec<Admin>> {
    db.prepare_cached(&format!("{SELECT} ORDER BY name"))?.query_map([], from_row)?.collect()
}

fn from_row(row: &Row) -> Result<Admin> {
    Ok(Admin {
        name: row.get(0)?,
        role: Role::parse(&row.get::<_, String>(1)?),
        created: Moment(row.get(2)?),
        revoked: row.get::<_, Option<i64>>(3)?.map(Moment),
    })
}

fn event(outcome: &'static str, name: String, actor: String) -> Event {
    Event { kind: "admin", outcome, name, actor: Some(actor), ..Event::default() }
}
