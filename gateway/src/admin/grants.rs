//! `/api/grants`

use serde::Deserialize;
use wicket_protocol::{Json, Object};
use wicket_store::grants::ChangeError;

use super::{Answer, ApiRequest, Problem};
use crate::auth::grants;
use crate::auth::grants::{GrantError, GrantOptions};
use crate::config::grant_policy::GrantPolicy;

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

pub async fn list(request: &ApiRequest) -> Answer {
    request.only_queries(&[])?;
    Ok(Json::of(&grants::list(request.store()).await?))
}

pub async fn create(request: &ApiRequest) -> Answer {
    let Creation { name, servers, expires, policy } = request.body()?;
    let policy = policy.as_deref().map(GrantPolicy::parse).transpose().map_err(GrantError::from)?;
    let terms = GrantOptions {
        name,
        servers: servers.unwrap_or_default(),
        expires: expiry(expires)?,
        policy,
    };
    let host = &request.console.gateway.auth.host;
    Ok(Json::of(&grants::create(request.store(), host, terms, request.actor()).await?))
}

pub async fn rotate(request: &ApiRequest, name: &str) -> Answer {
    let Rotation { expires } = request.body()?;
    Ok(Json::of(
        &grants::rotate(request.store(), name.into(), expiry(expires)?, request.actor()).await?,
    ))
}

pub async fn revoke(request: &ApiRequest, name: &str) -> Answer {
    request.store().revoke_grant(name.into(), request.actor()).await.map_err(GrantError::from)?;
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
