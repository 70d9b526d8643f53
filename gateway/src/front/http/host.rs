//! The host that a request names.

use std::net::IpAddr;

use http::HeaderValue;
use http::header::HOST;
use http::request::Parts;
use http::uri::Authority;

pub fn hosts(request: &Parts) -> impl Iterator<Item = &[u8]> {
    let in_target = request.uri.authority().map(|authority| authority.as_str().as_bytes());
    request.headers.get_all(HOST).iter().map(HeaderValue::as_bytes).chain(in_target)
}

pub fn authority(text: &[u8]) -> Option<Authority> {
    Authority::try_from(text).ok().filter(|_| !text.contains(&b'@'))
}

pub fn address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || address(host).is_some_and(|address| address.is_loopback())
}
