//! `/api/grants`, and `/api/endpoint`

use serde::{Deserialize, Deserializer};
use wicket_protocol::{Json, Object};
use wicket_store::grants::ChangeError;

use super::{Answer, ApiRequest, Problem};
use crate::auth::grants;
use crate::auth::grants::{Changes, GrantError, GrantOptions, ServerCheck};
use crate::auth::server_names::Endpoint;
use crate::config::grant_policy::GrantPolicy;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Creation {
    name: String,
    servers: Option<Vec<String>>,
    expires: Option<String>,
    policy: Option<String>,
    #[serde(default)]
    allow_unknown_servers: bool,
}

/// A key that is left out stays as it is, and null lifts its limit.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Update {
    #[serde(deserialize_with = "given")]
    servers: Option<Option<Vec<String>>>,
    #[serde(deserialize_with = "given")]
    expires: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    policy: Option<Option<String>>,
    if_revision: Option<String>,
    allow_unknown_servers: bool,
}

fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(value: D) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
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

pub async fn show(request: &ApiRequest, name: &str) -> Answer {
    request.only_queries(&[])?;
    Ok(Json::of(&grants::show(request.store(), name, &find_endpoint(request).await?).await?))
}

pub async fn endpoint(request: &ApiRequest) -> Answer {
    request.only_queries(&[])?;
    Ok(Json::of(&find_endpoint(request).await?))
}

pub async fn create(request: &ApiRequest) -> Answer {
    let Creation { name, servers, expires, policy, allow_unknown_servers } = request.body()?;
    let (servers, endpoint) = (servers.unwrap_or_default(), find_endpoint(request).await?);
    let unknown: Vec<_> = servers.iter().filter(|it| endpoint.lacks(it)).cloned().collect();
    let terms = GrantOptions { name, servers, policy: parse(policy)?, expires: expiry(expires)? };
    let check = ServerCheck { endpoint: &endpoint, allows_unknown: allow_unknown_servers };
    let host = &request.console.gateway.auth.host;
    let issued = grants::create(request.store(), host, terms, check, request.actor()).await?;
    let mut answer = Object::default().with("name", &*issued.name).with("token", &*issued.token);
    if !unknown.is_empty() {
        answer.set("unknown_servers", Json::of(&unknown));
    }
    Ok(answer.to_json())
}

pub async fn update(request: &ApiRequest, name: &str) -> Answer {
    let Update { servers, expires, policy, if_revision, allow_unknown_servers } = request.body()?;
    let (expires, policy) = (expires.map(expiry).transpose()?, policy.map(parse).transpose()?);
    let changes = Changes { servers, expires, policy, if_revision };
    let endpoint = find_endpoint(request).await?;
    let check = ServerCheck { endpoint: &endpoint, allows_unknown: allow_unknown_servers };
    let (store, host) = (request.store(), &request.console.gateway.auth.host);
    Ok(Json::of(&grants::update(store, host, name, changes, check, request.actor()).await?))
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

/// The console's own gateway comes first, since its report in the store may be a few seconds old.
async fn find_endpoint(request: &ApiRequest) -> Result<Endpoint, Problem> {
    let (gateway, mut endpoint) = (&request.console.gateway, Endpoint::of(request.store()).await?);
    endpoint.servers.extend(gateway.current().upstreams().map(|server| server.name.to_string()));
    endpoint.url = gateway.url().or(endpoint.url);
    Ok(endpoint)
}

fn parse(policy: Option<String>) -> Result<Option<GrantPolicy>, GrantError> {
    Ok(policy.as_deref().map(GrantPolicy::parse).transpose()?)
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
            GrantError::Misspelt { .. } => Self::bad_request(format!(
                "{error} If that server is yet to come, set allow_unknown_servers"
            )),
            _ => Self::bad_request(error),
        }
    }
}
