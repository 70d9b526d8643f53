//! Decides whether a request is meant for this gateway, and who sent it.

use std::net::IpAddr;

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderValue, StatusCode};

use super::reply::Rejection;
use crate::relay::{Caller, Generation};

pub(super) struct Guard {
    on_loopback: bool,
    /// Who a request without a token is, if anyone.
    anonymous: Option<Caller>,
}

impl Guard {
    pub fn new(bound: IpAddr, allow_anonymous: bool) -> Self {
        let on_loopback = bound.to_canonical().is_loopback();
        Self { on_loopback, anonymous: (on_loopback || allow_anonymous).then(Caller::local) }
    }

    /// A web page can point a name of its own at this address, but it cannot choose `Host` or `Origin`.
    pub fn check_site(&self, request: &Parts, generation: &Generation) -> Result<(), Rejection> {
        let in_target = request.uri.authority().map(|authority| authority.as_str().as_bytes());
        let mut hosts = request
            .headers
            .get_all(HOST)
            .iter()
            .map(HeaderValue::as_bytes)
            .chain(in_target)
            .peekable();
        if hosts.peek().is_none() {
            return Err(Rejection::new(StatusCode::BAD_REQUEST, "The Host header is missing"));
        }
        if let Some(host) = hosts.find(|host| !self.accepts_host(host, &generation.allow_hosts)) {
            return Err(forbidden("host", host));
        }
        let mut origins = request.headers.get_all(ORIGIN).iter();
        match origins.find(|origin| {
            !is_loopback_origin(origin) && !is_listed(origin, &generation.allow_origins)
        }) {
            Some(origin) => Err(forbidden("origin", origin.as_bytes())),
            None => Ok(()),
        }
    }

    fn accepts_host(&self, host: &[u8], allowed: &[String]) -> bool {
        let Some(authority) = authority(host) else { return false };
        let name = authority.host();
        is_loopback(name)
            || !self.on_loopback && address(name).is_some()
            || allowed.iter().any(|it| {
                it.eq_ignore_ascii_case(name) || it.eq_ignore_ascii_case(authority.as_str())
            })
    }

    pub fn identify(&self, request: &Parts) -> Result<Caller, Rejection> {
        if request.headers.contains_key(AUTHORIZATION) {
            return Err(Rejection::new(StatusCode::UNAUTHORIZED, "The bearer token is not valid"));
        }
        self.anonymous.clone().ok_or_else(|| {
            let message =
                "A bearer token is needed, unless the gateway is started with --allow-anonymous";
            Rejection::new(StatusCode::UNAUTHORIZED, message)
        })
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

fn authority(text: &[u8]) -> Option<Authority> {
    Authority::try_from(text).ok().filter(|_| !text.contains(&b'@'))
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || address(host).is_some_and(|address| address.is_loopback())
}

fn is_loopback_origin(origin: &HeaderValue) -> bool {
    let rest = origin
        .as_bytes()
        .strip_prefix(b"http://")
        .or_else(|| origin.as_bytes().strip_prefix(b"https://"));
    rest.and_then(authority).is_some_and(|authority| is_loopback(authority.host()))
}
