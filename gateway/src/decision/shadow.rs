//! Plugins that decide and are recorded, and change nothing.

use std::sync::Arc;

use super::Chain;
use super::door::charges;
use crate::plugin::Call;
use crate::protocol::Response;
use crate::store::{Ruling, ShadowCharges};

impl Chain {
    /// Asks each shadow plugin as if it stood alone, whatever the others said.
    pub(super) async fn judge_in_shadow(
        &self,
        call: &Arc<Call>,
        max_depth: usize,
        rulings: &mut Vec<Ruling>,
    ) -> Vec<ShadowCharges> {
        let mut wanted = Vec::new();
        for shadow in &self.shadows {
            let verdict = shadow.judge(&mut call.clone(), max_depth, rulings).await;
            if let Some((claims, _)) = verdict.ok().filter(|(claims, _)| !claims.is_empty()) {
                wanted.push(ShadowCharges { ruling: rulings.len() - 1, charges: charges(&claims) });
            }
        }
        wanted
    }

    pub(super) async fn review_in_shadow(
        &self,
        call: &Arc<Call>,
        response: &Response,
        rulings: &mut Vec<Ruling>,
    ) {
        for shadow in &self.shadows {
            let _ = shadow.review(call, response.clone(), rulings).await;
        }
    }
}
