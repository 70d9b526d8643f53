//! Brings requests that use a tool, a resource or a prompt to the door.

pub(super) mod roots;

use std::sync::Arc;

use super::context::Context;
use super::conversation::{Conversation, Suspended};
use super::generation::Guarded;
use super::holding;
use super::observe;
use super::pool::Lane;
use super::routing;
use super::subject::Subject;
use crate::decision::{Approvals, Denial, Passage};
use crate::plugin::Kind;
use crate::protocol::{Request, Response, RpcError, headers};
use crate::store::Outcome;
use crate::upstream::{Cleared, Entry, List, MAY_HAVE_ACTED};

/// A call that the door has let through, and where it is going.
pub(super) struct Admitted<'a> {
    pub guarded: &'a Guarded,
    pub lane: Lane,
    pub entry: Option<Arc<Entry>>,
    pub request: Cleared,
    pub passage: Passage,
}

pub(super) enum Stop {
    Denied(Denial),
    Error(RpcError),
    /// The client is to come back with its roots.
    NeedsRoots,
}

impl From<RpcError> for Stop {
    fn from(error: RpcError) -> Self {
        Self::Error(error)
    }
}

impl Stop {
    pub fn into_response(self, method: &str) -> Response {
        match self {
            Self::Denied(denial) => denial.to_response(method),
            Self::Error(error) => error.into(),
            Self::NeedsRoots => roots::question(),
        }
    }

    /// For a later round of a call.
    fn after_start(self, method: &str) -> Self {
        match self {
            Self::Denied(denial) => Self::Denied(denial.after_start()),
            Self::Error(mut error) if method == "tools/call" => {
                error.message = format!("{}. {MAY_HAVE_ACTED}", error.message);
                Self::Error(error)
            }
            other => other,
        }
    }
}

/// `earlier` is the call's passage and lane, if this is a further round of one that was admitted before.
pub(super) async fn admit(
    context: &Context,
    mut subject: Subject,
    mut request: Request,
    earlier: Option<(Passage, Lane)>,
) -> Result<Admitted<'_>, Stop> {
    let guarded = routing::route(context, &mut subject, &mut request).await?;
    let (earlier, lane) = earlier.unzip();
    let can_ask = earlier.is_none() && roots::can_be_asked(context, &request);
    let roots = if can_ask { roots::take_answer(&mut request)? } else { None };
    let lane = lane
        .filter(|it| Arc::ptr_eq(&it.link.server, &guarded.server))
        .unwrap_or_else(|| context.lane(guarded, roots.as_ref()));
    let (door, link) = (&guarded.door, &lane.link);
    let is_guarded = door.chain.guards(subject.kind);
    // A tool's definition also says which headers its call needs, and whether it may be repeated.
    let listed =
        if is_guarded || subject.kind == Kind::Tool || door.chain.watches_in_shadow(subject.kind) {
            let has_it = |list: &List| list.find(&subject.name).is_some();
            let list = link.known(subject.listing(), has_it, guarded.timeout).await;
            // Only an enforced plugin cannot do without.
            if is_guarded { list.map(Some) } else { Ok(list.ok()) }
        } else {
            Ok(None)
        };
    let list = listed.as_ref().ok().and_then(Option::as_ref);
    let entry = list.and_then(|list| list.find(&subject.name).cloned());
    let mut call = context.client.call(guarded, subject.kind, &subject.name, entry.as_deref());
    call.arguments = subject.arguments.clone().into_source();
    call.catalog = list.map(|list| list.family.clone() as _);
    if let Err(error) = listed {
        let denial = Box::pin(door.turn_away(call)).await;
        match &denial {
            Some(denial) => observe::denied(guarded, denial),
            None => drop(observe::decided(guarded, Outcome::Failed)),
        }
        return Err(denial.map_or(Stop::Error(error), Stop::Denied));
    }
    if can_ask
        && roots.is_none()
        && !link.server.is_shared()
        && tokio::time::timeout(guarded.timeout, Box::pin(link.uses_roots())).await == Ok(true)
    {
        return Err(Stop::NeedsRoots);
    }
    let tool = entry.as_deref().filter(|_| subject.kind == Kind::Tool).map(Entry::tool);
    if let Some(tool) = tool.filter(|_| context.has_headers)
        && let Err(mismatch) =
            headers::check_params(&context.client.origin.param_headers, tool, &subject.arguments)
    {
        // The error would give away that a hidden tool is there.
        return Err(door
            .chain
            .shows(&Arc::new(call))
            .await
            .map_or_else(Stop::Denied, |()| mismatch.into()));
    }
    // A session-based server would start a task that this client has no way to collect. Looked for
    // first, since a removal copies the parameters.
    if context.client.session.is_none() && request.params.get("task").is_some() {
        request.params.remove("task");
    }
    let is_first_round = earlier.is_none();
    let admission = match earlier {
        Some(passage) => Box::pin(door.readmit(passage, request, call, tool)).await,
        None => {
            let waited_for = context.waited_for.as_deref();
            let approvals = Approvals { config: &context.generation.approvals, waited_for };
            door.admit(request, call, tool, subject.purpose, Some(approvals)).await
        }
    };
    let (request, passage) =
        admission.inspect_err(|denial| observe::denied(guarded, denial)).map_err(Stop::Denied)?;
    if is_first_round {
        observe::allowed(guarded, &passage);
    }
    Ok(Admitted { guarded, lane, entry, request, passage })
}

pub(super) async fn call(context: &Context, request: Request) -> Result<Response, RpcError> {
    match attempt(context, &request).await {
        Ok(response) => Ok(response),
        Err(stop) => Ok(Box::pin(holding::hold(context, &request, stop)).await),
    }
}

pub(super) async fn attempt(context: &Context, request: &Request) -> Result<Response, Stop> {
    let subject = Subject::of(request)?;
    let mut conversation = Conversation::new(context, request.method(), &subject);
    let (earlier, resumption) = conversation.take_suspended(request)?.map(Suspended::split).unzip();
    let has_started = earlier.is_some();
    let admitted = admit(context, subject, request.clone(), earlier).await;
    let admitted = admitted
        .map_err(|stop| if has_started { stop.after_start(request.method()) } else { stop })?;
    Ok(conversation.run(admitted, resumption).await)
}

/// A method that the gateway does not know goes to the one server for which the operator allowed it.
pub(super) async fn unknown(context: &Context, request: Request) -> Result<Response, RpcError> {
    let method = request.method().to_owned();
    let mut allowing =
        context.servers().iter().filter(|guarded| guarded.door.allows_method(&method));
    let guarded = allowing.next().ok_or_else(|| RpcError::method_not_found(&method))?;
    if allowing.next().is_some() {
        return Err(RpcError::invalid_request(format!(
            "Several servers take {method}: use /servers/NAME/mcp"
        )));
    }
    let mut call = context.client.call(guarded, Kind::Tool, &method, None);
    call.arguments = request.params.to_json().into_source();
    let admission = guarded.door.admit_method(request, call).await;
    let (request, passage) = admission
        .inspect_err(|denial| observe::denied(guarded, denial))
        .map_err(|denial| denial.to_error())?;
    observe::allowed(guarded, &passage);
    let reply = context.forward(guarded, &context.client.link(guarded), request).await;
    Ok(passage.conclude_unreviewed(reply).await)
}
