//! Who a token belongs to, and what that caller may use.

use std::sync::Arc;

use super::{Caller, Gateway, Generation};

#[derive(Debug, Clone, thiserror::Error)]
pub enum Refused {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unavailable(String),
}

impl Gateway {
    pub async fn authenticate(&self, _token: &str) -> Result<Caller, Refused> {
        Err(Refused::Invalid("The bearer token is not valid".into()))
    }

    pub async fn has_had_grants(&self) -> Result<bool, Refused> {
        Ok(false)
    }

    pub fn current_for(&self, _caller: &Caller) -> Arc<Generation> {
        self.current()
    }

    pub async fn standing(&self, _caller: &Caller) -> Result<Arc<Generation>, Refused> {
        Ok(self.current())
    }
}
