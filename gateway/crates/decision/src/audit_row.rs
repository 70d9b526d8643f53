//! What the audit log keeps of a call.

use std::mem::take;

use wicket_base::digest::{Hashed, sha256};
use wicket_host::Kind;
use wicket_protocol::{Json, Object};
use wicket_store::{AuditRow, Outcome};

use crate::{Committer, Evaluation, Purpose};

impl Committer {
    /// The row of an allowed call. It takes the evaluation's verdicts.
    pub(crate) fn take_row(&self, evaluation: &mut Evaluation) -> AuditRow {
        let value = |json: &Json| self.records_values.then(|| json.clone().into_source());
        let given_arguments = value(&evaluation.given).filter(|_| evaluation.has_changed());
        let Evaluation { call, purpose, arguments, approval, outcome, .. } = &*evaluation;
        let names = arguments.iter().flat_map(Object::iter).map(|(name, _)| name.into());
        AuditRow {
            time: call.time,
            call: call.id.clone(),
            grant: call.grant.clone(),
            session: call.session.clone(),
            server: call.server.clone(),
            kind: match call.kind {
                _ if *purpose == Purpose::Method => "method",
                Kind::Tool => "tool",
                Kind::Resource => "resource",
                Kind::Prompt => "prompt",
            },
            name: call.name.clone(),
            category: call.category.into_str(),
            classified: call.classified.into_str(),
            argument_names: names.collect(),
            arguments_digest: sha256(call.arguments.as_str()),
            outcome: Outcome::Allowed,
            cause: outcome.as_ref().ok().and_then(|needs| needs.first_ask()),
            definition_digest: call.definition.as_ref().map(Hashed::digest),
            arguments: value(&call.arguments),
            claims: self.records_claims.then(|| call.claims.clone()),
            approval: approval.as_ref().map(|it| it.id.clone()),
            approver: approval.as_ref().and_then(|it| it.approver.clone()),
            is_standing: approval.as_ref().is_some_and(|it| it.standing.is_some()),
            definition: call.definition.as_ref().map(Hashed::text),
            given_arguments,
            is_completion: *purpose == Purpose::Complete,
            verdicts: take(&mut evaluation.verdicts),
            shadow_charges: take(&mut evaluation.shadow_charges),
        }
    }

    /// The same, for when the call may yet get another row.
    pub(crate) fn row(&self, evaluation: &mut Evaluation) -> AuditRow {
        let row = self.take_row(evaluation);
        evaluation.verdicts.clone_from(&row.verdicts);
        evaluation.shadow_charges.clone_from(&row.shadow_charges);
        row
    }
}
