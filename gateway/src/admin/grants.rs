//! `/api/grants`

use serde::Deserialize;

use super::{Answer, Asked, Problem};
use crate::config::grant_policy::GrantPolicy;
use crate::grants::{self, GrantError, Terms};
use crate::protocol::{Json, Object};
use crate::store::grants::ChangeError;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Creation {
    name: String,
    servers: Option<Vec<String>>,
    expires: Option<String>,
    policy: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rotation {
    expires: Option<String>,
}

pub async fn list(asked: &Asked) -> Answer {
    asked.only_queries(&[])?;
    Ok(Json::of(&grants::list(asked.store()).await?))
}

pub async fn create(asked: &Asked) -> Answer {
    let Creation { name, servers, expires, policy } = asked.body()?;
    let policy = policy.as_deref().map(GrantPolicy::parse).transpose().map_err(GrantError::from)?;
    let terms =
        Terms { name, servers: servers.unwrap_or_default(), expires: expiry(expires)?, policy };
    let host = asked.console.gateway.host();
    Ok(Json::of(&grants::create(asked.store(), host, terms, asked.actor()).await?))
}

pub async fn rotate(asked: &Asked, name: &str) -> Answer {
    let Rotation { expires } = asked.body()?;
    Ok(Json::of(
        &grants::rotate(asked.store(), name.into(), expiry(expires)?, asked.actor()).await?,
    ))
}

pub async fn revoke(asked: &Asked, name: &str) -> Answer {
    asked.store().revoke_grant(name.into(), asked.actor()).await.map_err(GrantError::from)?;
    Ok(Object::default().with("name", name).with("status", "revoked").to_json())
}

fn expiry(text: Option<String>) -> Result<Option<u64>, Problem> {
    let expiry = text.as_deref().map(grants::parse_expiry).transpose();
    expiry.map_err(|help| Problem::bad_request(format!("invalid expiry: {help}")))
}

impl From<GrantError> for Problem {
    fn from(error: GrantError) -> Self {
        match error {
            GrantError::Change(ChangeError::Store(error)) => error.into(),
            GrantError::Change(ChangeError::Unknown(_)) => Self::not_found(error),
            GrantError::Change(_) => Self::conflict(error),
            _ => Self::bad_request(error),
        }
    }
}
