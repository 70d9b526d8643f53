//! Decides one recorded call anew, up to the point where its quota is weighed.

use wicket_decision::{Chain, Denial, DenialKind, Evaluation, Evaluator, Needs, Purpose};
use wicket_host::{Kind, Missing};
use wicket_protocol::Json;
use wicket_store::audit::Omission;
use wicket_store::{Cause, Charge, Demand, Scratch};

use super::ReplayError;
use super::candidate::{Candidate, reads_definitions};
use super::definitions::Definitions;
use super::recorded::Recorded;
use super::report::{Decision, Finding, Need, Outcome};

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
    let Some((evaluator, categories)) = candidate.evaluator(row.server(), row.grant()).await?
    else {
        return Ok(None);
    };
    let definition = match &row.0.definition_digest {
        Some(digest) => definitions.get(digest).await?,
        None => None,
    };
    let mut call = row.call(definition.as_deref(), &categories);
    call.catalog = definitions.catalog(row.server(), &row.0.kind);

    let chain = &evaluator.chain;
    let mut plugins = chain.enforced().iter().filter(|_| chain.guards(call.kind));
    let hindered = if row.has_cut_name() {
        plugins.next().map(|plugin| (plugin, Need::Name))
    } else if definition.is_none() && row.0.definition_digest.is_some() {
        plugins.find(|plugin| reads_definitions(plugin)).map(|plugin| (plugin, Need::ListEntry))
    } else {
        None
    };
    if let Some((plugin, need)) = hindered {
        return Ok(Some(impossible(row, plugin.name(), need)));
    }

    let tool = definition.as_deref().filter(|_| call.kind == Kind::Tool).map(|it| it.tool());
    let evaluation = evaluator.evaluate(call.clone(), Ok(tool), Purpose::Use).await;
    if let Err(denial @ Denial { kind: DenialKind::Unrecorded(_), .. }) = evaluation.outcome()
        && !matches!(row.0.outcome.as_str(), "denied" | "failed")
    {
        // It got past the whole chain then, so the later plugins must leave the same keys behind.
        let later = chain.enforced().iter().skip_while(|it| *it.name() != denial.cause.plugin);
        for plugin in later.skip(1).filter(|it| it.spec().permissions.store) {
            let alone = Evaluator::new(Chain::of_one(plugin), evaluator.max_depth);
            alone.evaluate(call.clone(), Ok(tool), Purpose::Use).await;
        }
    }
    Ok(Some(match (candidate.take_sender(chain), evaluation.outcome()) {
        (Some(plugin), _) => impossible(row, &plugin, Need::Http),
        (None, Err(denial)) => stopped(row, denial),
        // Nothing in the candidate has read them, and they are as ambiguous as they were.
        (None, Ok(_)) if row.was_ambiguous() && row.given_arguments().is_none() => {
            (Judgement::of(row.decision(), None), demand(row, Vec::new(), false))
        }
        (None, Ok(needs)) => match Scratch::accepts(&needs.charges()) {
            Ok(()) => passed(row, chain, &evaluation, needs),
            Err(error) => stopped(row, &Denial::unrecorded(error)),
        },
    }))
}

fn demand(row: &Recorded, charges: Vec<(Charge, Cause)>, runs: bool) -> Demand {
    Demand { id: row.0.id, time: row.0.time.0, charges, runs, refunded_after: row.0.refunded_after }
}

/// It takes the quota that it took then, so that the calls after it meet the same counts.
fn impossible(row: &Recorded, plugin: &str, need: Need) -> (Judgement, Demand) {
    (Judgement::Impossible(Finding::unjudged(plugin, need)), demand(row, row.charges(), true))
}

fn stopped(row: &Recorded, denial: &Denial) -> (Judgement, Demand) {
    let outcome = match (denial.kind, denial.outcome) {
        (DenialKind::Unrecorded(missing), _) => {
            let (need, omission) = match missing {
                Missing::Claims => (Need::Claims, row.0.claims_omitted),
                Missing::Arguments => (Need::Arguments, row.0.arguments_omitted),
            };
            let need = if omission == Some(Omission::TooLarge) { Need::LargeValue } else { need };
            return impossible(row, &denial.cause.plugin, need);
        }
        (DenialKind::Hidden, _) => Outcome::Hidden,
        (_, wicket_store::Outcome::Failed) => Outcome::Failed,
        _ => Outcome::Denied,
    };
    let decision = Decision::new(outcome, Some(&denial.cause));
    (Judgement::of(decision, Some(denial.message.clone())), demand(row, Vec::new(), false))
}

fn passed(
    row: &Recorded,
    chain: &Chain,
    evaluation: &Evaluation,
    needs: &Needs,
) -> (Judgement, Demand) {
    let (arguments, mut charges, ask) =
        (&evaluation.call().arguments, needs.charges(), needs.first_ask());
    // The last plugin that may have changed the arguments.
    let rewriter = chain.enforced().iter().rfind(|it| it.spec().permissions.rewrite);
    let was_asked = row.decision().outcome == Outcome::Asked;
    // A commit weighs no quota for a completion, or for a call whose approval is refused or over.
    if row.0.completion || (was_asked && row.0.outcome == "denied" && ask.is_some()) {
        charges.clear();
    }
    // A call that waited has a row for each try, and only the one that went through counts.
    let runs = if was_asked { row.ran() } else { ask.is_none() };
    let sorted = |text: &str| Json::parse(text.to_owned().into()).ok().map(|it| it.sorted());
    let is_rewritten = row.0.kind != "resource"
        && row.final_arguments().is_some_and(|sent| {
            sent != arguments.as_str() && sorted(sent) != Some(arguments.sorted())
        });
    let rewrite = is_rewritten.then(|| Decision {
        outcome: Outcome::Rewritten,
        plugin: rewriter.filter(|_| evaluation.is_rewritten()).map(|it| it.name().to_string()),
        rule: None,
    });
    let outcome = if ask.is_some() { Outcome::Asked } else { Outcome::Allowed };
    let decision = Decision::new(outcome, ask.as_ref());
    (Judgement::Made { decision, message: None, rewrite }, demand(row, charges, runs))
}
