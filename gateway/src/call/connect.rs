//! Gives the link to a caller who has not connected their account, and goes on once they have.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use wicket_base::{drain, token};
use wicket_decision::{Evaluation, MAY_HAVE_ACTED, Permit};
use wicket_protocol::{Json, Notification, Object, Request, Response, RpcError, bridge};

use super::state::{CallResult, CallState, Stop};
use super::{observe, run};
use crate::front::http::connections::link;
use crate::runtime::Context;
use crate::session::{Session, questions};
use crate::upstream::Failure;

/// Listed in place of a server's tools, which cannot be had without a connection.
pub const TOOL: &str = "wicket_connect";

const METHOD: &str = "elicitation/create";

/// The key under which a stateless client is asked.
const KEY: &str = "wicket/connect";

/// Under the minute after which most clients give up on a request.
const PATIENCE: Duration = Duration::from_secs(45);

pub struct Unconnected {
    message: String,
    url: String,
    changed: CancellationToken,
    was_sent: bool,
    /// Whether the call may be made again without the agent's say.
    may_go_on: bool,
}

fn url_of(context: &Context, server: &str) -> String {
    // A configuration that has such a server and no public URL is refused.
    let public = context.generation.auth.public_url.as_ref();
    public.map(|public| link(public, &context.client.caller, server)).unwrap_or_default()
}

impl Unconnected {
    fn of(context: &Context, call: &CallState, why: &str) -> Box<Self> {
        let server = &call.backend.server.name;
        Box::new(Self {
            message: format!("Server {server} needs your own account, and {why}"),
            url: url_of(context, server),
            changed: call.lease.link.next_connection().unwrap_or_default(),
            was_sent: false,
            may_go_on: true,
        })
    }

    fn text(&self, has_started: bool) -> String {
        let Self { message, url, .. } = self;
        let sequel =
            if self.was_sent || has_started { MAY_HAVE_ACTED } else { "The call did not run" };
        format!(
            "[CONNECTION NEEDED] {message}. Ask the user to open {url} and connect it, then \
             call again. {sequel}."
        )
    }

    /// For a tool call it is a result, which the model gets to read.
    pub fn to_response(&self, context: &Context, request: &Request, has_started: bool) -> Response {
        let (text, data) = (self.text(has_started), json!({KEY: {"url": self.url}}));
        let wants_task = context.client.session.is_some() && request.params.has("task");
        if request.method() != "tools/call" || wants_task {
            return RpcError::internal(text).with_data(data).into();
        }
        let content = json!([{"type": "text", "text": text}]);
        Response::success(Json::from(json!({"isError": true, "content": content, "_meta": data})))
    }

    fn question(&self) -> Object {
        let message = format!("{}. Open this page to connect it.", self.message);
        Object::default().with("mode", "url").with("url", &*self.url).with("message", &*message)
    }
}

/// The definition of [`TOOL`].
pub fn tool(context: &Context, server: &str) -> Json {
    let description = format!(
        "The tools of {server} appear once the user has connected their own account, at {}. \
         Call this to ask them to.",
        url_of(context, server)
    );
    let schema = json!({"type": "object", "properties": {}});
    let hints = json!({"readOnlyHint": true});
    json!({"name": TOOL, "description": description, "inputSchema": schema, "annotations": hints})
        .into()
}

/// Ends a call of [`TOOL`] by someone who is connected.
pub(super) fn answer_own_tool(call: &CallState) -> Result<(), Stop> {
    let link = &call.lease.link;
    let is_own = call.method() == "tools/call" && &*call.target.name == TOOL;
    if !is_own || call.list.is_err() || link.next_connection().is_none() {
        return Ok(());
    }
    link.announce_changes();
    let text = format!("The account is connected, and {} now lists its tools.", link.server.name);
    let result = json!({"content": [{"type": "text", "text": text}]});
    Err(Stop::Answered(Box::new(Response::success(Json::from(result)))))
}

/// Records that the call is not sent. It takes no quota and spends no approval.
pub(super) async fn stop(context: &Context, call: &CallState, why: String) -> Stop {
    let unconnected = Unconnected::of(context, call, &why);
    let (described, message) = (call.describe(context), unconnected.text(false));
    let mut evaluation =
        Evaluation::stopped(described, call.target.purpose, "not-connected", message);
    evaluation.origin = context.client.caller.origin();
    if let Err(denial) = call.backend.committer.commit(evaluation, call.request.clone()).await {
        observe::denied(context, call, denial);
    }
    Stop::NeedsConnection(unconnected)
}

/// The server may have dropped the person's token while they waited for the approval.
pub(super) async fn before_spending_approval(
    context: &Context,
    call: &CallState,
) -> Result<(), Stop> {
    match tokio::time::timeout(call.backend.timeout, call.lease.link.try_credentials()).await {
        Ok(Err(Failure::NotConnected(why))) => Err(stop(context, call, why).await),
        _ => Ok(()),
    }
}

