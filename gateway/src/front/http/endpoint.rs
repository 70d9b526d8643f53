//! The routes, and what every request must pass before its body is read.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{self, ORIGIN};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use hyper::body::Incoming as Body;
use wicket_base::drain;
use wicket_protocol::Frame;
use wicket_protocol::headers::METHOD;

use super::access::Access;
use super::authenticator::Authenticator;
use super::legacy_sse::Streams;
use super::origin_check::{self, OriginCheck};
use super::reply::{self, Rejection, Reply};
use super::resource::{METADATA_PATH, Resource};
use super::slot::Slot;
use super::streamable::McpRequest;
use super::{body, client_address, connections, health, resume};
use crate::auth::Caller;
use crate::runtime::{Gateway, Generation};
use crate::session::ServerScope;

pub(super) struct Endpoint {
    pub gateway: Arc<Gateway>,
    pub origin_check: OriginCheck,
    pub authenticator: Authenticator,
    pub legacy_streams: Arc<Streams>,
}

/// Who sent a request, as far as that has been found out.
struct Sender {
    address: IpAddr,
    caller: Option<Caller>,
}

impl Endpoint {
    pub async fn handle(&self, request: http::Request<Body>, peer: IpAddr, slot: &Slot) -> Reply {
        let (request, body) = request.into_parts();
        let generation = self.gateway.current();
        let address = client_address::find(peer, &request.headers, &generation.trusted_proxies);
        let mut sender = Sender { address, caller: None };
        let answer = self.dispatch(&request, body, slot, &mut sender, &generation).await;
        let mut reply = answer.unwrap_or_else(|rejection| {
            if let Some(refused) = rejection.to_refused() {
                self.gateway.refusals.note(sender.caller.as_ref(), Some(address), refused);
            }
            if let Some(message) = rejection.unavailability() {
                self.gateway.note_unavailable(message);
            }
            rejection.into_reply()
        });
        if let Some(origin) = request
            .headers
            .get(ORIGIN)
            .filter(|it| origin_check::is_listed(it, &generation.allow_origins))
        {
            allow_cross_origin(&mut reply, &request, origin);
        }
        reply
    }

