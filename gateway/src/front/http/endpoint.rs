//! The routes, and what every request must pass before its body is read.

use std::sync::Arc;

use http::header::{self, ORIGIN};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use hyper::body::Incoming as Body;

use super::guard::{self, Guard};
use super::reply::{self, Rejection, Reply};
use super::streamable::Visit;
use crate::relay::{Gateway, Generation, Route};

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
        let nothing_here = || {
            Rejection::new(
                StatusCode::NOT_FOUND,
                "There is nothing here; use /mcp or /servers/NAME/mcp",
            )
        };
        let route = route_at(path).ok_or_else(nothing_here)?;
        if request.method == Method::OPTIONS {
            return Ok(reply::plain(StatusCode::NO_CONTENT, ""));
        }
        let caller = self.guard.identify(request)?;
        if !generation.serves(&route) {
            return Err(nothing_here());
        }
        let visit = Visit { gateway: &self.gateway, headers: &request.headers, caller, route };
        match request.method {
            Method::POST => visit.post(body, generation.limits).await,
            Method::GET => visit.get(),
            Method::DELETE => visit.delete(),
            _ => Err(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, "Use POST, GET or DELETE")),
        }
    }
}

fn route_at(path: &str) -> Option<Route> {
    match path.trim_end_matches('/').strip_suffix("/mcp")? {
        "" => Some(Route::All),
        start => start.strip_prefix("/servers/").map(|name| Route::One(name.into())),
    }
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
