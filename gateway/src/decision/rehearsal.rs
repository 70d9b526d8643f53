//! Takes a recorded call through the door's judgement again, with no row written and nobody asked.

use std::sync::Arc;

use bytestring::ByteString;

use super::denial::cause;
use super::door::{charges, unambiguous, unrecorded};
use super::{Chain, Denial};
use crate::plugin::{Call, Kind};
use crate::protocol::{Ambiguity, Object, Tool};
use crate::store::{Cause, Charge, Scratch};

/// A call that no plugin denies, and what it still needs.
pub struct Rehearsed {
    /// What the server would get.
    pub arguments: ByteString,
    pub charges: Vec<(Charge, Cause)>,
    /// The first plugin and rule that want a person's approval.
    pub ask: Option<Cause>,
    /// The last plugin that may have changed the arguments.
    pub rewriter: Option<Arc<str>>,
}

/// Plugins in shadow are not asked, since nothing that they say counts.
pub async fn rehearse(
    chain: &Chain,
    call: Call,
    tool: Option<&Tool>,
    max_depth: usize,
) -> Result<Rehearsed, Denial> {
    let (given, mut call) = (call.arguments.clone(), Arc::new(call));
    let (claims, asks) = chain.judge(&mut call, max_depth, &mut Vec::new()).await?;
    let parsed = Object::parse(call.arguments.clone().into_bytes());
    unambiguous(parsed.map_err(Ambiguity::from), tool)?;
    let charges = charges(&claims);
    Scratch::accepts(&charges).map_err(unrecorded)?;
    let is_rewritten = call.kind != Kind::Resource && call.arguments != given;
    let rewriter = chain.enforced().iter().rfind(|it| it.blueprint().permit.rewrite);
    Ok(Rehearsed {
        arguments: call.arguments.clone(),
        charges,
        ask: asks.first().map(|ask| cause(&ask.plugin, ask.approval.reason.rule.clone())),
        rewriter: rewriter.filter(|_| is_rewritten).map(|it| it.name().clone()),
    })
}
