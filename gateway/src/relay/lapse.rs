//! How a caller that was let in stops being welcome.
//!
//! One that is refused starts nothing more. One that is cut off also loses its calls under way.

use std::future::pending;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::context::Context;
use super::{Caller, Gateway, Refused};
use crate::issuer::TokenError;
use crate::protocol::RpcError;
use crate::upstream::MAY_HAVE_ACTED;
use crate::{clock, drain};

/// Timers stand still while a machine sleeps, so a long wait looks at the clock this often.
const LOOK_AT_CLOCK_EVERY: Duration = Duration::from_secs(30);

impl Gateway {
    /// By what is in memory.
    pub fn still_admits(&self, caller: &Caller) -> Result<(), Refused> {
        Err(Refused::Invalid(match &caller.jwt {
            Some(jwt) if jwt.expires <= clock::now() => TokenError::Expired.to_string(),
            Some(jwt) if jwt.withdrawn.is_cancelled() => {
                "The key that signed the token is no longer trusted".into()
            }
            Some(jwt) if self.roster.bars(&jwt.name) => {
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
                Box::pin(jwt.withdrawn.run_until_cancelled(self.roster.until_barred(&jwt.name)))
                    .await;
            }
            _ => pending().await,
        }
    }
}

impl Context {
    /// Work that is left unfinished is cancelled at the server once it is dropped.
    pub async fn unless_cut_off<T>(
        &self,
        work: impl Future<Output = Result<T, RpcError>> + Unpin,
    ) -> Result<T, RpcError> {
        let closed = async {
            match self.outlet.as_ref().and_then(|outlet| outlet.closed.as_ref()) {
                Some(closed) => closed.cancelled().await,
                None => pending().await,
            }
        };
        let cause = tokio::select! {
            biased;
            () = self.gateway.until_cut_off(&self.client.caller) => "The caller's access ended",
            outcome = work => return outcome,
            () = drain::CUT_OFF.cancelled() => "The gateway stopped",
            () = closed => "The connection closed",
        };
        Err(self.cut_off(cause))
    }

    /// The error for a request that `cause` has ended early.
    pub fn cut_off(&self, cause: &str) -> RpcError {
        RpcError::internal(if self.client.origin.was_sent.load(Relaxed) {
            format!("{cause} before the server answered. {MAY_HAVE_ACTED}")
        } else {
            format!("{cause} before the call was sent. The call did not run")
        })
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
