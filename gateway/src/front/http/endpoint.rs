//! The routes, and what every request must pass before its body is read.

use std::sync::Arc;

use http::header::{self, ORIGIN};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use hyper::body::Incoming as Body;

use super::guard::{self, Guard};
use super::legacy_sse::Streams;
use super::reply::{self, Rejection, Reply};
use super::streamable::Visit;
use crate::relay::{Gateway, Generation, Route};

pub(super) struct Endpoint {
    pub gateway: Arc<Gateway>,
    pub guard: Guard,
    pub legacy_streams: Arc<Streams>,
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
        let (prefix, leaf) =
            path.trim_end_matches('/').rsplit_once('/').ok_or_else(nothing_here)?;
        let route = route_at(prefix)
            .filter(|_| matches!(leaf, "mcp" | "sse" | "message"))
            .ok_or_else(nothing_here)?;
        if request.method == Method::OPTIONS {
            return Ok(reply::plain(StatusCode::NO_CONTENT, ""));
        }
        let caller = self.guard.identify(request)?;
        if !generation.serves(&route) {
            return Err(nothing_here());
        }
        let visit = |caller, route| Visit {
            gateway: &self.gateway,
            headers: &request.headers,
            caller,
            route,
        };
        match (leaf, &request.method) {
            ("mcp", &Method::POST) => visit(caller, route).post(body, generation.limits).await,
            ("mcp", &Method::GET) => visit(caller, route).get(),
            ("mcp", &Method::DELETE) => visit(caller, route).delete(),
            ("sse", &Method::GET) => self.legacy_streams.open(&self.gateway, caller, route, prefix),
            ("message", &Method::POST) => {
                let query = request.uri.query().unwrap_or_default();
                Box::pin(self.legacy_streams.post(query, &caller, body, generation.limits.message))
                    .await
            }
            _ => Err(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, "This method has no use here")),
        }
    }
}

fn route_at(prefix: &str) -> Option<Route> {
    match prefix {
        "" => Some(Route::All),
        _ => prefix.strip_prefix("/servers/").map(|name| Route::One(name.into())),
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
