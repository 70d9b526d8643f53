//! Issues grants and their tokens. Listing and revoking need nothing but the [`Store`].

use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::clock;
use crate::config::ConfigError;
use crate::config::grant_policy::{self, GrantPolicy};
use crate::decision::PluginKeys;
use crate::plugin::{Blueprint, Host, LoadError, Plugin};
use crate::store::Store;
use crate::store::grants::{ChangeError, NewGrant, TokenDigest};

/// Lets a secret scanner, and the gateway, tell a grant's token from others.
pub const TOKEN_PREFIX: &str = "wkt_";
const TOKEN_BYTES: usize = 32;

/// A name goes into every audit row and counter key of its grant.
const MAX_NAME_BYTES: usize = 64;

/// More than a gateway has.
const MAX_SERVERS: usize = 256;

/// The end of the year 9999, past which RFC 3339 cannot write a time.
const LAST_EXPIRY: u64 = 253_402_300_799_999;

pub struct Terms {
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

#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    #[error(
        "a grant's name is 1 to {MAX_NAME_BYTES} of A-Z a-z 0-9 . _ - @, and starts with a letter or digit"
    )]
    Name,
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
    Terms { name, mut servers, expires, policy }: Terms,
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
        load_policy(store, host, policy.blueprint.clone()).await.map_err(|error| match error {
            LoadError::Rejected(rejection) => policy.explain(&rejection),
            other => policy.locate(&other.to_string()),
        })?;
    }
    let (token, digest) = new_token();
    let grant = NewGrant {
        name: name.clone(),
        token: digest,
        servers: (!servers.is_empty()).then_some(servers),
        expires,
        policy: policy.map(|policy| policy.blueprint.config),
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
    let (token, digest) = new_token();
    store.rotate_grant(name.clone(), digest, expires, actor).await?;
    Ok(Issued { name, token })
}

pub async fn load_policy(
    store: &Store,
    host: &Host,
    blueprint: Blueprint,
) -> Result<Plugin, LoadError> {
    let keys = Arc::new(PluginKeys::new(store.clone(), None, &blueprint.state_name()));
    host.load(blueprint, keys).await
}

/// None if no grant could have this token. A fast hash will do, since a token cannot be guessed.
pub fn digest_of(token: &str) -> Option<TokenDigest> {
    let random = token.strip_prefix(TOKEN_PREFIX)?;
    (random.len() == 2 * TOKEN_BYTES).then(|| Sha256::digest(token).into())
}

fn new_token() -> (String, TokenDigest) {
    let mut bytes = [0; TOKEN_BYTES];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    let token = format!("{TOKEN_PREFIX}{}", hex::encode(bytes));
    let digest = Sha256::digest(&token).into();
    (token, digest)
}

/// With no `:`, a name is never that of an OAuth caller.
fn check_name(name: &str) -> Result<(), GrantError> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@".contains(&byte));
    if !is_plain || name.len() > MAX_NAME_BYTES || !name.starts_with(char::is_alphanumeric) {
        return Err(GrantError::Name);
    }
    if name.eq_ignore_ascii_case("local") { Err(GrantError::Reserved) } else { Ok(()) }
}

fn check_expiry(expires: Option<u64>) -> Result<(), GrantError> {
    match expires {
        Some(time) if time <= clock::now() || time > LAST_EXPIRY => Err(GrantError::Expiry),
        _ => Ok(()),
    }
}
