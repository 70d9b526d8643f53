//! Tells what the door would do with a call now. Nothing is counted, stored, recorded or asked.

use std::sync::Arc;

use bytestring::ByteString;
use serde::Serialize;

use super::chain::{Asked, Claim};
use super::door::{charges, unambiguous};
use super::record::category_name;
use super::{Denial, Door, Ground};
use crate::plugin::{Call, DryRun, Input};
use crate::protocol::{Ambiguity, Object, Tool};
use crate::store::{Charge, Outcome, Ruling, StoreError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Prospect {
    Allowed,
    Denied,
    Hidden,
    Asked,
    Limited,
    Failed,
    /// On something that is not known until the call is made.
    Depends,
}

impl From<&Denial> for Prospect {
    fn from(denial: &Denial) -> Self {
        match (denial.ground, denial.outcome) {
            (Ground::Hidden, _) => Self::Hidden,
            (_, Outcome::Failed) => Self::Failed,
            (_, Outcome::Limited) => Self::Limited,
            _ => Self::Denied,
        }
    }
}

pub struct Trial {
    pub outcome: Prospect,
    pub message: Option<String>,
    pub category: &'static str,
    pub rulings: Vec<Ruling>,
    pub charges: Vec<Charge>,
    /// As the plugins left them.
    pub arguments: ByteString,
}

impl Trial {
    /// Of a call that no plugin has been asked about.
    pub fn of(call: &Call) -> Self {
        Self {
            outcome: Prospect::Allowed,
            message: None,
            category: category_name(call.category),
            rulings: Vec::new(),
            charges: Vec::new(),
            arguments: call.arguments.clone(),
        }
    }

    pub fn end(&mut self, outcome: Prospect, message: String) {
        (self.outcome, self.message) = (outcome, Some(message));
    }
}

impl Door {
    pub async fn try_out(&self, call: Call, tool: Option<&Tool>) -> Result<Trial, StoreError> {
        let dry_run = Arc::new(DryRun::default());
        let mut trial = Trial::of(&call);
        let mut call = Arc::new(Call { dry_run: Some(dry_run.clone()), ..call });
        let verdict = self.chain.judge(&mut call, self.max_depth, &mut trial.rulings).await;
        trial.arguments = call.arguments.clone();
        for shadow in self.chain.judge_in_shadow(&call, self.max_depth, &mut trial.rulings).await {
            if let Some((charge, _)) = self.store.weigh(call.time, shadow.charges.clone()).await? {
                trial.rulings[shadow.ruling].limit(&shadow.charges[charge].1);
            }
        }
        let arguments = Object::parse(call.arguments.clone().into_bytes()).map_err(Ambiguity::from);
        let verdict = self.keep_from_own_files(&call, verdict).await;
        match verdict.and_then(|wishes| unambiguous(arguments, tool).map(|_| wishes)) {
            Ok((claims, asks)) => self.weigh(&mut trial, call.time, &claims, &asks).await?,
            Err(denial) => trial.end((&denial).into(), denial.message),
        }
        for plugin in self.chain.enforced() {
            if dry_run.take_input(plugin.name()) == Some(Input::Network) {
                let message = format!(
                    "Plugin {} makes an HTTP request, which a try does not send, so its verdict \
                     on a real call is not known.",
                    plugin.name()
                );
                trial.end(Prospect::Failed, message);
            }
        }
        Ok(trial)
    }

    /// As at the door, nobody is asked about a call that its quota refuses.
    async fn weigh(
        &self,
        trial: &mut Trial,
        time: u64,
        claims: &[Claim],
        asks: &[Asked],
    ) -> Result<(), StoreError> {
        trial.charges = claims.iter().map(|claim| claim.charge.clone()).collect();
        if let Some((charge, retry_after)) = self.store.weigh(time, charges(claims)).await? {
            let Denial { cause, message, .. } = claims[charge].exceeded(retry_after);
            let rulings = trial.rulings.iter_mut().filter(|it| it.plugin == cause.plugin);
            rulings.for_each(|ruling| ruling.limit(&cause));
            trial.end(Prospect::Limited, message);
        } else if !asks.is_empty() {
            let reasons: Vec<_> = asks.iter().map(|it| &*it.approval.reason.message).collect();
            trial.end(Prospect::Asked, reasons.join(" "));
        }
        Ok(())
    }
}
