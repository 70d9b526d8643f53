//! Checks that a server can hold the state, from what `INFO` says of it.

use super::fault::{REPLICA, unavailable};
use crate::StoreError;

/// The first with `XTRIM MINID`.
const OLDEST_VERSION: [u32; 2] = [6, 2];

pub fn check(info: &str) -> Result<(), StoreError> {
    let unfit = |cause: &str| Err(StoreError::Redis(cause.into()));
    match field(info, "redis_mode").or(field(info, "server_mode")) {
        Some("cluster") => unfit("Redis Cluster is not supported; use one master, with Sentinel"),
        Some("sentinel") => unfit("it is a sentinel; write redis+sentinel://HOST:PORT/MASTER"),
        _ if version(info)[..] < OLDEST_VERSION[..] => unfit("Wicket needs Redis 6.2 or later"),
        _ if field(info, "role") == Some("slave") => Err(unavailable(REPLICA)),
        _ if field(info, "loading") == Some("1") => Err(unavailable("it is loading its data")),
        _ => check_eviction(info),
    }
}

/// Any key may be a counter, a grant or a revocation, and none can be told missing.
pub fn check_eviction(info: &str) -> Result<(), StoreError> {
    match field(info, "maxmemory_policy") {
        None | Some("noeviction") => Ok(()),
        Some(policy) => Err(unavailable(format!(
            "with maxmemory-policy {policy} it may evict quotas and grants; set that to noeviction"
        ))),
    }
}

pub fn version(info: &str) -> Vec<u32> {
    let version = field(info, "redis_version").unwrap_or_default();
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

/// The settings that break a guarantee.
pub fn warnings(info: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    if field(info, "aof_enabled") == Some("0") {
        warnings.push(
            "Redis has appendonly off, so its restart can free spent quota and lose grants and audit rows; set it to yes".into(),
        );
    }
    warnings
}

pub fn field<'a>(info: &'a str, name: &str) -> Option<&'a str> {
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}
