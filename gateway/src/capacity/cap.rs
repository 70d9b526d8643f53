//! The caps by name, and what a client is told at each.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytesize::ByteSize;
use strum::IntoStaticStr;
use wicket_protocol::{Json, Object, RpcError, code};

pub const RETRY_AFTER_SECONDS: u16 = 1;

static REFUSALS: [AtomicU64; Cap::ALL.len()] = [const { AtomicU64::new(0) }; Cap::ALL.len()];

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Cap {
    Connections,
    Sessions,
    SessionsPerGrant,
    Calls,
    BufferedBytes,
}

impl Cap {
    pub const ALL: [Self; 5] = [
        Self::Connections,
        Self::Sessions,
        Self::SessionsPerGrant,
        Self::Calls,
        Self::BufferedBytes,
    ];

    /// Since the process started.
    pub fn refusals(self) -> u64 {
        REFUSALS[self as usize].load(Relaxed)
    }

    /// Counts one refusal.
    pub fn refuse(self, limit: usize) -> Full {
        REFUSALS[self as usize].fetch_add(1, Relaxed);
        Full { cap: self, limit }
    }

    /// The cap that `error` reports, if it is such an error.
    pub fn behind(error: &RpcError) -> Option<Self> {
        let data = error.data.as_ref().filter(|_| error.code == code::UNAVAILABLE)?;
        let name = data.object().ok()?.text("limit")?;
        Self::ALL.into_iter().find(|cap| cap.into_str() == &*name)
    }
}

/// A cap is reached.
#[derive(Debug, Clone, Copy)]
pub struct Full {
    cap: Cap,
    limit: usize,
}

impl fmt::Display for Full {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = self.limit;
        match self.cap {
            Cap::Connections => write!(out, "gateway's limit of {limit} connections"),
            Cap::Sessions => write!(out, "gateway's limit of {limit} open sessions"),
            Cap::SessionsPerGrant => write!(out, "grant's limit of {limit} open sessions"),
            Cap::Calls => write!(out, "gateway's limit of {limit} calls in flight"),
            Cap::BufferedBytes => {
                write!(out, "gateway's limit of {} of buffered messages", ByteSize(limit as u64))
            }
        }
    }
}

impl From<Full> for RpcError {
    fn from(full: Full) -> Self {
        let data = Object::default()
            .with("limit", full.cap.into_str())
            .with("retryAfterSeconds", Json::of(&RETRY_AFTER_SECONDS));
        Self::new(code::UNAVAILABLE, format!("The {full} is reached. Try again shortly"))
            .with_data(data)
    }
}