/// For a connection that turned out to be of no use only when the call was on its way.
pub(super) fn after_sending(
    context: &Context,
    call: &CallState,
    permit: &Permit,
    reply: &Result<Response, Failure>,
) -> Option<Stop> {
    let why = match reply.as_ref().err()? {
        Failure::NotConnected(why) => why.as_str(),
        Failure::TokenRefused { is_renewed: false, .. } => "the server refuses it",
        _ => return None,
    };
    call.lease.link.next_connection()?;
    let mut unconnected = Unconnected::of(context, call, why);
    unconnected.was_sent = permit.was_sent();
    unconnected.may_go_on = !permit.was_sent() || permit.may_repeat();
    Some(Stop::NeedsConnection(unconnected))
}

/// Puts the link to the person, if their client can open one.
pub(super) async fn ask(
    context: &Context,
    request: &Request,
    unconnected: Box<Unconnected>,
) -> Result<CallResult, Stop> {
    let (question, session) = (unconnected.question(), context.client.session.as_ref());
    let can_ask = unconnected.may_go_on
        && matches!(request.method(), "tools/call" | "prompts/get" | "resources/read")
        && context.client.profile().check_can_take(METHOD, &question).is_ok()
        && session.is_none_or(|session| context.stream().is_some() || session.has_stream());
    if !can_ask {
        return Err(Stop::NeedsConnection(unconnected));
    }
    let question = bridge::input_request_for_stateless(METHOD, question);
    let Some(session) = session else {
        return Ok(bridge::input_required(Object::default().with(KEY, question)).into());
    };
    let (id, deadline) = (token::unique(), Instant::now() + PATIENCE);
    let declined = async {
        if accepts(context, session, &id, question).await {
            std::future::pending::<()>().await;
        }
    };
    let has_changed = tokio::select! {
        has_changed = wait(context, &unconnected, deadline) => has_changed,
        () = declined => false,
    };
    if !has_changed {
        return Err(Stop::NeedsConnection(unconnected));
    }
    let params = Object::default().with("elicitationId", &*id);
    context.send(Notification::new("notifications/elicitation/complete", params).encode()).await;
    start_over(context, request).await
}

async fn accepts(context: &Context, session: &Session, id: &str, question: Json) -> bool {
    let answers = questions::ask_all(context, session, Object::default().with(id, question)).await;
    let answer = answers.ok().flatten().and_then(|all| all.object().ok()?.object(id));
    answer.is_some_and(|answer| is_acceptance(&answer))
}

fn is_acceptance(answer: &Object) -> bool {
    answer.text("action").as_deref() == Some("accept")
}

pub(super) fn carries_answer(request: &Request) -> bool {
    request.params.object("inputResponses").is_some_and(|answers| answers.has(KEY))
}

/// A stateless client comes back as soon as the person agrees to open the link, and to any gateway.
pub(super) async fn go_on_with_answer(context: &Context, request: &Request) -> CallResult {
    let answer = request.params.object("inputResponses").and_then(|all| all.object(KEY));
    let mut request = request.clone();
    request.params.remove("inputResponses");
    request.params.remove("requestState");
    let (will_connect, deadline) =
        (answer.is_some_and(|it| is_acceptance(&it)), Instant::now() + PATIENCE);
    let mut outcome = run(context, &request, None, None).await;
    if let Err(Stop::NeedsConnection(unconnected)) = &outcome
        && will_connect
        && unconnected.may_go_on
        && wait(context, unconnected, deadline).await
    {
        outcome = start_over(context, &request).await;
    }
    outcome.unwrap_or_else(|stop| stop.into_response(context, &request, false).into())
}

/// Whether the person's connection changes while their client still waits.
async fn wait(context: &Context, unconnected: &Unconnected, deadline: Instant) -> bool {
    tokio::select! {
        biased;
        () = drain::CLOSED.cancelled() => false,
        () = context.caller_gone() => false,
        () = unconnected.changed.cancelled() => !context.gateway.closing.is_cancelled(),
        () = sleep_until(deadline) => false,
    }
}

/// By the configuration and the caller's rights as they are now.
async fn start_over(context: &Context, request: &Request) -> Result<CallResult, Stop> {
    let admitted = context.gateway.auth.recheck(&context.client.caller).await;
    admitted.map_err(|why| RpcError::internal(format!("{why}. The call did not run")))?;
    let (outlet, progress_token) = (context.outlet.clone(), context.progress_token.clone());
    let renewed = Context { outlet, progress_token, ..context.renewed() };
    let outcome = Box::pin(run(&renewed, request, None, None)).await;
    let revision = *renewed.answered_in.lock();
    context.note_revision(revision);
    outcome
}
