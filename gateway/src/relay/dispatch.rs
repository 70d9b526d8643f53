//! Sends each of a client's messages to the code for its method.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use http::HeaderMap;

use super::client::Client;
use super::context::Context;
use super::{
    Caller, Gateway, Outlet, Route, Session, calls, listen, lists, observe, tasks, welcome,
};
use crate::plugin::Kind;
use crate::protocol::meta::{self, LogLevel, Profile};
use crate::protocol::{Json, Listing, Notification, Request, Response, RpcError, bridge};
use crate::upstream::{Cleared, Origin};

pub struct Answered {
    pub message: Bytes,
    pub error_code: Option<i64>,
}

/// What a front knows about a stateless request.
pub struct Stateless {
    pub caller: Caller,
    pub route: Route,
    /// Equal for requests that are known to come from one client.
    pub client: u64,
    /// Absent where the transport has no headers.
    pub param_headers: Option<HeaderMap>,
}

impl Gateway {
    pub(super) fn context(
        self: &Arc<Self>,
        client: Client,
        request: &Request,
        outlet: Option<Outlet>,
    ) -> Context {
        // These go on with a call that the server has already.
        if request.params.get("requestState").is_some() || request.method().starts_with("tasks/") {
            client.origin.was_sent.store(true, Relaxed);
        }
        Context {
            gateway: self.clone(),
            generation: self.current_for(&client.caller),
            client,
            outlet,
            progress_token: request.meta().get("progressToken").cloned(),
            waited_for: None,
            has_headers: false,
            answered_in: Default::default(),
        }
    }

    /// Gives no answer if the client cancels, which it can do as soon as this returns.
    pub fn request(
        self: &Arc<Self>,
        session: &Arc<Session>,
        caller: &Caller,
        request: Request,
        outlet: Option<Outlet>,
    ) -> impl Future<Output = Option<Answered>> + use<> {
        session.set_caller(caller.clone());
        let context = self.context(session.client(caller.clone()), &request, outlet);
        let registration = session.register(request.id(), context.client.origin.clone());
        async move {
            let (id, method) = (request.id().clone(), request.method().to_owned());
            let session = registration.session();
            // Pinned here, so that the large future is not held twice.
            let answering = std::pin::pin!(in_session(&context, session, request));
            let answering = std::pin::pin!(context.unless_cut_off(answering));
            let response = match registration.cancelled.run_until_cancelled(answering).await {
                Some(answered) => answered.unwrap_or_else(Response::from),
                None if session.has_ended() => context.cut_off("The session ended").into(),
                None => return None,
            };
            let (client, server) = (session.revision(), *context.answered_in.lock());
            let response =
                bridge::response_for_session(&method, response, client, server.unwrap_or(client));
            Some(Answered { message: response.encode(&id), error_code: None })
        }
    }

    /// Dropping the future cancels the request.
    pub fn stateless_request(
        self: &Arc<Self>,
        from: Stateless,
        request: Request,
        outlet: Option<Outlet>,
    ) -> Result<impl Future<Output = Answered> + use<>, RpcError> {
        let Stateless { caller, route, client, param_headers } = from;
        let has_headers = param_headers.is_some();
        let profile = Profile::of_stateless(&request)?;
        let origin =
            Origin::new(client, caller.grant.clone(), profile, param_headers.unwrap_or_default());
        let client = Client { caller, route, session: None, origin };
        let context = Context { has_headers, ..self.context(client, &request, outlet) };
        Ok(async move {
            let (id, method) = (request.id().clone(), request.method().to_owned());
            let answering = std::pin::pin!(stateless(&context, request));
            let answered = context.unless_cut_off(answering).await;
            let mut response = answered.unwrap_or_else(Response::from);
            if depends_on_caller(&context, &method) {
                response = keep_private(response);
            }
            let response = bridge::response_for_stateless(&method, response, || {
                let peer =
                    context.only_server().and_then(|only| context.client.link(only).connected());
                peer.and_then(|peer| peer.info.clone()).unwrap_or_else(meta::own_info)
            });
            Answered {
                error_code: response.error().map(|error| error.code),
                message: response.encode(&id),
            }
        })
    }

