//! Issues, shows and updates grants. Revoking needs nothing but the [`Store`].

use std::sync::Arc;

use wicket_base::{clock, token};
use wicket_decision::PluginKeys;
use wicket_host::{Host, LoadError, Plugin, PluginSpec};
use wicket_protocol::Json;
use wicket_store::grant_updates::GrantEdit;
use wicket_store::grants::{
    ChangeError, Grant, GrantPolicy as StoredPolicy, NewGrant, TokenDigest,
};
use wicket_store::{Store, StoreError};

use super::server_names::Endpoint;
use crate::config::ConfigError;
use crate::config::grant_policy::{self, GrantPolicy};

/// Lets a secret scanner, and the gateway, tell a grant's token from others.
pub const TOKEN_PREFIX: &str = "wkt_";

/// A name goes into every audit row and counter key of its grant.
const MAX_NAME_BYTES: usize = 64;

/// More than a gateway has.
const MAX_SERVERS: usize = 256;

pub const POLICY_IS_LOST: &str = "the store lacks the policy that the grant was last given; set it again with `wicket grant update`";

/// What the names of servers are checked against.
pub struct ServerCheck<'a> {
    pub endpoint: &'a Endpoint,
    /// Takes a name even if it looks like a misspelling.
    pub allows_unknown: bool,
}

/// The outer `None` keeps what the grant has, and the inner one lifts the limit.
pub struct Changes {
    pub servers: Option<Option<Vec<String>>>,
    pub expires: Option<Option<u64>>,
    pub policy: Option<Option<GrantPolicy>>,
    pub if_revision: Option<String>,
}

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
    pub rotated: Option<String>,
    pub expires: Option<String>,
    pub revoked: Option<String>,
}

#[derive(serde::Serialize)]
pub struct Shown {
    #[serde(flatten)]
    pub listed: Listed,
    pub updated: Option<String>,
    pub revision: String,
    /// As it was written, or else as JSON. None with `has_policy` if the store has lost it.
    pub policy: Option<String>,
    /// Those of its servers that no running gateway has.
    pub unknown_servers: Vec<String>,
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
    #[error("no running gateway has a server named {name:?}; did you mean {meant:?}?")]
    Misspelt { name: String, meant: String },
    #[error("a grant needs at least one server; to end it, revoke it")]
    NoServers,
    #[error("nothing to change: give servers, a policy or an expiry")]
    NoChange,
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
    GrantOptions { name, servers, expires, policy }: GrantOptions,
    check: ServerCheck<'_>,
    actor: String,
) -> Result<Issued, GrantError> {
    check_name(&name)?;
    check_expiry(expires)?;
    let servers = (!servers.is_empty()).then(|| check.servers(servers, &[])).transpose()?;
    let policy = check_policy(store, host, &name, policy).await?;
    let (token, digest) = token::bearer(TOKEN_PREFIX);
    let grant = NewGrant { name: name.clone(), token: digest, servers, expires, policy };
    store.create_grant(grant, actor).await?;
    Ok(Issued { name, token })
}

/// Makes all of the changes or none.
pub async fn update(
    store: &Store,
    host: &Host,
    name: &str,
    Changes { servers, expires, policy, if_revision }: Changes,
    check: ServerCheck<'_>,
    actor: String,
) -> Result<Shown, GrantError> {
    if servers.is_none() && expires.is_none() && policy.is_none() {
        return Err(GrantError::NoChange);
    }
    let had = find(store, name).await?.servers.unwrap_or_default();
    check_expiry(expires.flatten())?;
    let servers = match servers {
        Some(Some(names)) => Some(Some(check.servers(names, &had)?)),
        other => other,
    };
    let policy = match policy {
        Some(policy) => Some(check_policy(store, host, name, policy).await?),
        None => None,
    };
    let edit = GrantEdit { servers, expires, policy, if_revision };
    describe(store, store.update_grant(name.into(), edit, actor).await?, check.endpoint).await
}

pub async fn show(store: &Store, name: &str, endpoint: &Endpoint) -> Result<Shown, GrantError> {
    describe(store, find(store, name).await?, endpoint).await
}

async fn find(store: &Store, name: &str) -> Result<Grant, ChangeError> {
    let found = store.grants_since(0).await?.into_iter().find(|grant| grant.name == name);
    found.ok_or_else(|| ChangeError::Unknown(name.into()))
}

async fn describe(store: &Store, grant: Grant, endpoint: &Endpoint) -> Result<Shown, GrantError> {
    let readable = |StoredPolicy { json, text }| {
        text.unwrap_or_else(|| Json::parse(json.clone().into()).map_or(json, |it| it.indented()))
    };
    let unknown = grant.servers.iter().flatten().filter(|name| endpoint.lacks(name));
    Ok(Shown {
        updated: grant.updated.map(clock::rfc3339),
        revision: grant.revision(),
        policy: store.policy_of(&grant).await.map_err(ChangeError::Store)?.map(readable),
        unknown_servers: unknown.cloned().collect(),
        listed: Listed::of(grant, clock::now()),
    })
}

impl ServerCheck<'_> {
    /// Sorts them. Those that the grant `had` are not taken for misspellings.
    fn servers(&self, mut names: Vec<String>, had: &[String]) -> Result<Vec<String>, GrantError> {
        names.sort();
        names.dedup();
        match names.len() {
            0 => return Err(GrantError::NoServers),
            1..=MAX_SERVERS => {}
            _ => return Err(GrantError::TooManyServers),
        }
        for name in &names {
            grant_policy::check_server_name(name)
                .map_err(|cause| GrantError::Server(name.clone(), cause))?;
            let is_doubted = !self.allows_unknown && !had.contains(name);
            if let Some(meant) = self.endpoint.meant_by(name).filter(|_| is_doubted) {
                return Err(GrantError::Misspelt { name: name.clone(), meant: meant.clone() });
            }
        }
        Ok(names)
    }
}

/// Loads it as a gateway would.
async fn check_policy(
    store: &Store,
    host: &Host,
    grant: &str,
    policy: Option<GrantPolicy>,
) -> Result<Option<StoredPolicy>, GrantError> {
    let Some(policy) = policy else { return Ok(None) };
    let (plugin, text) = (policy.plugin(grant)?, policy.text());
    load_policy(store, host, plugin.spec.clone())
        .await
        .map_err(|error| plugin.load_error(error))?;
    Ok(Some(StoredPolicy { json: plugin.spec.config, text }))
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
    Ok(grants.into_iter().map(|grant| Listed::of(grant, now)).collect())
}

impl Listed {
    fn of(grant: Grant, now: u64) -> Self {
        Self {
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
        }
    }
}

/// Gives milliseconds since 1970.
pub fn parse_expiry(text: &str) -> Result<u64, &'static str> {
    let time = match humantime::parse_duration(text) {
        Ok(duration) => (u128::from(clock::now()) + duration.as_millis()).try_into().ok(),
        Err(_) => clock::parse_rfc3339(text).and_then(|time| time.try_into().ok()),
    };
    time.ok_or("write a duration such as 12h or 90d, or a UTC time such as 2030-01-31T00:00:00Z")
}

/// The same, or none for `never`.
pub fn parse_new_expiry(text: &str) -> Result<Option<u64>, &'static str> {
    (!text.eq_ignore_ascii_case("never")).then(|| parse_expiry(text)).transpose()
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
