//! Tells the log, the metrics and the traces about calls. Arguments and results stay out of all three.

use wicket_decision::{Denial, Permit};
use wicket_protocol::{Request, Response, code};
use wicket_store::Outcome;
use wicket_telemetry::Span;

use super::state::{CallState, Stop};
use crate::runtime::Context;

pub(super) fn span_of(context: &Context, request: &Request) -> Span {
    let method = request.method();
    let subject = || match method {
        "tools/call" => Some(("gen_ai.tool.name", request.params.text("name")?)),
        "prompts/get" => Some(("gen_ai.prompt.name", request.params.text("name")?)),
        _ => None,
    };
    let parent = context.outlet.as_ref().map(|it| &it.parent);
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

pub(super) fn answered(span: &Span, response: &Response) {
    // A denial is the gateway at work.
    if span.is_on() && response.error().is_some_and(|error| error.code != code::POLICY_DENIED) {
        span.fail("error");
    }
}

pub(super) fn allowed(call: &CallState, permit: &Permit) {
    decided(call, Outcome::Allowed).set("wicket.call", &permit.call().id);
}

pub(super) fn denied(call: &CallState, denial: Denial) -> Stop {
    let (server, name) = (&*call.backend.server.name, format!("{:.200}", &*call.target.name));
    tracing::info!(server, name, rule = denial.cause.rule, "call {}", denial.outcome.into_str());
    let span = decided(call, denial.outcome);
    span.set("wicket.rule", &denial.cause.rule);
    if !denial.cause.plugin.is_empty() {
        span.set("wicket.plugin", &denial.cause.plugin);
    }
    denial.into()
}

fn decided(call: &CallState, outcome: Outcome) -> Span {
    let server = &call.backend.server;
    server.metrics.note_decision(outcome.into_str());
    let span = Span::current();
    span.set("wicket.server", &server.name).set("wicket.outcome", outcome.into_str());
    if outcome == Outcome::Failed {
        span.fail("failed");
    }
    span
}
