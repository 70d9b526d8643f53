//! Tells the metrics and traces about calls. Arguments, results and URIs stay out of both.

use super::context::Context;
use super::generation::Guarded;
use crate::decision::{Denial, Passage};
use crate::protocol::{Request, Response, RpcError, code};
use crate::store::Outcome;
use crate::telemetry::Span;

pub(super) fn span_of(context: &Context, request: &Request) -> Span {
    let method = request.method();
    let subject = || match method {
        "tools/call" => Some(("gen_ai.tool.name", request.params.text("name")?)),
        "prompts/get" => Some(("gen_ai.prompt.name", request.params.text("name")?)),
        _ => None,
    };
    let parent = context.outlet.as_ref().map(|outlet| &outlet.parent);
    let span = Span::of_call(&request.meta(), parent, || {
        subject().map_or_else(|| method.to_owned(), |(_, name)| format!("{method} {name}"))
    });
    if span.is_on() {
        span.set("mcp.method.name", method).set("wicket.grant", &context.client.caller.grant);
        if let Some((key, name)) = subject() {
            span.set(key, &name);
        }
    }
    span
}

pub(super) async fn within(
    span: Span,
    answering: impl Future<Output = Result<Response, RpcError>> + Unpin,
) -> Result<Response, RpcError> {
    let answer = span.around(answering).await;
    if span.is_on() {
        let error =
            answer.as_ref().map_or_else(|error| Some(error.code), |it| Some(it.error()?.code));
        // A denial is the gateway at work.
        if error.is_some_and(|error| error != code::POLICY_DENIED) {
            span.fail("error");
        }
    }
    answer
}

pub(super) fn allowed(to: &Guarded, passage: &Passage) {
    decided(to, Outcome::Allowed).set("wicket.call", &passage.call().id);
}

pub(super) fn denied(to: &Guarded, denial: &Denial) {
    let span = decided(to, denial.outcome);
    span.set("wicket.rule", &denial.cause.rule);
    if !denial.cause.plugin.is_empty() {
        span.set("wicket.plugin", &denial.cause.plugin);
    }
}

pub(super) fn decided(to: &Guarded, outcome: Outcome) -> Span {
    to.server.metrics.note_decision(outcome.as_str());
    let span = Span::current();
    span.set("wicket.server", &to.server.name).set("wicket.outcome", outcome.as_str());
    if outcome == Outcome::Failed {
        span.fail("failed");
    }
    span
}
