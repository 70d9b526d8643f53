//! Makes the calls of one cases file.

use std::sync::Arc;

use super::compare::{Difference, differences};
use crate::config::Config;
use crate::config::cases::{Case, Ending, Outcome};
use crate::decision::{Categories, Denial, Door, Ground, Purpose};
use crate::plugin::{Call, Kind};
use crate::protocol::{Json, Object, Request, Response, Tool};
use crate::relay::{BuildError, Builder, Generation};
use crate::store::{self, ManualClock, Store, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Build(#[from] BuildError),
}

/// Loaded plugins, and state that began empty and lives by the cases' times.
pub struct Trial {
    generation: Generation,
    store: Store,
    clock: ManualClock,
}

/// How a case went: its first call that differed, or else its last.
pub struct Finding {
    /// Which of the case's calls this is about, counted from one.
    pub repetition: usize,
    pub actual: Ending,
    pub differences: Vec<Difference>,
}

impl Finding {
    pub fn passed(&self) -> bool {
        self.differences.is_empty()
    }
}

impl Trial {
    /// Gives `builder` a new scratch store, whose clock shows `time` while the plugins are configured.
    pub async fn start(
        builder: &mut Builder,
        config: Config,
        time: u64,
    ) -> Result<Self, TrialError> {
        let clock = ManualClock::default();
        clock.set(time);
        builder.store = Store::in_memory_on(clock.clone())?;
        let generation = builder.build(config, &Generation::default()).await?;
        Ok(Self { generation, store: builder.store.clone(), clock })
    }

    /// Makes every repetition even after a difference, so that later cases meet the counts they expect.
    pub async fn run(&self, case: &Case) -> Finding {
        self.clock.set(case.call.time);
        let chain = self.generation.chain(&case.call.server);
        let door = Door::for_trials(chain, self.store.clone(), self.generation.limits.depth);
        let categories = self.generation.categories(&case.call.server);
        let mut finding = repetition(&door, &categories, case, 1).await;
        for number in 2..=case.repeat {
            let next = repetition(&door, &categories, case, number).await;
            if finding.passed() {
                finding = next;
            }
        }
        finding
    }
}

async fn repetition(
    door: &Arc<Door>,
    categories: &Categories,
    case: &Case,
    number: usize,
) -> Finding {
    let mut call = case.call.clone();
    if !case.has_id {
        call.id = format!("{}-{number}", call.id).into();
    }
    let definition =
        call.definition.as_ref().map(|it| it.text()).filter(|_| call.kind == Kind::Tool);
    let definition = definition.and_then(|it| Json::parse(it.into_bytes()).ok());
    let tool = definition.as_ref().map(Tool::read);
    if call.kind == Kind::Tool && !case.has_category {
        call.category = categories.of_supposed(&call.name, definition.as_ref());
    }
    let actual = attempt(door, call, tool.as_ref(), case).await;
    Finding { repetition: number, differences: differences(&case.expect, &actual), actual }
}

async fn attempt(door: &Arc<Door>, call: Call, tool: Option<&Tool>, case: &Case) -> Ending {
    let method = match call.kind {
        Kind::Tool => "tools/call",
        Kind::Resource => "resources/read",
        Kind::Prompt => "prompts/get",
    };
    // Plugins see only `call`, and the request is never sent.
    let request = Request::new(method, Object::default());
    let admitted = if case.approve {
        door.admit_approving(request, call, tool).await
    } else {
        door.admit(request, call, tool, Purpose::Use, None)
            .await
            .map(|(_, passage)| (passage, None))
    };
    let (passage, ask) = match admitted {
        Ok(admitted) => admitted,
        Err(denial) => return stopped(denial, Outcome::Denied),
    };
    let arguments = Json::parse(passage.call().arguments.clone().into_bytes()).ok();
    // Plugins learn of an approval from the result.
    let result = case.result.clone().or(ask.is_some().then_some(Json::EMPTY_OBJECT));
    let passed = ask.map_or(Outcome::Allowed.into(), |ask| stopped(ask, Outcome::Asked));
    let Some(result) = result else { return Ending { arguments, ..passed } };
    match door.chain.review(passage.call(), Response::success(result), &mut Vec::new()).await {
        Ok(response) => {
            let result = response.result().cloned().unwrap_or_else(|| response.outcome());
            Ending { arguments, result: Some(result), ..passed }
        }
        Err(denial) => Ending { arguments, ..stopped(denial, Outcome::Withheld) },
    }
}

/// `refusal` is what a plain no is called at this stage of the call.
fn stopped(denial: Denial, refusal: Outcome) -> Ending {
    let outcome = match (denial.ground, denial.outcome) {
        (Ground::Hidden, _) => Outcome::Hidden,
        (Ground::Asked, _) => Outcome::Asked,
        (Ground::Refused, store::Outcome::Limited) => Outcome::Limited,
        (Ground::Unjudged, _) | (Ground::Refused, store::Outcome::Failed) => Outcome::Failed,
        (Ground::Refused, _) => refusal,
    };
    Ending {
        rule: Some(denial.cause.rule),
        message: Some(denial.message),
        retry_after_seconds: denial.retry_after_seconds,
        ..outcome.into()
    }
}
