//! Sends each of a client's requests to the code for its method.

mod accept;
mod initialize;
mod listen;
pub mod lists;
mod tasks;

pub use accept::{
    EncodedReply, ReplyFuture, Stateless, accept_in_session, accept_stateless, notify,
};
pub use initialize::{open_local_session, open_session};
use wicket_protocol::meta::LogLevel;
use wicket_protocol::{Json, Listing, Request, Response, RpcError};

use crate::call;
use crate::runtime::Context;
use crate::session::Session;
use crate::upstream::Outbound;

async fn in_session(
    context: &Context,
    session: &Session,
    request: Request,
) -> Result<Response, RpcError> {
    match request.method() {
        "ping" => Ok(Response::success(Json::EMPTY_OBJECT)),
        "initialize" => Err(RpcError::invalid_request("The session is already initialized")),
        "logging/setLevel" => Box::pin(set_log_level(context, session, request)).await,
        "resources/subscribe" => Box::pin(session.subscriptions.add(context, request)).await,
        "resources/unsubscribe" => Box::pin(session.subscriptions.remove(request)).await,
        "tasks/get" | "tasks/result" | "tasks/cancel" => {
            Box::pin(tasks::relay(context, request)).await
        }
        "tasks/list" => Box::pin(tasks::list(context)).await,
        _ => dispatch_common(context, request).await,
    }
}

async fn stateless(context: &Context, request: Request) -> Result<Response, RpcError> {
    match request.method() {
        "server/discover" => Box::pin(initialize::discover(context)).await,
        "subscriptions/listen" => Box::pin(listen::listen(context, request)).await,
        // It would leave a subscription that nobody holds.
        "resources/subscribe" => Err(RpcError::method_not_found(request.method())),
        "tasks/get" | "tasks/update" | "tasks/cancel" => {
            Box::pin(tasks::relay(context, request)).await
        }
        _ => dispatch_common(context, request).await,
    }
}

async fn dispatch_common(context: &Context, request: Request) -> Result<Response, RpcError> {
    match Listing::from_method(request.method()) {
        Some(listing) => Box::pin(lists::list(context, listing, request)).await,
        None => Ok(call::handle(context, request).await),
    }
}

async fn set_log_level(
    context: &Context,
    session: &Session,
    request: Request,
) -> Result<Response, RpcError> {
    session.set_log_level(LogLevel::parse(request.params.get("level"))?);
    let request = Outbound::harmless(request.to_keep()?)?;
    // A shared server logs everything, and each client's level is applied on the way back.
    let own = context.servers().iter().filter(|backend| !backend.server.is_shared());
    let setting = context.gather(own.collect::<Vec<_>>(), |backend, link| {
        let request = request.clone();
        async move { link.set_log_level(request).await.map_err(|failure| backend.error(failure)) }
    });
    match setting.await.pop() {
        Some((_, outcome)) if context.only_server().is_some() => outcome,
        _ => Ok(Response::success(Json::EMPTY_OBJECT)),
    }
}
