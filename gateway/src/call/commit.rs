//! Puts the decision on record, and gets the permit to send the call.

use wicket_base::workers::end_stage;
use wicket_decision::{Evaluation, Permit};

use super::observe;
use super::state::{CallState, Stop};
use crate::runtime::Context;

pub(super) async fn commit(
    context: &Context,
    call: &mut CallState,
    evaluation: Evaluation,
) -> Result<Permit, Stop> {
    end_stage().await;
    let (committer, request) = (&call.backend.committer, call.request.clone());
    let committed = match call.previous_permit.take() {
        Some(mut permit) => {
            permit.interrupt();
            Box::pin(committer.commit_next_round(*permit, evaluation, request)).await
        }
        None => {
            committer.commit(evaluation, request).await.inspect(|it| observe::allowed(call, it))
        }
    };
    committed.map_err(|denial| observe::denied(context, call, denial))
}
