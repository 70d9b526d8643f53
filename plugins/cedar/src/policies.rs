//! The policies with their annotations, and what they make of a request.

use std::cell::Cell;
use std::collections::HashMap;
use std::error::Error;

use cedar_policy::{
    AuthorizationError, Authorizer, Decision, Effect, ParseErrors, Policy, PolicyId, PolicySet,
    Response,
};
use miette::Diagnostic;
use wicket_request::{Answer, Ask, by_default, text};
use wicket_sdk::{ConfigError, Reason};

use crate::approvers;
use crate::request::Asked;
use crate::syntax::{self, Uses};

#[derive(Default)]
pub struct Policies {
    deciding: PolicySet,
    /// Each `forbid` that an approval lifts.
    asking: PolicySet,
    /// As they would be with the most favourable arguments and time.
    listing: PolicySet,
    notes: HashMap<PolicyId, Notes>,
    authorizer: Authorizer,
    pub uses: Uses,
}

struct Notes {
    order: usize,
    effect: Effect,
    reason: Reason,
    ask: Option<Ask>,
    /// Whether it reads what a listing does not know.
    is_open: bool,
    is_error_logged: Cell<bool>,
}

impl Policies {
    pub fn is_empty(&self) -> bool {
        self.notes.is_empty()
    }

    pub fn add(&mut self, pointer: &str, text: &str) -> Result<(), ConfigError> {
        let text = text::clean(text);
        let set: PolicySet = text.parse().map_err(|error| syntax_error(pointer, &text, &error))?;
        if let Some(template) = set.templates().next() {
            let at = text::position(&text, text.find(&template.to_string()).unwrap_or(0));
            return Err(text::error_at(pointer, at, "a template has no effect here")
                .help("write an entity in the place of `?principal` and `?resource`"));
        }
        let mut policies: Vec<_> = set.policies().collect();
        // `policy9` comes before `policy10`.
        policies.sort_by_cached_key(|it| (it.id().to_string().len(), it.id().to_string()));
        policies.into_iter().try_for_each(|policy| {
            self.add_one(policy).map_err(|error| ConfigError::at(pointer, error.to_string()))
        })
    }

    fn add_one(&mut self, policy: &Policy) -> Result<(), Box<dyn Error>> {
        let order = self.notes.len();
        let id = PolicyId::new(format!("policy{order}"));
        let said = |key| policy.annotation(key).filter(|text| !text.is_empty());
        let (effect, asks) = (policy.effect(), policy.annotation("ask").is_some());
        let fallback =
            if asks { "This call needs approval." } else { "The policy does not allow this call." };
        let message = said("ask").or(said("reason")).unwrap_or(fallback);
        let reason = Reason::new(said("id").map_or_else(|| id.to_string(), str::to_owned), message);

        let mut tree = policy.to_json()?;
        self.uses.note(&tree);
        let deciding = if self.uses.accept_whole_decimals(&mut tree) {
            Policy::from_json(Some(id.clone()), tree.clone())?
        } else {
            policy.new_id(id.clone())
        };
        let is_open = syntax::assume_the_best(&mut tree, effect == Effect::Permit);
        // A hidden entry cannot be called, so nobody would be asked or told the reason.
        if effect == Effect::Permit || !(asks || said("reason").is_some()) {
            let listing =
                if is_open { Policy::from_json(Some(id.clone()), tree)? } else { deciding.clone() };
            self.listing.add(listing)?;
        }
        let is_lifted = asks && effect == Effect::Forbid;
        if is_lifted { &mut self.asking } else { &mut self.deciding }.add(deciding)?;
        let approvers = approvers::of(policy).map_err(|why| format!("{}: {why}", reason.rule))?;
        let ask =
            asks.then(|| Ask { reason: reason.clone(), source: policy.to_string(), approvers });
        let is_error_logged = Cell::new(false);
        self.notes.insert(id, Notes { order, effect, reason, ask, is_open, is_error_logged });
        Ok(())
    }

    pub fn decide(&self, asked: &Asked) -> wicket_request::Decision {
        let [deciding, asking] = [&self.deciding, &self.asking].map(|set| self.run(set, asked));
        // Cedar would skip the policy, and so let a call past a `forbid`.
        let errors = self.errors(&deciding).chain(self.errors(&asking));
        if let Some((notes, error)) = errors.min_by_key(|(notes, _)| notes.order) {
            let message = format!("The policy cannot be evaluated: {error}.");
            return Err(Reason::new(&notes.reason.rule, message));
        }
        if deciding.decision() == Decision::Deny {
            return Err(match self.matches(&deciding).min_by_key(|notes| notes.order) {
                Some(forbid) => forbid.reason.clone(),
                None => by_default(),
            });
        }
        let mut matches: Vec<_> = self.matches(&deciding).chain(self.matches(&asking)).collect();
        matches.sort_by_key(|notes| notes.order);
        let asks = matches.iter().filter_map(|it| it.ask.clone());
        Ok(Answer { asks: asks.collect(), charges: Vec::new() })
    }

    /// Whether some arguments, at some time, could be permitted.
    pub fn might_permit(&self, asked: &Asked) -> bool {
        let response = self.run(&self.listing, asked);
        let mut is_in_doubt = false;
        for (notes, error) in self.errors(&response) {
            if !notes.is_open {
                if !notes.is_error_logged.replace(true) {
                    eprintln!("{} cannot be evaluated, so it hides: {error}", notes.reason.rule);
                }
                return false;
            }
            // Real arguments may lead around the error.
            is_in_doubt |= notes.effect == Effect::Permit;
        }
        response.decision() == Decision::Allow
            || (is_in_doubt && self.matches(&response).next().is_none())
    }

    fn run(&self, set: &PolicySet, asked: &Asked) -> Response {
        self.authorizer.is_authorized(&asked.request, set, &asked.entities)
    }

    fn matches(&self, response: &Response) -> impl Iterator<Item = &Notes> {
        response.diagnostics().reason().map(|id| &self.notes[id])
    }

    fn errors(&self, response: &Response) -> impl Iterator<Item = (&Notes, String)> {
        response.diagnostics().errors().map(|AuthorizationError::PolicyEvaluationError(error)| {
            (&self.notes[error.policy_id()], error.inner().to_string())
        })
    }
}

fn syntax_error(pointer: &str, text: &str, error: &ParseErrors) -> ConfigError {
    let label = error.labels().and_then(|mut labels| labels.next());
    let at = text::position(text, label.as_ref().map_or(0, |label| label.offset()));
    let expected = label.and_then(|label| label.label().map(str::to_owned));
    let placed = text::error_at(pointer, at, &error.to_string());
    match error.help().map(|help| help.to_string()).or(expected) {
        Some(help) => placed.help(help),
        None => placed,
    }
}
