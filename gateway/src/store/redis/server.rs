//! Checks that a server can hold the state, from what `INFO` says of it.

use super::fault::{REPLICA, unavailable};
use crate::store::StoreError;

/// The first with `XTRIM MINID`.
const OLDEST_VERSION: [u32; 2] = [6, 2];

pub fn check(info: &str) -> Result<(), StoreError> {
    let unfit = |cause: &str| Err(StoreError::Redis(cause.into()));
    let version = field(info, "redis_version").unwrap_or_default();
    let version: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    match field(info, "redis_mode").or(field(info, "server_mode")) {
        Some("cluster") => unfit("Redis Cluster is not supported; use one master, with Sentinel"),
        Some("sentinel") => unfit("it is a sentinel; write redis+sentinel://HOST:PORT/MASTER"),
        _ if version[..] < OLDEST_VERSION[..] => unfit("Wicket needs Redis 6.2 or later"),
        _ if field(info, "role") == Some("slave") => Err(unavailable(REPLICA)),
        _ if field(info, "loading") == Some("1") => Err(unavailable("it is loading its data")),
        _ => Ok(()),
    }
}

/// The settings that break a guarantee.
pub fn warnings(info: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(policy) = field(info, "maxmemory_policy").filter(|it| *it != "noeviction") {
        warnings.push(format!(
            "Redis has maxmemory-policy {policy}, so it may drop counters or other state when it is full; set it to noeviction"
        ));
    }
    if field(info, "aof_enabled") == Some("0") {
        warnings.push(
            "Redis has appendonly off, so its restart can free spent quota and undo revocations; set it to yes".into(),
        );
    }
    warnings
}

fn field<'a>(info: &'a str, name: &str) -> Option<&'a str> {
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}
