//! Decides one recorded call anew, up to the point where its quota is weighed.

use super::ReplayError;
use super::candidate::{Candidate, reads_definitions};
use super::definitions::Definitions;
use super::recorded::Recorded;
use super::report::{Decision, Finding, Need, Outcome};
use crate::decision::rehearsal::{Rehearsed, rehearse};
use crate::decision::{Chain, Denial, Ground};
use crate::plugin::{Fault, Kind};
use crate::protocol::Json;
use crate::store::audit::Omission;
use crate::store::{self, Cause, Charge, Demand};

pub enum Judgement {
    /// `rewrite` counts only if nothing else has changed.
    Made {
        decision: Decision,
        message: Option<String>,
        rewrite: Option<Decision>,
    },
    Impossible(Finding),
}

impl Judgement {
    fn of(decision: Decision, message: Option<String>) -> Self {
        Self::Made { decision, message, rewrite: None }
    }

    /// What to report, given the charge that did not fit, and what the agent would be told.
    pub fn compare(
        self,
        row: &Recorded,
        exceeded: Option<Cause>,
    ) -> (Option<Finding>, Option<String>) {
        let before = row.decision();
        let (after, message) = match (self, exceeded) {
            (Self::Impossible(finding), _) => return (Some(finding), None),
            (_, Some(cause)) => (Decision::new(Outcome::Limited, Some(&cause)), None),
            (Self::Made { decision, message, rewrite }, None) => {
                let rewrite = rewrite.filter(|_| decision.outcome == before.outcome);
                (rewrite.unwrap_or(decision), message)
            }
        };
        ((after.outcome != before.outcome).then_some(Finding::Change { before, after }), message)
    }
}

/// None if the candidate has no such server.
pub async fn judge(
    candidate: &mut Candidate,
    definitions: &mut Definitions,
    row: &Recorded,
) -> Result<Option<(Judgement, Demand)>, ReplayError> {
    let Some((chain, categories)) = candidate.guard(row.server(), row.grant()).await? else {
        return Ok(None);
    };
    let definition = match &row.0.definition_digest {
        Some(digest) => definitions.get(digest).await?,
        None => None,
    };
    let mut call = row.call(definition.as_deref(), &categories);
    call.catalog = definitions.catalog(row.server(), &row.0.kind);

    let mut plugins = chain.enforced().iter().filter(|_| chain.guards(call.kind));
    let hindered = if row.has_cut_name() {
        plugins.next().map(|plugin| (plugin, Need::Name))
    } else if definition.is_none() && row.0.definition_digest.is_some() {
        plugins.find(|plugin| reads_definitions(plugin)).map(|plugin| (plugin, Need::Definition))
    } else {
        None
    };
    if let Some((plugin, need)) = hindered {
        return Ok(Some(impossible(row, plugin.name(), need)));
    }

    let tool = definition.as_deref().filter(|_| call.kind == Kind::Tool).map(|it| &it.tool);
    let verdict = rehearse(&chain, call.clone(), tool, candidate.max_depth).await;
    if let Err(denial @ Denial { ground: Ground::Unjudged, .. }) = &verdict
        && !matches!(row.0.outcome.as_str(), "denied" | "failed")
    {
        // It got past the whole chain then, so the later plugins must leave the same keys behind.
        let later = chain.enforced().iter().skip_while(|it| *it.name() != denial.cause.plugin);
        for plugin in later.skip(1).filter(|it| it.blueprint().permit.store) {
            let alone = Chain::new(vec![plugin.clone()]);
            let _ = rehearse(&alone, call.clone(), tool, candidate.max_depth).await;
        }
    }
    Ok(Some(match (candidate.take_sender(&chain), verdict) {
        (Some(plugin), _) => impossible(row, &plugin, Need::Http),
        (None, Err(denial)) => stopped(row, denial),
        // Nothing in the candidate has read them, and they are as ambiguous as they were.
        (None, Ok(_)) if row.was_ambiguous() && row.given_arguments().is_none() => {
            (Judgement::of(row.decision(), None), demand(row, Vec::new(), false))
        }
        (None, Ok(rehearsed)) => passed(row, rehearsed),
    }))
}

fn demand(row: &Recorded, charges: Vec<(Charge, Cause)>, runs: bool) -> Demand {
    Demand { id: row.0.id, time: row.0.time.0, charges, runs, refunded_after: row.0.refunded_after }
}

/// It takes the quota that it took then, so that the calls after it meet the same counts.
fn impossible(row: &Recorded, plugin: &str, need: Need) -> (Judgement, Demand) {
    (Judgement::Impossible(Finding::unjudged(plugin, need)), demand(row, row.charges(), true))
}

fn stopped(row: &Recorded, denial: Denial) -> (Judgement, Demand) {
    let outcome = match (denial.ground, denial.outcome) {
        (Ground::Unjudged, _) => {
            let (need, omission) =
                if denial.message.ends_with(&Fault::Unrecorded("claims").to_string()) {
                    (Need::Claims, row.0.claims_omitted)
                } else {
                    (Need::Arguments, row.0.arguments_omitted)
                };
            let need = if omission == Some(Omission::TooLarge) { Need::LargeValue } else { need };
            return impossible(row, &denial.cause.plugin, need);
        }
        (Ground::Hidden, _) => Outcome::Hidden,
        (_, store::Outcome::Failed) => Outcome::Failed,
        _ => Outcome::Denied,
    };
    let decision = Decision::new(outcome, Some(&denial.cause));
    (Judgement::of(decision, Some(denial.message)), demand(row, Vec::new(), false))
}

fn passed(row: &Recorded, rehearsed: Rehearsed) -> (Judgement, Demand) {
    let Rehearsed { arguments, mut charges, ask, rewriter } = rehearsed;
    let was_asked = row.decision().outcome == Outcome::Asked;
    // The door weighs no quota for a completion, or for a call whose approval is refused or over.
    if row.0.completion || (was_asked && row.0.outcome == "denied" && ask.is_some()) {
        charges.clear();
    }
    // A call that waited has a row for each try, and only the one that went through counts.
    let runs = if was_asked { row.ran() } else { ask.is_none() };
    let sorted = |text: &str| Json::parse(text.to_owned().into()).ok().map(|it| it.sorted());
    let is_rewritten = row.0.kind != "resource"
        && row
            .final_arguments()
            .is_some_and(|sent| sent != &*arguments && sorted(sent) != sorted(&arguments));
    let rewrite = is_rewritten.then(|| Decision {
        outcome: Outcome::Rewritten,
        plugin: rewriter.map(|name| name.to_string()),
        rule: None,
    });
    let outcome = if ask.is_some() { Outcome::Asked } else { Outcome::Allowed };
    let decision = Decision::new(outcome, ask.as_ref());
    (Judgement::Made { decision, message: None, rewrite }, demand(row, charges, runs))
}
