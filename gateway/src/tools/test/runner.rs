//! Makes the calls of one cases file.

use std::sync::Arc;

use wicket_decision::{Committer, Denial, DenialKind, Evaluator, Needs, Purpose};
use wicket_host::{Call, Kind};
use wicket_protocol::{Json, Response, Tool};
use wicket_store::{ManualClock, Store, StoreError};

use super::compare::{Difference, differences};
use crate::config::Config;
use crate::config::cases::{Case, Ending, Outcome};
use crate::config::policy::Policy;
use crate::runtime::{BuildError, Builder, Generation};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Build(#[from] BuildError),
}

/// Loaded plugins, and state that began empty and lives by the cases' times.
pub struct Runner {
    generation: Generation,
    committer: Arc<Committer>,
    clock: ManualClock,
}

/// How a case went: its first call that differed, or else its last.
pub struct Finding {
    /// Which of the case's calls this is about, counted from one.
    pub repetition: usize,
    pub actual: Ending,
    pub differences: Vec<Difference>,
    /// Over all its calls.
    pub stops: Vec<Stop>,
}

/// A rule that denied, limited or held a call.
#[derive(Clone, PartialEq)]
pub struct Stop {
    pub rule: String,
    pub kind: Kind,
    pub server: Arc<str>,
    pub name: String,
    pub category: &'static str,
}

impl Finding {
    pub fn passed(&self) -> bool {
        self.differences.is_empty()
    }
}

impl Runner {
    /// Gives `builder` a new scratch store, whose clock shows `time` while the plugins are configured.
    pub async fn start(
        builder: &mut Builder,
        config: Config,
        time: u64,
    ) -> Result<Self, StartError> {
        let clock = ManualClock::default();
        clock.set(time);
        builder.store = Store::in_memory_on(clock.clone())?;
        let generation = builder.build(config, &Generation::default()).await?;
        let store = builder.store.clone();
        let committer = Arc::new(Committer {
            store,
            records_values: false,
            records_claims: false,
            rule_texts: Vec::new(),
        });
        Ok(Self { generation, committer, clock })
    }

    pub fn policies(&self) -> &[(Option<String>, Arc<Policy>)] {
        &self.generation.policies
    }

    /// Makes every repetition even after a difference, so that later cases meet the counts they expect.
    pub async fn run(&self, case: &Case) -> Finding {
        self.clock.set(case.call.time);
        let evaluator = self.generation.evaluator(&case.call.server);
        let mut finding = self.repetition(&evaluator, case, 1).await;
        for number in 2..=case.repeat {
            let next = self.repetition(&evaluator, case, number).await;
            let mut stops = [&finding.stops[..], &next.stops].concat();
            stops.dedup();
            finding = Finding { stops, ..if finding.passed() { next } else { finding } };
        }
        finding
    }

    async fn repetition(&self, evaluator: &Evaluator, case: &Case, number: usize) -> Finding {
        let mut call = case.call.clone();
        if !case.has_id {
            call.id = format!("{}-{number}", call.id).into();
        }
        let definition =
            call.definition.as_ref().map(|it| it.text()).filter(|_| call.kind == Kind::Tool);
        let definition = definition.and_then(|it| Json::parse(it.into_bytes()).ok());
        let tool = definition.as_ref().map(Tool::read);
        if call.kind == Kind::Tool && !case.has_category {
            let categories = self.generation.server(&call.server).map(|it| it.categories.clone());
            call.category =
                categories.unwrap_or_default().of_supposed(&call.name, definition.as_ref());
        }
        let (kind, category) = (call.kind, call.category.into_str());
        let evaluation = evaluator.evaluate(call, Ok(tool.as_ref()), Purpose::Use).await;
        let required = evaluation.outcome().ok().map(Needs::approvers);
        let mut actual = match self.committer.commit_in_test(evaluation, case.approve).await {
            Ok((call, ask)) => review(evaluator, case, &call, ask).await,
            Err(denial) => stopped(denial, Outcome::Denied),
        };
        let is_of_interest = |it: &Vec<_>| !it.is_empty() || case.expect.approvers.is_some();
        actual.approvers = required.filter(is_of_interest);
        let (server, name) = (case.call.server.clone(), case.call.name.clone());
        let stop = actual.rule.clone().map(|rule| Stop { rule, kind, server, name, category });
        let differences = differences(&case.expect, &actual);
        Finding { repetition: number, differences, actual, stops: stop.into_iter().collect() }
    }
}

/// `ask` is what a person has approved.
async fn review(
    evaluator: &Evaluator,
    case: &Case,
    call: &Arc<Call>,
    ask: Option<Denial>,
) -> Ending {
    let arguments = Some(call.arguments.clone());
    // Plugins learn of an approval from the result.
    let result = case.result.clone().or(ask.is_some().then_some(Json::EMPTY_OBJECT));
    let passed = ask.map_or(Outcome::Allowed.into(), |ask| stopped(ask, Outcome::Asked));
    let Some(result) = result else { return Ending { arguments, ..passed } };
    match evaluator.chain.review(call, Response::success(result), &mut Vec::new()).await {
        Ok(response) => {
            let result = response.result().cloned().unwrap_or_else(|| response.outcome());
            Ending { arguments, result: Some(result), ..passed }
        }
        Err(denial) => Ending { arguments, ..stopped(denial, Outcome::Withheld) },
    }
}

/// `refusal` is what a plain no is called at this stage of the call.
fn stopped(denial: Denial, refusal: Outcome) -> Ending {
    let outcome = match (denial.kind, denial.outcome) {
        (DenialKind::Hidden, _) => Outcome::Hidden,
        (DenialKind::Asked, _) => Outcome::Asked,
        (_, wicket_store::Outcome::Limited) => Outcome::Limited,
        (_, wicket_store::Outcome::Failed) => Outcome::Failed,
        _ => refusal,
    };
    Ending {
        rule: Some(denial.cause.rule),
        message: Some(denial.message),
        retry_after_seconds: denial.retry_after_seconds,
        output: denial.output,
        ..outcome.into()
    }
}
