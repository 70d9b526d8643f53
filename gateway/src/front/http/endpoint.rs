//! The routes, and the rules of Streamable HTTP.

use std::sync::Arc;

use http::header::{self, ACCEPT, CONTENT_TYPE, ORIGIN};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use hyper::body::Incoming as Body;
use tokio::sync::mpsc;

use super::body;
use super::guard::{self, Guard};
use super::reply::{self, Rejection, Reply};
use crate::front::batch;
use crate::protocol::headers::{PROTOCOL_VERSION, SESSION_ID};
use crate::protocol::{Frame, Incoming, Message, Refusal, Request, Response, Revision};
use crate::relay::{Caller, Gateway, Generation, Session};

/// Messages that wait for a client to read its request's stream. Past this the server waits.
const STREAM_QUEUE: usize = 4;

pub(super) struct Endpoint {
    pub gateway: Arc<Gateway>,
    pub guard: Guard,
}

impl Endpoint {
    pub async fn handle(&self, request: http::Request<Body>) -> Reply {
        let (request, body) = request.into_parts();
        let generation = self.gateway.current();
        let mut reply =
            self.route(&request, body, &generation).await.unwrap_or_else(Rejection::into_reply);
        if let Some(origin) =
            request.headers.get(ORIGIN).filter(|it| guard::is_listed(it, &generation.allow_origins))
        {
            allow_cross_origin(&mut reply, &request, origin);
        }
        reply
    }

    async fn route(
        &self,
        request: &Parts,
        body: Body,
        generation: &Generation,
    ) -> Result<Reply, Rejection> {
        let path = request.uri.path();
        if matches!(path, "/healthz" | "/readyz") {
            return Ok(reply::plain(StatusCode::OK, "ok\n"));
        }
        self.guard.check_site(request, generation)?;
        if path.trim_end_matches('/') != "/mcp" {
            return Err(Rejection::new(
                StatusCode::NOT_FOUND,
                "There is nothing here; the endpoint is /mcp",
            ));
        }
        if request.method == Method::OPTIONS {
            return Ok(reply::plain(StatusCode::NO_CONTENT, ""));
        }
        let caller = self.guard.identify(request)?;
        match request.method {
            Method::POST => self.post(request, body, caller, generation).await,
            Method::GET => Ok(reply::events(self.session(request, &caller)?.stream())),
            Method::DELETE => {
                self.gateway.end_session(&*self.session(request, &caller)?);
                Ok(reply::plain(StatusCode::OK, ""))
            }
            _ => Err(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, "Use POST, GET or DELETE")),
        }
    }

    async fn post(
        &self,
        request: &Parts,
        body: Body,
        caller: Caller,
        generation: &Generation,
    ) -> Result<Reply, Rejection> {
        let limits = generation.limits;
        let refuse = |status, Refusal { id, error }| {
            // Clients take an HTTP error for the end of their session, and never show its body.
            let in_session = id.is_some() && self.session(request, &caller).is_ok();
            Rejection::of(if in_session { StatusCode::OK } else { status }, id, error)
        };
        let bytes = match body::read(body, limits.message).await {
            Ok(Frame::Whole(bytes)) => bytes,
            Ok(Frame::TooLarge(glimpse)) => {
                return Err(refuse(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    Refusal::too_large(&glimpse, limits.message),
                ));
            }
            Err(refusal) => return Err(refuse(StatusCode::BAD_REQUEST, refusal)),
        };
        if request
            .headers
            .get(CONTENT_TYPE)
            .is_some_and(|given| !mentions(given, "application/json"))
        {
            return Err(Rejection::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "The Content-Type must be application/json",
            ));
        }
        let incoming = Incoming::parse(bytes, limits.depth)
            .map_err(|refusal| refuse(StatusCode::BAD_REQUEST, refusal))?;
        let incoming = match incoming {
            Incoming::One(Message::Request(first)) if first.method() == "initialize" => {
                return Ok(Box::pin(self.initialize(caller, first)).await);
            }
            other => other,
        };
        let session = self.session(request, &caller)?;
        let takes_events =
            request.headers.get_all(ACCEPT).iter().any(|it| mentions(it, "text/event-stream"));
        let (outlet, ahead) = takes_events.then(|| mpsc::channel(STREAM_QUEUE)).unzip();
        match batch::accept(&self.gateway, &session, incoming, outlet).await {
            Ok(Some(answer)) => Ok(reply::answer(answer, ahead).await),
            Ok(None) => Ok(reply::plain(StatusCode::ACCEPTED, "")),
            Err(error) => Err(Rejection::of(StatusCode::BAD_REQUEST, None, error)),
        }
    }

    async fn initialize(&self, caller: Caller, request: Request) -> Reply {
        let id = request.id().clone();
        match self.gateway.initialize(caller, request).await {
            Ok((session, response)) => {
                let mut reply = reply::json(StatusCode::OK, response.encode(&id));
                reply.headers_mut().insert(
                    SESSION_ID,
                    HeaderValue::from_str(&session.id).expect("it is hexadecimal"),
                );
                reply
            }
            Err(error) => reply::json(StatusCode::OK, Response::from(error).encode(&id)),
        }
    }

    fn session(&self, request: &Parts, caller: &Caller) -> Result<Arc<Session>, Rejection> {
        let text = |name| {
            request.headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default())
        };
        if let Some(version) =
            text(PROTOCOL_VERSION).filter(|version| Revision::parse(version).is_none())
        {
            return Err(Rejection::new(
                StatusCode::BAD_REQUEST,
                format!("Unsupported protocol version {version:.40}"),
            ));
        }
        let Some(id) = text(SESSION_ID) else {
            return Err(Rejection::new(
                StatusCode::BAD_REQUEST,
                "Mcp-Session-Id is missing: send initialize first",
            ));
        };
        let session = self.gateway.session(id, caller);
        session.ok_or_else(|| {
            Rejection::new(StatusCode::NOT_FOUND, "The session has ended: send initialize again")
        })
    }
}

fn mentions(header: &HeaderValue, media_type: &str) -> bool {
    let mut parts = header.as_bytes().split(|byte| b",;".contains(byte));
    parts.any(|part| part.trim_ascii().eq_ignore_ascii_case(media_type.as_bytes()))
}

/// Lets a page from an origin that the operator listed use the endpoint.
fn allow_cross_origin(reply: &mut Reply, request: &Parts, origin: &HeaderValue) {
    let headers = reply.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    headers.insert(header::VARY, ORIGIN.into());
    headers.insert(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static("mcp-session-id, www-authenticate"),
    );
    if let Some(wanted) = request.headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, reply::METHODS);
}
