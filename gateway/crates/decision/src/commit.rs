//! Writes a decision to the store. Only a call that is on record gets a [`Permit`].

use std::sync::Arc;

use wicket_host::Call;
use wicket_protocol::{Object, Request};
use wicket_store::approvals::State;
use wicket_store::{Admission, AuditRow, Explanation, Store};

use crate::approval::Approved;
use crate::{Denial, Evaluation, Permit, RuleTexts, approval, extras};

#[derive(Clone)]
pub struct Committer {
    pub store: Store,
    /// Whether the audit log gets the values of arguments, and not only their names.
    pub records_values: bool,
    pub records_claims: bool,
    /// By plugin, for the rows of calls that are stopped.
    pub rule_texts: Vec<(Arc<str>, Arc<dyn RuleTexts>)>,
}

impl Committer {
    /// In one transaction: takes the call's quota, spends its approval and writes its row. A denial
    /// is recorded too. `request` is the evaluated call as it is to be sent.
    pub async fn commit(
        self: &Arc<Self>,
        mut evaluation: Evaluation,
        request: Request,
    ) -> Result<Permit, Denial> {
        let row = self.take_row(&mut evaluation);
        let approval = evaluation.approval.take().filter(|it| it.state == State::Approved);
        let approved = approval.map(|it| Box::new(Approved::of(*it, &evaluation.call)));
        if let Some(denial) =
            objection(&evaluation, approved.as_deref(), "and nobody can be asked here")
        {
            let row = self.explained(row, &evaluation, &denial);
            return Err(Box::pin(self.refuse(row, denial)).await);
        }
        self.admit(evaluation, row, request, approved).await
    }

    /// For a further round of a call. The first took its quota and its approval, and has its row.
    pub async fn commit_next_round(
        &self,
        mut permit: Permit,
        mut evaluation: Evaluation,
        request: Request,
    ) -> Result<Permit, Denial> {
        if let Some(denial) = objection(&evaluation, permit.approved(), "so start the call again") {
            let row = self.explained(self.take_row(&mut evaluation), &evaluation, &denial);
            return Err(self.refuse(row, denial).await);
        }
        let (call, request) = finish(evaluation, request, permit.approved(), true);
        permit.continue_with(call, request);
        Ok(permit)
    }

    /// For a test case, which sends nothing. If the person `approves` at once, this also gives what
    /// was asked.
    pub async fn commit_in_test(
        self: &Arc<Self>,
        mut evaluation: Evaluation,
        approves: bool,
    ) -> Result<(Arc<Call>, Option<Denial>), Denial> {
        // As in a live call, nobody is asked about one that its quota refuses.
        if let Some(needs) = evaluation.outcome().ok().filter(|_| evaluation.needs_approval()) {
            let weighed = self.store.weigh(evaluation.call.time, needs.charges()).await;
            if let Some((charge, retry_after)) = weighed.map_err(Denial::unrecorded)? {
                return Err(needs.quotas[charge].exceeded(retry_after));
            }
        }
        let needs = evaluation.outcome().ok().filter(|_| approves);
        let ask = needs.and_then(|needs| needs.unanswerable("and gets it here"));
        let approved = needs.map(|needs| {
            Box::new(Approved {
                coverage: approval::coverage(&evaluation.call, needs),
                was_seen: true,
            })
        });
        let unsent = Request::new("ping", Object::default());
        let permit = if ask.is_some() {
            let row = self.take_row(&mut evaluation);
            self.admit(evaluation, row, unsent, approved).await?
        } else {
            self.commit(evaluation, unsent).await?
        };
        Ok((permit.call().clone(), ask))
    }

    async fn admit(
        self: &Arc<Self>,
        evaluation: Evaluation,
        row: AuditRow,
        request: Request,
        approved: Option<Box<Approved>>,
    ) -> Result<Permit, Denial> {
        let needs = evaluation.outcome().map_err(Denial::clone)?;
        let if_spent = row.approval.is_some().then(|| Box::new(row.clone()));
        let explain = |charge: usize, retry_after| {
            let Denial { message, cause, .. } = needs.quotas[charge].exceeded(retry_after);
            let message = self.message(&evaluation, &message);
            Explanation { message, rule_text: self.rule_text(&evaluation, &cause) }
        };
        let admission = self.store.recorder().admit(row, needs.charges(), explain).await;
        match admission.map_err(Denial::unrecorded)? {
            Admission::Admitted(record) => {
                let (call, request) = finish(evaluation, request, approved.as_deref(), false);
                Ok(Permit::new(self.clone(), call, request, record, approved))
            }
            Admission::Limited { charge, retry_after, .. } => {
                Err(needs.quotas[charge].exceeded(retry_after))
            }
            Admission::Spent => {
                let row = *if_spent.expect("only an approval can be spent");
                let denial =
                    approval::spent(row.approval.as_deref().unwrap_or_default(), row.is_standing);
                Err(Box::pin(self.refuse(row, denial)).await)
            }
        }
    }

    /// Gives `denial` back once it is on record. A message that may quote an argument is in `row` already.
    pub(crate) async fn refuse(&self, row: AuditRow, denial: Denial) -> Denial {
        let message = row.message.or_else(|| Some(denial.message.clone()));
        let row =
            AuditRow { outcome: denial.outcome, cause: Some(denial.cause.clone()), message, ..row };
        self.store.recorder().record(row).await.map_or_else(Denial::unrecorded, |()| denial)
    }
}

/// Gives the plugins' denial, or one for an ask that `approved` does not cover.
fn objection(evaluation: &Evaluation, approved: Option<&Approved>, why: &str) -> Option<Denial> {
    let needs = match evaluation.outcome() {
        Ok(needs) => needs,
        Err(denial) => return Some(denial.clone()),
    };
    let is_covered =
        |it: &Approved| it.coverage.covers(&approval::coverage(&evaluation.call, needs));
    needs.unanswerable(why).filter(|_| !approved.is_some_and(is_covered))
}

/// Makes `request` what the plugins judged and the person saw.
fn finish(
    evaluation: Evaluation,
    mut request: Request,
    approved: Option<&Approved>,
    is_later_round: bool,
) -> (Arc<Call>, Request) {
    let (is_rewritten, mut call) = (evaluation.is_rewritten(), evaluation.call);
    if let Some(shown) = approved.filter(|it| it.was_seen).map(|it| &it.coverage) {
        let name = approval::name_key(&call);
        extras::restore(&mut request.params, name, shown.extras.as_deref(), is_later_round);
        Arc::make_mut(&mut call).is_approved = true;
    }
    if is_rewritten {
        request.params.set("arguments", call.arguments.clone());
    }
    (call, request)
}
