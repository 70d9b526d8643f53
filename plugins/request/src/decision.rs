//! What a policy makes of a call, and the verdict that follows.

use wicket_sdk::{Approvers, Call, JsonError, Quota, Reason, Verdict};

/// Within what the gateway takes. A policy may put a long argument into its message.
const MAX_RULE_BYTES: usize = 200;
const MAX_MESSAGE_BYTES: usize = 2000;

/// The error is a denial.
pub type Decision = Result<Answer, Reason>;

/// The terms on which a call may run.
#[derive(Default, PartialEq)]
pub struct Answer {
    pub asks: Vec<Ask>,
    pub charges: Vec<Quota>,
}

#[derive(Clone, PartialEq)]
pub struct Ask {
    pub reason: Reason,
    /// The text that it rests on.
    pub source: String,
    pub approvers: Option<Approvers>,
}

impl Answer {
    /// Adds the terms of another reading of the same call.
    pub(crate) fn join(&mut self, other: Self) {
        for ask in other.asks {
            if !self.asks.contains(&ask) {
                self.asks.push(ask);
            }
        }
        for charge in other.charges {
            if !self.charges.contains(&charge) {
                self.charges.push(charge);
            }
        }
    }
}

/// The denial of a call that nothing in the policy is about.
pub fn by_default() -> Reason {
    Reason::new("default", "No rule of the policy allows this call.")
}

pub(crate) fn unreadable(error: JsonError) -> Reason {
    Reason::new("arguments", error.to_string())
}

pub(crate) fn verdict(decision: Decision, call: &dyn Call) -> Verdict {
    let Answer { asks, charges } = match decision {
        Ok(answer) => answer,
        Err(reason) => return Verdict::Deny(bounded(reason)),
    };
    for quota in charges {
        call.charge(&Quota { when_exceeded: bounded(quota.when_exceeded), ..quota });
    }
    if asks.is_empty() {
        return Verdict::Allow;
    }
    // A plugin has one ask. It names every rule, so that no approval covers one that was not shown.
    let (mut rules, mut messages, mut basis) = (Vec::new(), Vec::new(), String::new());
    for Ask { reason, source, .. } in &asks {
        for (list, text) in [(&mut rules, &*reason.rule), (&mut messages, &*reason.message)] {
            if !list.contains(&text) {
                list.push(text);
            }
        }
        basis.extend([&reason.rule, "\0", &reason.message, "\0", source, "\0"]);
    }
    call.set_basis(&basis);
    // A rule that names nobody still keeps the caller from approving, whatever another allows.
    if asks.iter().any(|ask| ask.approvers.is_some()) {
        let anybody = Approvers::default();
        for ask in &asks {
            call.require_approvers(ask.approvers.as_ref().unwrap_or(&anybody));
        }
    }
    let Reason { rule, message } = bounded(Reason::new(rules.join(" + "), messages.join(" ")));
    Verdict::ask(rule, message)
}

fn bounded(Reason { mut rule, mut message }: Reason) -> Reason {
    rule.truncate(rule.floor_char_boundary(MAX_RULE_BYTES));
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    Reason { rule, message }
}
