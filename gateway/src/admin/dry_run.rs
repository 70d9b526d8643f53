//! `/api/try`: what would become of a call from a client without a session.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use wicket_decision::{DryRunOutcome, DryRunReport, ListEntry};
use wicket_host::{Call, Category, Kind, Mode};
use wicket_protocol::{Json, Object, Request, strict};
use wicket_store::{Charge, PluginVerdict};

use super::{Answer, ApiRequest, Problem, health};
use crate::auth::{Auth, Caller, LOCAL, Refused};
use crate::call::target::Target;
use crate::runtime::Backend;
use crate::tools::scan::Secrets;

/// As long as a real call is judged by one list.
const MAX_LIST_AGE: Duration = Duration::from_secs(300);

/// Arguments lie this deep in a message.
const ARGUMENTS_DEPTH: usize = 2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Attempt {
    server: String,
    tool: String,
    /// An object, or the text of one. Either way its numbers keep their spelling.
    arguments: Option<Box<RawValue>>,
    grant: Option<String>,
}

pub async fn try_call(request: &ApiRequest) -> Answer {
    request.only_queries(&[])?;
    let Attempt { server, tool, arguments, grant } = request.body()?;
    let arguments = arguments.as_deref().map_or(Ok(Json::EMPTY_OBJECT), read_arguments)?;
    let gateway = &request.console.gateway;
    let whole = gateway.current();
    let unknown = || Problem::not_found(format!("there is no server named {server:?}"));
    let any = whole.server(&server).ok_or_else(unknown)?.clone();
    strict::check(&arguments, whole.limits.depth.saturating_sub(ARGUMENTS_DEPTH))
        .map_err(|error| Problem::bad_request(format!("the arguments are refused: {error}")))?;
    let params = Object::default().with("name", &*tool).with("arguments", arguments);
    let target = Target::of(&Request::new("tools/call", params));
    let target = target.map_err(|error| Problem::bad_request(error.message))?;
    let caller =
        caller(&gateway.auth, grant.as_deref()).await.map_err(|refused| match refused {
            Refused::Invalid(_) => Problem::not_found(refused),
            Refused::Unavailable(_) => Problem::unavailable(refused),
        })?;
    let call = |entry: Option<&ListEntry>| Call {
        arguments: target.arguments.clone(),
        ..any.call(&caller, Kind::Tool, &tool, entry)
    };
    Ok(describe(match whole.seen_by(&caller).server(&server) {
        Some(backend) => dry_run(backend, &tool, call).await?,
        None => {
            let mut report = DryRunReport::of(&call(None));
            let message = format!("The grant {} does not reach this server.", caller.grant);
            report.end(DryRunOutcome::Denied, message);
            report
        }
    }))
}

async fn caller(auth: &Auth, grant: Option<&str>) -> Result<Caller, Refused> {
    let Some(name) = grant.filter(|name| !["", LOCAL].contains(name)) else {
        return Ok(Caller::local());
    };
    auth.grants.catch_up().await?;
    auth.caller_named(name).await
}

/// The server may be asked for its list, and for nothing else.
async fn dry_run(
    backend: &Backend,
    tool: &str,
    call: impl Fn(Option<&ListEntry>) -> Call,
) -> Result<DryRunReport, Problem> {
    let Backend { evaluator, committer, server, .. } = backend;
    let listed = match server.health.tools_within(MAX_LIST_AGE).filter(|it| it.find(tool).is_some())
    {
        Some(list) => Ok(list),
        None => health::check(backend).await,
    };
    match listed {
        Ok(list) => {
            let entry = list.find(tool).map(Arc::as_ref);
            let call = Call { catalog: Some(list.definitions.clone()), ..call(entry) };
            Ok(evaluator.dry_run(&committer.store, call, Ok(entry.map(ListEntry::tool))).await?)
        }
        Err(failure) => {
            let why = Secrets::of(&server.config, "").mask(&backend.error(failure).message);
            let harmless = Call { category: Category::Read, ..call(None) };
            let mut report = evaluator.dry_run(&committer.store, harmless, Err(&why)).await?;
            // With no plugin to stop it, the call would fail at the server.
            if report.outcome == DryRunOutcome::Allowed {
                report.end(DryRunOutcome::Failed, why);
            }
            Ok(report)
        }
    }
}

fn read_arguments(given: &RawValue) -> Result<Json, Problem> {
    let text: String = serde_json::from_str(given.get()).unwrap_or_else(|_| given.get().into());
    match text.trim() {
        "" => Ok(Json::EMPTY_OBJECT),
        text => Json::parse(text.to_owned().into())
            .map_err(|error| Problem::bad_request(format!("the arguments are not JSON: {error}"))),
    }
}

fn describe(
    DryRunReport { outcome, message, category, verdicts, charges, arguments }: DryRunReport,
) -> Json {
    let verdicts = verdicts.iter().map(|PluginVerdict { plugin, in_shadow, verdict, rule }| {
        let mode = if *in_shadow { Mode::Shadow } else { Mode::Enforce }.into_str();
        json!({"plugin": &**plugin, "mode": mode, "verdict": verdict, "rule": rule})
    });
    let charges = charges.iter().map(|Charge { counter, amount, max, .. }| {
        json!({"plugin": &*counter.plugin, "counter": counter.name, "amount": amount, "max": max})
    });
    Json::from(json!({
        "outcome": outcome,
        "message": message,
        "category": category,
        "verdicts": verdicts.collect::<Vec<_>>(),
        "charges": charges.collect::<Vec<_>>(),
        "arguments_text": arguments.indented(),
    }))
}
