//! Sends each of a client's messages to the code for its method.

use std::sync::Arc;

use bytes::Bytes;

use super::context::Context;
use super::{Gateway, Outlet, Session, calls, lists};
use crate::protocol::{Json, Listing, Notification, Request, Response, RpcError};
use crate::upstream::Cleared;

impl Gateway {
    /// The encoded response, or none if the client cancels. It can cancel as soon as this returns.
    pub fn request(
        &self,
        session: &Arc<Session>,
        request: Request,
        outlet: Option<Outlet>,
    ) -> impl Future<Output = Option<Bytes>> + use<> {
        let id = request.id().clone();
        let registration = session.register(&id);
        let origin = registration.origin.clone();
        let context =
            Context { generation: self.current(), session: session.clone(), origin, outlet };
        async move {
            let registration = registration;
            let response =
                match registration.cancelled.run_until_cancelled(answer(&context, request)).await {
                    Some(answered) => answered.unwrap_or_else(Response::from),
                    None if context.session.ended.is_cancelled() => {
                        RpcError::internal("The session ended before the server answered").into()
                    }
                    None => return None,
                };
            Some(response.encode(&id))
        }
    }

    pub async fn notify(
        &self,
        session: &Session,
        notification: Notification,
    ) -> Result<(), RpcError> {
        match notification.method() {
            // Each link has sent its own.
            "notifications/initialized" => {}
            "notifications/cancelled" => session.cancel(&notification.params),
            "notifications/progress" | "notifications/roots/list_changed" => {
                for link in session.links() {
                    if let Err(failure) = link.notify(&notification).await {
                        tracing::debug!(server = %link.server.name, "a notification was lost: the server {failure}");
                    }
                }
            }
            method if method.starts_with("notifications/") => {
                tracing::debug!(?method, "dropped an unknown notification")
            }
            method => return Err(RpcError::invalid_request(format!("{method:.100} needs an id"))),
        }
        Ok(())
    }
}

async fn answer(context: &Context, request: Request) -> Result<Response, RpcError> {
    if let Some(listing) = Listing::from_method(request.method()) {
        return Box::pin(lists::list(context, listing, request)).await;
    }
    match request.method() {
        "tools/call" | "prompts/get" | "resources/read" | "completion/complete" => {
            calls::call(context, request).await
        }
        "resources/subscribe" => Box::pin(calls::subscribe(context, request)).await,
        "resources/unsubscribe" => Box::pin(calls::unsubscribe(context, request)).await,
        "logging/setLevel" => Box::pin(set_log_level(context, request)).await,
        "ping" => Ok(Response::success(Json::EMPTY_OBJECT)),
        "initialize" => Err(RpcError::invalid_request("The session is already initialized")),
        method => Err(RpcError::method_not_found(method)),
    }
}

async fn set_log_level(context: &Context, request: Request) -> Result<Response, RpcError> {
    let request = Cleared::harmless(request.to_keep()?)?;
    let guarded = context.server();
    let link = context.link(guarded);
    let response = context.forward(guarded, link.clone(), request.clone(), || {}).await;
    let response = response.map_err(|failure| failure.to_error(&guarded.server.name))?;
    if response.result().is_some() {
        link.remember("logging", request)?;
    }
    Ok(response)
}
