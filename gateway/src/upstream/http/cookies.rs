//! The cookies of one session with a server, by which a load balancer keeps it on one replica.

use http::HeaderValue;
use http::header::COOKIE;
use parking_lot::Mutex;

use super::Headers;

/// The oldest go first.
const MAX_COOKIES: usize = 16;
const MAX_COOKIE_BYTES: usize = 4096;

/// Each is `NAME=VALUE`. All go to one endpoint, so their paths and domains are not kept.
#[derive(Default)]
pub struct Cookies(Mutex<Vec<String>>);

impl Cookies {
    /// Takes the values of `Set-Cookie` headers.
    pub fn keep(&self, given: &[String]) {
        for header in given {
            let mut parts = header.split(';').map(str::trim);
            let pair = parts.next().filter(|it| it.len() <= MAX_COOKIE_BYTES);
            let Some((name, value)) = pair.and_then(|it| it.split_once('=')) else { continue };
            let mut kept = self.0.lock();
            kept.retain(|it| it.split('=').next() != Some(name));
            if !value.is_empty() && !parts.any(|it| it.eq_ignore_ascii_case("max-age=0")) {
                kept.push(format!("{name}={value}"));
            }
            if kept.len() > MAX_COOKIES {
                kept.remove(0);
            }
        }
    }

    /// After the operator's own.
    pub fn add_to(&self, headers: &mut Headers) {
        let kept = self.0.lock().join("; ");
        if kept.is_empty() {
            return;
        }
        let own = headers.iter().filter(|(name, _)| **name == COOKIE).map(|it| it.1.as_bytes());
        let all = own.chain([kept.as_bytes()]).collect::<Vec<_>>().join(&b"; "[..]);
        if let Ok(mut value) = HeaderValue::from_bytes(&all) {
            value.set_sensitive(true);
            headers.own.insert(COOKIE, value);
        }
    }
}
