//! Tells what a chain does with a tool, whatever the call.
//!
//! Each plugin is asked in a dry run, about one sample call. Its verdict holds for every call only
//! if it looked at neither the arguments nor the caller.

use std::sync::Arc;

use serde::Serialize;
use wicket_host::{Call, DryRun, Input, Plugin};
use wicket_store::Charge;

use crate::{Chain, Denial, DryRunOutcome, Evaluator, Purpose};

/// Each failure can take a deadline, so a plugin that has failed this often is asked no more.
const MAX_FAULTS: usize = 8;

#[derive(Debug, Serialize)]
pub struct Forecast {
    pub outcome: DryRunOutcome,
    pub plugin: Option<Arc<str>>,
    pub rule: Option<String>,
    pub message: Option<String>,
    /// What the sample call would take.
    #[serde(skip)]
    pub charges: Vec<Charge>,
}

impl Forecast {
    fn allowed() -> Self {
        let (plugin, rule, message, charges) = Default::default();
        Self { outcome: DryRunOutcome::Allowed, plugin, rule, message, charges }
    }

    fn by(plugin: &Plugin, outcome: DryRunOutcome, rule: Option<String>, message: String) -> Self {
        let (plugin, message) = (Some(plugin.name().clone()), Some(message));
        Self { outcome, plugin, rule, message, charges: Vec::new() }
    }

    fn stopped(plugin: &Plugin, denial: Denial) -> Self {
        Self::by(plugin, (&denial).into(), Some(denial.cause.rule), denial.message)
    }

    /// What one plugin's answer is worth, given what it has used.
    fn given(self, plugin: &Plugin, input: Option<Input>) -> Self {
        let uses = match input {
            None => return self,
            Some(Input::Caller) => "looks at who calls",
            Some(Input::Arguments) => "reads the arguments",
            Some(Input::Network) => "makes an HTTP request",
        };
        Self::by(plugin, DryRunOutcome::Depends, None, format!("Plugin {} {uses}.", plugin.name()))
    }

    /// Of two plugins' answers the stronger counts, and of equals the first.
    fn join(&mut self, other: Self) {
        let strength = |forecast: &Self| match forecast.outcome {
            DryRunOutcome::Allowed => 0,
            DryRunOutcome::Depends => 1,
            DryRunOutcome::Asked => 2,
            DryRunOutcome::Denied | DryRunOutcome::Limited | DryRunOutcome::Failed => 3,
            DryRunOutcome::Hidden => 4,
        };
        if strength(&other) > strength(self) {
            *self = other;
        }
    }
}

impl Evaluator {
    /// One for each call, of the enforced plugins.
    pub async fn forecasts(&self, calls: Vec<Call>) -> Vec<Forecast> {
        // Listing builds on what the entries before wrote, as it does for a client. Calls do not.
        let listing = Arc::new(DryRun::default());
        let mut faults = vec![0; self.chain.enforced().len()];
        let mut forecasts = Vec::with_capacity(calls.len());
        for call in calls {
            let call = Arc::new(Call { dry_run: Some(listing.clone()), ..call });
            let (mut forecast, mut charges) = (Forecast::allowed(), Vec::new());
            for (plugin, faults) in self.chain.enforced().iter().zip(&mut faults) {
                if *faults == MAX_FAULTS {
                    let message = format!("Plugin {} failed on too many tools.", plugin.name());
                    forecast.join(Forecast::by(plugin, DryRunOutcome::Depends, None, message));
                    continue;
                }
                let (answer, input) = self.consult(plugin, &call, &listing, &mut charges).await;
                *faults += usize::from(answer.outcome == DryRunOutcome::Failed);
                forecast.join(answer.given(plugin, input));
            }
            forecasts.push(Forecast { charges, ..forecast });
            tokio::task::yield_now().await;
        }
        forecasts
    }

    async fn consult(
        &self,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        listing: &DryRun,
        charges: &mut Vec<Charge>,
    ) -> (Forecast, Option<Input>) {
        let alone = Self::new(Chain::of_one(plugin), self.max_depth);
        let shown = alone.chain.shows(call).await;
        let listed_by = listing.take_input(plugin.name());
        if let Err(denial) = shown {
            return (Forecast::stopped(plugin, denial), listed_by);
        }
        let calling = Arc::new(listing.fork());
        let call = Call { dry_run: Some(calling.clone()), ..Call::clone(call) };
        let answer = match alone.evaluate(call, Ok(None), Purpose::Use).await.outcome {
            Err(denial) => Forecast::stopped(plugin, denial),
            Ok(mut needs) => {
                charges.extend(needs.quotas.into_iter().map(|it| it.charge));
                needs
                    .approvals
                    .pop()
                    .map(|it| it.approval.reason)
                    .map_or_else(Forecast::allowed, |it| {
                        Forecast::by(plugin, DryRunOutcome::Asked, Some(it.rule), it.message)
                    })
            }
        };
        (answer, calling.take_input(plugin.name()).max(listed_by))
    }
}
