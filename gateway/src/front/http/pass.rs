//! How long a caller that was let in stays welcome.

use std::sync::Arc;

use super::resource::Unwelcome;
use crate::relay::{Caller, Gateway, Refused};

pub(super) struct Pass {
    pub gateway: Arc<Gateway>,
    pub caller: Caller,
}

impl Pass {
    pub fn check(&self) -> Result<(), Unwelcome> {
        self.gateway.still_admits(&self.caller).map_err(|refused| self.explain(refused))
    }

    pub async fn ended(&self) -> Unwelcome {
        self.explain(self.gateway.until_refused(&self.caller).await)
    }

    fn explain(&self, refused: Refused) -> Unwelcome {
        if self.caller.is_local() {
            Unwelcome::NoToken("A bearer token is needed from now on")
        } else {
            refused.into()
        }
    }
}
