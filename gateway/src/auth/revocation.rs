//! How a caller that was let in loses its access.
//!
//! One that is refused starts nothing more. One that is cut off also loses its calls under way.

use std::future::pending;
use std::time::Duration;

use wicket_base::clock;

use super::issuer::TokenError;
use super::{Auth, Caller, Refused};

/// Timers stand still while a machine sleeps, so a long wait looks at the clock this often.
const LOOK_AT_CLOCK_EVERY: Duration = Duration::from_secs(30);

impl Auth {
    /// By what is in memory.
    pub fn still_admits(&self, caller: &Caller) -> Result<(), Refused> {
        Err(Refused::Invalid(match &caller.jwt {
            Some(jwt) if jwt.expires <= clock::now() => TokenError::Expired.to_string(),
            Some(jwt) if jwt.withdrawn.is_cancelled() => {
                "The key that signed the token is no longer trusted".into()
            }
            Some(jwt) if self.grants.bars(&jwt.name) => {
                "The token's subject has been revoked".into()
            }
            _ if caller.ended.is_cancelled() => return Err(token_ended()),
            _ => return Ok(()),
        }))
    }

    pub async fn until_refused(&self, caller: &Caller) -> Refused {
        let expiry = async {
            let Some(jwt) = &caller.jwt else { return pending().await };
            reach(jwt.expires).await;
        };
        tokio::select! {
            () = caller.ended.cancelled() => {}
            () = self.until_cut_off(caller) => {}
            () = expiry => {}
        }
        self.still_admits(caller).err().unwrap_or_else(token_ended)
    }

    /// Waits for the end of the caller's grant, its subject or the key that vouched for it.
    pub async fn until_cut_off(&self, caller: &Caller) {
        match (&caller.rights, &caller.jwt) {
            (Some(rights), _) => rights.ended.cancelled().await,
            (_, Some(jwt)) => {
                Box::pin(jwt.withdrawn.run_until_cancelled(self.grants.until_barred(&jwt.name)))
                    .await;
            }
            _ => pending().await,
        }
    }
}

fn token_ended() -> Refused {
    Refused::Invalid("The caller's token is no longer valid".into())
}

async fn reach(time: u64) {
    while let left @ 1.. = time.saturating_sub(clock::now()) {
        tokio::time::sleep(Duration::from_millis(left).min(LOOK_AT_CLOCK_EVERY)).await;
    }
}