    pub fn notify(
        &self,
        session: Option<&Arc<Session>>,
        notification: Notification,
    ) -> Result<(), RpcError> {
        let (generation, method) = (self.current(), notification.method());
        let is_standard = match (method, session) {
            // Each link has sent its own.
            ("notifications/initialized", _) => return Ok(()),
            ("notifications/cancelled", session) => {
                session.inspect(|session| session.cancel(&notification.params));
                return Ok(());
            }
            (
                "notifications/progress"
                | "notifications/roots/list_changed"
                | "notifications/tasks/status",
                _,
            ) => true,
            _ => false,
        };
        let mut is_known = method.starts_with("notifications/");
        for link in session.map(|session| session.links()).unwrap_or_default() {
            let is_allowed = generation
                .server(&link.server.name)
                .is_some_and(|it| it.door.allows_method(method));
            is_known |= is_allowed;
            if is_allowed || is_standard && !link.source().is_shared {
                link.notify(&notification);
            }
        }
        if is_known {
            Ok(())
        } else {
            Err(RpcError::invalid_request(format!("{method:.100} needs an id")))
        }
    }
}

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
        _ => in_either_era(context, request).await,
    }
}

async fn stateless(context: &Context, request: Request) -> Result<Response, RpcError> {
    match request.method() {
        "server/discover" => Box::pin(welcome::discover(context)).await,
        "subscriptions/listen" => Box::pin(listen::listen(context, request)).await,
        "tasks/get" | "tasks/update" | "tasks/cancel" => {
            Box::pin(tasks::relay(context, request)).await
        }
        _ => in_either_era(context, request).await,
    }
}

/// What one caller may read must not be served from a cache to another, who may have no grant.
fn depends_on_caller(context: &Context, method: &str) -> bool {
    let is_guarded = || context.servers().iter().any(|it| it.door.chain.guards(Kind::Resource));
    let is_named = || !context.client.caller.is_local();
    match method {
        "resources/read" => is_named() || is_guarded(),
        "server/discover" => is_named(),
        _ => Listing::from_method(method).is_some() && is_named(),
    }
}

fn keep_private(response: Response) -> Response {
    match response.open().ok().filter(|result| result.has("cacheScope")) {
        Some(result) => response.with_result(result.with("cacheScope", "private")),
        None => response,
    }
}

async fn in_either_era(context: &Context, request: Request) -> Result<Response, RpcError> {
    match (request.method(), Listing::from_method(request.method())) {
        (_, Some(listing)) => Box::pin(lists::list(context, listing, request)).await,
        ("tools/call" | "prompts/get" | "resources/read" | "completion/complete", _) => {
            let span = observe::span_of(context, &request);
            observe::within(span, Box::pin(calls::call(context, request))).await
        }
        _ => {
            let span = observe::span_of(context, &request);
            observe::within(span, Box::pin(calls::unknown(context, request))).await
        }
    }
}

async fn set_log_level(
    context: &Context,
    session: &Session,
    request: Request,
) -> Result<Response, RpcError> {
    session.set_log_level(LogLevel::parse(request.params.get("level"))?);
    let request = Cleared::harmless(request.to_keep()?)?;
    // A shared server logs everything, and each client's level is applied on the way back.
    let own = context.servers().iter().filter(|guarded| !guarded.server.is_shared());
    let setting = context.gather(own.collect::<Vec<_>>(), |guarded, link| {
        let request = request.clone();
        async move { link.set_log_level(request).await.map_err(|failure| guarded.error(failure)) }
    });
    match setting.await.pop() {
        Some((_, outcome)) if context.only_server().is_some() => outcome,
        _ => Ok(Response::success(Json::EMPTY_OBJECT)),
    }
}
