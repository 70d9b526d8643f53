//! What the audit log keeps of a call.

use std::mem::take;

use wicket_base::digest::{Hashed, sha256};
use wicket_base::text::shorten;
use wicket_host::{Call, Kind};
use wicket_protocol::{Json, Object};
use wicket_store::audit::MAX_MESSAGE_BYTES;
use wicket_store::{AuditRow, Cause, Outcome};

use crate::redaction::redact;
use crate::{Committer, Denial, Evaluation, Purpose};

/// One plugin's rules, as the operator wrote them.
pub trait RuleTexts: Send + Sync {
    /// The rule of this name that applies to `call`.
    fn text_of(&self, rule: &str, call: &Call) -> Option<String>;
}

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
            origin: evaluation.origin.clone(),
            message: None,
            rule_text: None,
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

    /// What the log keeps of a message about a call with these arguments.
    pub(crate) fn to_record(&self, message: &str, arguments: &[&str]) -> String {
        // Cut after the masking, which might not know the start of a value.
        let start = &message[..message.floor_char_boundary(2 * MAX_MESSAGE_BYTES)];
        let kept = if self.records_values { start.into() } else { redact(start, arguments) };
        shorten(kept, MAX_MESSAGE_BYTES)
    }

    /// The same, for the arguments as they were given and as the plugins left them.
    pub(crate) fn message(&self, evaluation: &Evaluation, message: &str) -> String {
        let both = [evaluation.given.as_str(), evaluation.call.arguments.as_str()];
        self.to_record(message, &both[..1 + usize::from(evaluation.has_changed())])
    }

    pub(crate) fn rule_text(&self, evaluation: &Evaluation, cause: &Cause) -> Option<String> {
        let (_, texts) = self.rule_texts.iter().find(|(plugin, _)| *plugin == cause.plugin)?;
        texts.text_of(&cause.rule, &evaluation.call)
    }

    /// Adds to `row` what the agent is told, and the rule's text.
    pub(crate) fn explained(
        &self,
        row: AuditRow,
        evaluation: &Evaluation,
        denial: &Denial,
    ) -> AuditRow {
        let message = Some(self.message(evaluation, &denial.message));
        AuditRow { message, rule_text: self.rule_text(evaluation, &denial.cause), ..row }
    }

    /// Why a person is asked. The rest of what the agent is told is the same for every held call.
    pub(crate) fn message_of_hold(&self, evaluation: &Evaluation) -> String {
        let asks = evaluation.outcome.iter().flat_map(|needs| &needs.approvals);
        let asks: Vec<_> = asks.map(|ask| ask.approval.reason.message.as_str()).collect();
        self.message(evaluation, &asks.join(" "))
    }

    /// The same as [`Self::take_row`], for when the call may yet get another row.
    pub(crate) fn row(&self, evaluation: &mut Evaluation) -> AuditRow {
        let row = self.take_row(evaluation);
        evaluation.verdicts.clone_from(&row.verdicts);
        evaluation.shadow_charges.clone_from(&row.shadow_charges);
        row
    }
}
