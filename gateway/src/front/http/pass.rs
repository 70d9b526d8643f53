//! How long a caller that was let in stays welcome.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::resource::Unwelcome;
use crate::clock;
use crate::issuer::{TokenError, Verified};

/// Timers stand still while a machine sleeps, so a long wait looks at the clock this often.
const LOOK_AT_CLOCK_EVERY: Duration = Duration::from_secs(30);

pub(super) enum Pass {
    /// Cancelled when a token comes to be needed.
    Anonymous(CancellationToken),
    /// Cancelled when the grant's token stops being valid.
    Grant(CancellationToken),
    Jwt(Arc<Verified>),
}

impl Pass {
    /// A JWT that merely runs out ends only what has no end of its own. A client would answer a 401
    /// by repeating its call with a new token, and the tool may have acted.
    pub async fn ended(&self, is_endless: bool) -> Unwelcome {
        match self {
            Self::Anonymous(ended) => {
                ended.cancelled().await;
                Unwelcome::NoToken("A bearer token is needed from now on")
            }
            Self::Grant(ended) => {
                ended.cancelled().await;
                Unwelcome::InvalidToken("The grant was revoked or rotated, or has expired".into())
            }
            Self::Jwt(token) => Unwelcome::InvalidToken(
                match token
                    .withdrawn
                    .run_until_cancelled(reach(if is_endless { token.expires } else { u64::MAX }))
                    .await
                {
                    Some(()) => TokenError::Expired.to_string(),
                    None => "The key that signed the token is no longer trusted".into(),
                },
            ),
        }
    }
}

async fn reach(time: u64) {
    while let left @ 1.. = time.saturating_sub(clock::now()) {
        tokio::time::sleep(Duration::from_millis(left).min(LOOK_AT_CLOCK_EVERY)).await;
    }
}
