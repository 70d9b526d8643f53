//! Tells the log, the metrics and the traces about calls. Arguments and results stay out of all three.

use wicket_decision::{Denial, Permit};
use wicket_protocol::{Request, Response, code};
use wicket_store::Outcome;
use wicket_telemetry::Span;

use super::state::{CallState, Stop};
use crate::runtime::Context;

pub(super) fn span_of(context: &Context, request: &Request) -> Span {
    let span = Span::of_call(request, context.outlet.as_ref().map(|it| &it.parent));
    if span.is_on() {
        let client = &context.client;
        span.set("wicket.grant", &client.caller.grant)
            .set("mcp.protocol.version", client.profile().revision.as_str());
        if let Some(outlet) = &context.outlet {
            span.set_transport(!outlet.is_stdio);
        }
        // Its id is a secret, with which a reader of traces could use the session.
        if let Some(session) = &client.session {
            span.set("mcp.session.id", &session.label);
        }
    }
    span
}

pub(super) fn answered(span: &Span, method: &str, response: &Response) {
    if !span.is_on() {
        return;
    }
    let notes = match response.open() {
        Ok(result) => result.object("_meta"),
        Err(error) if error.code == code::POLICY_DENIED => {
            span.set("rpc.response.status_code", &error.code.to_string());
            error.data.and_then(|data| data.object().ok())
        }
        Err(_) => None,
    };
    match notes.and_then(|it| it.object("wicket/decision")?.text("outcome")).as_deref() {
        Some("failed") => span.fail("failed"),
        // A denial is the gateway at work.
        Some(_) => {}
        None => span.note_response(method, response),
    }
}

pub(super) fn allowed(call: &CallState, permit: &Permit) {
    decided(call, Outcome::Allowed).set("wicket.call", &permit.call().id);
}

pub(super) fn denied(context: &Context, call: &CallState, denial: Denial) -> Stop {
    let (server, name) = (&*call.backend.server.name, format!("{:.200}", &*call.target.name));
    tracing::info!(server, name, rule = denial.cause.rule, "call {}", denial.outcome.into_str());
    let span = decided(call, denial.outcome);
    span.set("wicket.rule", &denial.cause.rule);
    if !denial.cause.plugin.is_empty() {
        span.set("wicket.plugin", &denial.cause.plugin);
    } else if denial.cause.rule == "store" {
        context.gateway.outages.note(&denial.message);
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
