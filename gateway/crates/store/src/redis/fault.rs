//! Puts Redis's errors into words, and tells outages from other failures.

use std::fmt::Display;
use std::time::Duration;

use redis::{ErrorKind, RedisError};

use crate::StoreError;

pub const REPLICA: &str = "it is a replica, not the master";

/// The codes with which Redis turns commands away until something changes on its side.
const REFUSALS: [(&str, &str); 9] = [
    ("READONLY", REPLICA),
    ("MASTERDOWN", REPLICA),
    ("LOADING", "it is loading its data"),
    ("BUSY", "it is busy with a script"),
    ("OOM", "it has reached its maxmemory"),
    ("MISCONF", "it cannot write to its disk"),
    ("NOREPLICAS", "it has too few replicas to take writes"),
    ("NOAUTH", "it needs a password"),
    ("WRONGPASS", "it refused the user or password"),
];

pub fn explain(error: &RedisError) -> StoreError {
    // Before version 7, an error within a script has its code in the middle of the text.
    let detail = error.detail().unwrap_or_default();
    let has = |code: &str| error.code() == Some(code) || detail.contains(&format!("-{code} "));
    match REFUSALS.iter().find(|(code, _)| has(code)) {
        Some((_, words)) => unavailable(words),
        None if error.kind() == ErrorKind::AuthenticationFailed => {
            unavailable("it refused the user or password")
        }
        None if error.is_io_error() => closed(),
        None => StoreError::Redis(wicket_base::text::line(error)),
    }
}

/// Whether the connection is of no more use.
pub fn ends_connection(error: &RedisError) -> bool {
    error.is_io_error() || error.is_unrecoverable_error() || cause(&explain(error)) == REPLICA
}

pub fn unavailable(cause: impl Display) -> StoreError {
    StoreError::Unavailable(cause.to_string())
}

pub fn closed() -> StoreError {
    unavailable("the connection was lost")
}

pub fn silent(wait: Duration) -> StoreError {
    unavailable(format!("it did not answer within {}", humantime::format_duration(wait)))
}

/// The message, without the words that say that it is about Redis.
pub fn cause(error: &StoreError) -> String {
    match error {
        StoreError::Unavailable(cause) | StoreError::Redis(cause) => cause.clone(),
        other => other.to_string(),
    }
}