    async fn dispatch(
        &self,
        request: &Parts,
        body: Body,
        slot: &Slot,
        sender: &mut Sender,
        generation: &Generation,
    ) -> Result<Reply, Rejection> {
        let path = request.uri.path();
        if let Some(reply) = health::answer(path, &self.gateway, &self.authenticator).await {
            return Ok(reply);
        }
        self.origin_check.check_site(request, generation)?;
        if let Some(path) = path.strip_prefix(METADATA_PATH) {
            return self.metadata(request, path, generation);
        }
        let Some(target) = Path::at(path, generation) else {
            let page = Box::pin(connections::answer(&self.gateway, generation, request, body));
            return page.await.ok_or_else(nothing_here);
        };
        if request.method == Method::OPTIONS {
            return Ok(reply::plain(StatusCode::NO_CONTENT, ""));
        }
        let refuse = |why| self.resource(request, &target.resource(), generation).refuse(why);
        let identified = self.authenticator.identify(&request.headers, generation, target.prefix);
        let caller = identified.await.map_err(refuse)?.at(sender.address);
        sender.caller = Some(caller.clone());
        // Ending a session makes room, and a client tries it only once.
        if request.method != Method::DELETE
            && let Err(full) = slot.assign(&caller)
        {
            return Err(Box::pin(body::refuse(body, Bytes::new(), full)).await);
        }
        if !generation.serves(&target.scope) {
            return Err(nothing_here());
        }
        if !self.gateway.current_for(&caller).serves(&target.scope) {
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                "The caller's grant does not cover any server at this endpoint",
            ));
        }
        let access = Access { gateway: self.gateway.clone(), caller: caller.clone() };
        let body = tokio::select! {
            biased;
            body = body::read(body, caller.account(), &generation.limits) => body?,
            why = access.ended() => return Err(refuse(why)),
        };
        access.check().map_err(refuse)?;
        let is_endless = match request.method {
            Method::GET => target.leaf == "mcp" && !resume::is_for_request(&request.headers),
            _ => request.headers.get(METHOD).is_some_and(|it| it == "subscriptions/listen"),
        };
        let serving = self.serve(request, body, caller, &target, generation);
        if !is_endless {
            // No 401 from here on: a client would repeat its call, and the tool may have acted.
            return access.deliver(serving.await?).await;
        }
        let reply = tokio::select! {
            biased;
            why = access.ended() => return Err(refuse(why)),
            reply = serving => reply?,
        };
        // A `subscriptions/listen` has a last message, with which it ends by itself.
        let stop = if request.method == Method::GET { &drain::CLOSED } else { &drain::CUT_OFF };
        Ok(reply::until(access.clone().pause_in_doubt(reply), async move {
            stop.run_until_cancelled(access.stream_ended()).await;
        }))
    }

    fn resource<'a>(
        &self,
        request: &Parts,
        path: &str,
        generation: &'a Generation,
    ) -> Resource<'a> {
        Resource::new(&generation.auth, path, || self.origin_check.origin_of(request))
    }

    /// Answers for any server's name, since it answers anyone.
    fn metadata(
        &self,
        request: &Parts,
        path: &str,
        generation: &Generation,
    ) -> Result<Reply, Rejection> {
        let path = match path.trim_end_matches('/') {
            root if root.is_empty() || root == public_path(generation) => String::new(),
            path => Path::at(path, generation).ok_or_else(nothing_here)?.resource(),
        };
        let document = self.resource(request, &path, generation).metadata();
        let document = document.ok_or_else(nothing_here)?;
        match request.method {
            Method::GET | Method::HEAD => Ok(document),
            Method::OPTIONS => Ok(reply::plain(StatusCode::NO_CONTENT, "")),
            _ => Err(nothing_here()),
        }
    }

    async fn serve(
        &self,
        request: &Parts,
        body: Frame,
        caller: Caller,
        target: &Path<'_>,
        generation: &Generation,
    ) -> Result<Reply, Rejection> {
        let scope = target.scope.clone();
        let request_from = |caller, scope| McpRequest {
            gateway: &self.gateway,
            headers: &request.headers,
            caller,
            scope,
        };
        match (target.leaf, &request.method) {
            ("mcp", &Method::POST) => {
                request_from(caller, scope).post(body, generation.limits).await
            }
            ("mcp", &Method::GET) => request_from(caller, scope).get().await,
            ("mcp", &Method::DELETE) => request_from(caller, scope).delete().await,
            ("sse", &Method::GET) => {
                let prefix = format!("{}{}", public_path(generation), target.prefix);
                self.legacy_streams.open(&self.gateway, caller, scope, &prefix)
            }
            ("message", &Method::POST) => {
                let query = request.uri.query().unwrap_or_default();
                Box::pin(self.legacy_streams.post(query, caller, &scope, body)).await
            }
            _ => Err(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, "This method has no use here")),
        }
    }
}

/// A path of the form `PREFIX/LEAF`. Both parts are plain enough to repeat in a header.
struct Path<'a> {
    prefix: &'a str,
    leaf: &'a str,
    scope: ServerScope,
}

impl<'a> Path<'a> {
    /// A proxy may pass the public URL's path on, or take it off.
    fn at(path: &'a str, generation: &Generation) -> Option<Self> {
        Self::parse(path).or_else(|| Self::parse(path.strip_prefix(public_path(generation))?))
    }

    fn parse(path: &'a str) -> Option<Self> {
        let (prefix, leaf) = path.trim_end_matches('/').rsplit_once('/')?;
        let is_plain = |name: &&str| {
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        };
        let scope = match prefix {
            "" => ServerScope::All,
            _ => ServerScope::One(prefix.strip_prefix("/servers/").filter(is_plain)?.into()),
        };
        matches!(leaf, "mcp" | "sse" | "message").then_some(Self { prefix, leaf, scope })
    }

    /// The path that a client is configured with.
    fn resource(&self) -> String {
        format!("{}/{}", self.prefix, if self.leaf == "mcp" { "mcp" } else { "sse" })
    }
}

fn public_path(generation: &Generation) -> &str {
    generation.auth.public_url.as_ref().map_or("", |public| &public.path)
}

fn nothing_here() -> Rejection {
    Rejection::new(StatusCode::NOT_FOUND, reply::NOTHING_HERE)
}

/// Lets a page from an origin that the operator listed use the endpoint.
fn allow_cross_origin(reply: &mut Reply, request: &Parts, origin: &HeaderValue) {
    let headers = reply.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    headers.insert(header::VARY, ORIGIN.into());
    headers.insert(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static("mcp-session-id, www-authenticate, retry-after"),
    );
    if let Some(wanted) = request.headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, reply::METHODS);
}
