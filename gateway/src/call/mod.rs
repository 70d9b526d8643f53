//! The way of a call. [`run`] shows all of it, and each phase is the file of its name.

pub mod ask_client;
mod commit;
pub mod connect;
mod evaluate;
mod forward;
mod look_up;
mod lost_state;
mod observe;
pub mod review;
mod roots;
pub mod rounds;
pub mod route;
mod settle;
pub mod state;
pub mod target;
mod wait_for_approval;

use std::pin::pin;

use wicket_protocol::{Request, Response};

use self::commit::commit;
use self::evaluate::evaluate;
use self::forward::{Forwarded, forward};
use self::look_up::look_up;
use self::review::review;
use self::rounds::Suspended;
use self::route::route;
use self::settle::settle;
use self::state::{CallResult, Stop};
use self::wait_for_approval::{Next, Wait, wait_for_approval};
use crate::capacity;
use crate::runtime::Context;

/// `suspended` is the call that `request` is a further round of, if it is one. `answered` is the
/// approval about which its client has just been asked, if it has.
async fn run(
    context: &Context,
    request: &Request,
    mut suspended: Option<Box<Suspended>>,
    answered: Option<String>,
) -> Result<CallResult, Stop> {
    let mut wait = Wait::new(context, request, answered);
    let (mut call, evaluation) = loop {
        let mut call =
            (route(wait.context(), request, suspended.take()).await).inspect_err(|error| {
                context.gateway.refusals.note_error(&context.client.caller, error)
            })?;
        look_up(context, &mut call).await?;
        let mut evaluation = evaluate(context, &call).await;
        match wait_for_approval(&mut wait, &mut call, &mut evaluation).await? {
            Next::Commit => break (call, evaluation),
            // A person has decided. The call is routed anew, by the configuration and the grant as
            // they are now. The later phases take all of that from `call.backend`.
            Next::StartOver => {}
        }
    };
    if call.lease.link.is_personal() && evaluation.is_approved() {
        Box::pin(connect::before_spending_approval(context, &call)).await?;
    }
    let mut permit = commit(context, &mut call, evaluation).await?;
    let reply = match forward(context, &mut call, &mut permit).await {
        Forwarded::Replied(reply) => reply,
        Forwarded::NeedsClient(question) => {
            return Ok(rounds::suspend(context, call, permit, *question));
        }
    };
    let unconnected = connect::after_sending(context, &call, &permit, &reply);
    let reviewed = review(context, &call, &permit, reply).await;
    let result = settle(call, permit, reviewed).await;
    unconnected.map_or(Ok(result), Err)
}

/// Answers a request that uses a tool, a resource or a prompt, or has a method of the server's own.
pub async fn handle(context: &Context, request: Request) -> Response {
    let span = observe::span_of(context, &request);
    let call =
        capacity::paced(context.client.requester.account, Box::pin(answer(context, &request)));
    let response = span.around(pin!(call)).await.response;
    observe::answered(&span, request.method(), &response);
    response
}

/// As [`handle`], without a span, and with the subscription that a `resources/subscribe` makes.
pub async fn answer(context: &Context, request: &Request) -> CallResult {
    if ask_client::carries_answer(request) {
        return Box::pin(go_on_with_answer(context, request)).await;
    }
    if connect::carries_answer(request) {
        return Box::pin(connect::go_on_with_answer(context, request)).await;
    }
    let suspended = match rounds::resume(context, request) {
        Ok(suspended) => suspended,
        Err(error) => return Response::from(error).into(),
    };
    let has_started = suspended.is_some();
    let answer = match run(context, request, suspended, None).await {
        Err(Stop::NeedsConnection(it)) if !has_started => {
            Box::pin(connect::ask(context, request, it)).await
        }
        answer => answer,
    };
    answer.unwrap_or_else(|stop| stop.into_response(context, request, has_started).into())
}

/// For the retry in which a stateless client says what the person decided.
async fn go_on_with_answer(context: &Context, request: &Request) -> CallResult {
    let answer = match ask_client::take_answer(context, request).await {
        Ok((request, approval)) => run(context, &request, None, Some(approval)).await,
        Err(error) => Err(error.into()),
    };
    answer.unwrap_or_else(|stop| stop.into_response(context, request, false).into())
}
