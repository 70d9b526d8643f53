//! Tells what a chain does with a tool, whatever the call.
//!
//! Each plugin is asked in a dry run, about one sample call. Its verdict holds for every call only
//! if it looked at neither the arguments nor the caller.

use std::sync::Arc;

use serde::Serialize;

use super::chain::{Asked, Claim, ask, show};
use super::{Denial, Door, Prospect};
use crate::plugin::{Call, DryRun, Input, Interests, Plugin};
use crate::store::Charge;

/// Each failure can take a deadline, so a plugin that has failed this often is asked no more.
const MAX_FAULTS: usize = 8;

#[derive(Debug, Serialize)]
pub struct Outlook {
    pub outcome: Prospect,
    pub plugin: Option<Arc<str>>,
    pub rule: Option<String>,
    pub message: Option<String>,
    /// What the sample call would take.
    #[serde(skip)]
    pub charges: Vec<Charge>,
}

impl Outlook {
    fn allowed() -> Self {
        let (plugin, rule, message, charges) = Default::default();
        Self { outcome: Prospect::Allowed, plugin, rule, message, charges }
    }

    fn by(plugin: &Plugin, outcome: Prospect, rule: Option<String>, message: String) -> Self {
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
        Self::by(plugin, Prospect::Depends, None, format!("Plugin {} {uses}.", plugin.name()))
    }

    /// Of two plugins' answers the stronger counts, and of equals the first.
    fn join(&mut self, other: Self) {
        let strength = |outlook: &Self| match outlook.outcome {
            Prospect::Allowed => 0,
            Prospect::Depends => 1,
            Prospect::Asked => 2,
            Prospect::Denied | Prospect::Limited | Prospect::Failed => 3,
            Prospect::Hidden => 4,
        };
        if strength(&other) > strength(self) {
            *self = other;
        }
    }
}

impl Door {
    /// One for each call, of the enforced plugins.
    pub async fn outlooks(&self, calls: Vec<Call>) -> Vec<Outlook> {
        // Listing builds on what the entries before wrote, as it does for a client. Calls do not.
        let listing = Arc::new(DryRun::default());
        let mut faults = vec![0; self.chain.enforced().len()];
        let mut outlooks = Vec::with_capacity(calls.len());
        for call in calls {
            let call = Arc::new(Call { dry_run: Some(listing.clone()), ..call });
            let (mut outlook, mut charges) = (Outlook::allowed(), Vec::new());
            for (plugin, faults) in self.chain.enforced().iter().zip(&mut faults) {
                if *faults == MAX_FAULTS {
                    let message = format!("Plugin {} failed on too many tools.", plugin.name());
                    outlook.join(Outlook::by(plugin, Prospect::Depends, None, message));
                    continue;
                }
                let (answer, input) = self.consult(plugin, &call, &listing, &mut charges).await;
                *faults += usize::from(answer.outcome == Prospect::Failed);
                outlook.join(answer.given(plugin, input));
            }
            outlooks.push(Outlook { charges, ..outlook });
            tokio::task::yield_now().await;
        }
        outlooks
    }

    async fn consult(
        &self,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        listing: &DryRun,
        charges: &mut Vec<Charge>,
    ) -> (Outlook, Option<Input>) {
        let mut listed_by = None;
        if plugin.interests().contains(Interests::LISTINGS) {
            let shown = show(plugin, call).await;
            listed_by = listing.take_input(plugin.name());
            if let Err(denial) = shown {
                return (Outlook::stopped(plugin, denial), listed_by);
            }
        }
        let calling = Arc::new(listing.fork());
        let mut call = Arc::new(Call { dry_run: Some(calling.clone()), ..Call::clone(call) });
        let answer = match ask(plugin, &mut call, self.max_depth).await {
            Err(denial) => Outlook::stopped(plugin, denial),
            Ok((quotas, asked)) => {
                charges.extend(quotas.into_iter().map(|it| Claim::new(plugin, it, &call).charge));
                asked.map_or_else(Outlook::allowed, |Asked { approval: it, .. }| {
                    Outlook::by(plugin, Prospect::Asked, Some(it.reason.rule), it.reason.message)
                })
            }
        };
        (answer, calling.take_input(plugin.name()).max(listed_by))
    }
}
