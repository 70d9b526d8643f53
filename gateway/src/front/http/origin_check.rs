//! Decides whether a request is meant for this gateway.

use http::header::ORIGIN;
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderValue, StatusCode};

use super::host::{address, authority, hosts, is_loopback};
use super::reply::Rejection;
use crate::runtime::Generation;

pub(super) struct OriginCheck {
    on_loopback: bool,
    scheme: &'static str,
}

impl OriginCheck {
    pub fn new(on_loopback: bool, scheme: &'static str) -> Self {
        Self { on_loopback, scheme }
    }

    /// A web page can point a name of its own at this address, but it cannot choose `Host` or `Requester`.
    pub fn check_site(&self, request: &Parts, generation: &Generation) -> Result<(), Rejection> {
        let mut hosts = hosts(request).peekable();
        if hosts.peek().is_none() {
            return Err(Rejection::new(StatusCode::BAD_REQUEST, "The Host header is missing"));
        }
        if let Some(host) = hosts.find(|host| !self.accepts_host(host, generation)) {
            return Err(forbidden("host", host));
        }
        let mut origins = request.headers.get_all(ORIGIN).iter();
        let public = generation.auth.public_url.as_ref();
        match origins.find(|origin| {
            public.is_none_or(|public| **origin != public.origin)
                && !is_loopback_origin(origin)
                && !is_listed(origin, &generation.allow_origins)
        }) {
            Some(origin) => Err(forbidden("origin", origin.as_bytes())),
            None => Ok(()),
        }
    }

    fn accepts_host(&self, host: &[u8], generation: &Generation) -> bool {
        let Some(authority) = authority(host) else { return false };
        let name = authority.host();
        is_loopback(name)
            || !self.on_loopback && address(name).is_some()
            || generation
                .auth
                .public_url
                .as_ref()
                .is_some_and(|it| it.host.eq_ignore_ascii_case(name))
            || generation.allow_hosts.iter().any(|it| {
                it.eq_ignore_ascii_case(name) || it.eq_ignore_ascii_case(authority.as_str())
            })
    }

    /// Where a request that passed `check_site` was sent, from the parts that the check looked at.
    pub fn origin_of(&self, request: &Parts) -> String {
        let authority = hosts(request).find_map(authority);
        let host = authority.as_ref().map_or("localhost", Authority::host);
        match authority.as_ref().and_then(Authority::port_u16) {
            Some(port) => format!("{}://{host}:{port}", self.scheme),
            None => format!("{}://{host}", self.scheme),
        }
    }
}

pub(super) fn is_listed(origin: &HeaderValue, allowed: &[String]) -> bool {
    allowed.iter().any(|allowed| allowed.as_bytes().eq_ignore_ascii_case(origin.as_bytes()))
}

fn forbidden(what: &str, value: &[u8]) -> Rejection {
    let value = value.escape_ascii().to_string();
    let message = format!(
        "The {what} \"{value:.200}\" is not allowed; the operator can add it with --allow-{what}"
    );
    Rejection::new(StatusCode::FORBIDDEN, message)
}

fn is_loopback_origin(origin: &HeaderValue) -> bool {
    let rest = origin
        .as_bytes()
        .strip_prefix(b"http://")
        .or_else(|| origin.as_bytes().strip_prefix(b"https://"));
    rest.and_then(authority).is_some_and(|authority| is_loopback(authority.host()))
}
