//! Issues grants and their tokens. Revoking needs nothing but the [`Store`].

use std::sync::Arc;

use wicket_base::{clock, token};
use wicket_decision::PluginKeys;
use wicket_host::{Host, LoadError, Plugin, PluginSpec};
use wicket_store::grants::{ChangeError, Grant, NewGrant, TokenDigest};
use wicket_store::{Store, StoreError};

use crate::config::ConfigError;
use crate::config::grant_policy::{self, GrantPolicy};

/// Lets a secret scanner, and the gateway, tell a grant's token from others.
pub const TOKEN_PREFIX: &str = "wkt_";

/// A name goes into every audit row and counter key of its grant.
const MAX_NAME_BYTES: usize = 64;

/// More than a gateway has.
const MAX_SERVERS: usize = 256;

pub struct GrantOptions {
    pub name: String,
    /// Empty for every server.
    pub servers: Vec<String>,
    /// In milliseconds since 1970.
    pub expires: Option<u64>,
    pub policy: Option<GrantPolicy>,
}

/// The only copy of a token.
#[derive(serde::Serialize)]
pub struct Issued {
    pub name: String,
    pub token: String,
}

#[derive(serde::Serialize)]
pub struct Listed {
    pub name: String,
    pub status: &'static str,
    pub servers: Option<Vec<String>>,
    pub has_policy: bool,
    pub created: String,
    rotated: Option<String>,
    pub expires: Option<String>,
    revoked: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("name is 1 to {MAX_NAME_BYTES} of A-Z a-z 0-9 . _ - @, and starts with a letter or digit")]
pub struct BadName;

#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    #[error("a grant's {0}")]
    Name(#[from] BadName),
    #[error("the name `local` belongs to callers without a token; choose another")]
    Reserved,
    #[error("{0:?} cannot be a server's name: {1}")]
    Server(String, String),
    #[error("a grant can be limited to at most {MAX_SERVERS} servers")]
    TooManyServers,
    #[error("the expiry must be in the future, and before the year 10000")]
    Expiry,
    #[error(transparent)]
    Policy(#[from] ConfigError),
    #[error(transparent)]
    Change(#[from] ChangeError),
}

pub async fn create(
    store: &Store,
    host: &Host,
    GrantOptions { name, mut servers, expires, policy }: GrantOptions,
    actor: String,
) -> Result<Issued, GrantError> {
    check_name(&name)?;
    check_expiry(expires)?;
    servers.sort();
    servers.dedup();
    if servers.len() > MAX_SERVERS {
        return Err(GrantError::TooManyServers);
    }
    for server in &servers {
        grant_policy::check_server_name(server)
            .map_err(|cause| GrantError::Server(server.clone(), cause))?;
    }
    let policy = policy.map(|policy| policy.plugin(&name)).transpose()?;
    if let Some(policy) = &policy {
        load_policy(store, host, policy.spec.clone())
            .await
            .map_err(|error| policy.load_error(error))?;
    }
    let (token, digest) = token::bearer(TOKEN_PREFIX);
    let grant = NewGrant {
        name: name.clone(),
        token: digest,
        servers: (!servers.is_empty()).then_some(servers),
        expires,
        policy: policy.map(|policy| policy.spec.config),
    };
    store.create_grant(grant, actor).await?;
    Ok(Issued { name, token })
}

/// Without `expires`, the grant keeps the expiry that it has.
pub async fn rotate(
    store: &Store,
    name: String,
    expires: Option<u64>,
    actor: String,
) -> Result<Issued, GrantError> {
    check_expiry(expires)?;
    let (token, digest) = token::bearer(TOKEN_PREFIX);
    store.rotate_grant(name.clone(), digest, expires, actor).await?;
    Ok(Issued { name, token })
}

pub async fn load_policy(
    store: &Store,
    host: &Host,
    spec: PluginSpec,
) -> Result<Plugin, LoadError> {
    let keys = Arc::new(PluginKeys::new(store.clone(), None, &spec.state_name()));
    host.load(spec, keys).await
}

/// None if no grant could have this token.
pub fn digest_of(token: &str) -> Option<TokenDigest> {
    token::digest_of(TOKEN_PREFIX, token)
}

/// Every grant as programs get it, by name.
pub async fn list(store: &Store) -> Result<Vec<Listed>, StoreError> {
    let (mut grants, now) = (store.grants_since(0).await?, clock::now());
    grants.sort_by(|one, other| one.name.cmp(&other.name));
    let listed = |grant: Grant| Listed {
        status: match grant.revoked {
            Some(_) => "revoked",
            None if grant.has_expired(now) => "expired",
            None => "active",
        },
        name: grant.name,
        servers: grant.servers,
        has_policy: grant.has_policy,
        created: clock::rfc3339(grant.created),
        rotated: grant.rotated.map(clock::rfc3339),
        expires: grant.expires.map(clock::rfc3339),
        revoked: grant.revoked.map(clock::rfc3339),
    };
    Ok(grants.into_iter().map(listed).collect())
}

/// Gives milliseconds since 1970.
pub fn parse_expiry(text: &str) -> Result<u64, &'static str> {
    let time = match humantime::parse_duration(text) {
        Ok(duration) => (u128::from(clock::now()) + duration.as_millis()).try_into().ok(),
        Err(_) => clock::parse_rfc3339(text).and_then(|time| time.try_into().ok()),
    };
    time.ok_or("write a duration such as 12h or 90d, or a UTC time such as 2030-01-31T00:00:00Z")
}

/// With no `:`, a name is never that of an OAuth caller.
pub fn parse_name(name: &str) -> Result<String, BadName> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@".contains(&byte));
    let is_good =
        is_plain && name.len() <= MAX_NAME_BYTES && name.starts_with(char::is_alphanumeric);
    if is_good { Ok(name.to_owned()) } else { Err(BadName) }
}

fn check_name(name: &str) -> Result<(), GrantError> {
    parse_name(name)?;
    if name.eq_ignore_ascii_case("local") { Err(GrantError::Reserved) } else { Ok(()) }
}

fn check_expiry(expires: Option<u64>) -> Result<(), GrantError> {
    match expires {
        Some(time) if time <= clock::now() || time > clock::LAST => Err(GrantError::Expiry),
        _ => Ok(()),
    }
}
