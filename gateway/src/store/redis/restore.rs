//! Closes the approvals that a snapshot or a replica has open again.

use super::Redis;
use super::script::{Optional, RESTORE};
use crate::store::StoreError;
use crate::store::revocations::Closing;

impl Redis {
    pub async fn close_approvals(&self, closed: Vec<(String, Closing)>) -> Result<(), StoreError> {
        let mut command = self.scripts.command(&RESTORE, "close_approvals");
        for (id, closing) in closed {
            command.arg((id, closing.state().as_str(), Optional(closing.approver)));
        }
        self.scripts.send(&RESTORE, &command).await
    }
}
