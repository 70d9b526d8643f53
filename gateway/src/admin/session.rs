//! Tells who is asking, by a token or by the cookie that a token was exchanged for.

use http::header::{AUTHORIZATION, COOKIE, SET_COOKIE};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use hyper::body::Incoming;

use super::asked::{parse_body, read_body};
use super::{Console, Problem, Response, json};
use crate::front::http::host::{authority, hosts};
use crate::protocol::{Json, Object};
use crate::store::admins::{Admin, Credential, SIGN_IN_LASTS};
use crate::token;

/// Lets a secret scanner, and the gateway, tell an admin's token from others.
pub const TOKEN_PREFIX: &str = "wka_";
const COOKIE_PREFIX: &str = "wkc_";

/// A page from another origin cannot send it without a preflight, which is never granted.
const CONSOLE_HEADER: &str = "x-wicket-console";

/// Anyone may send this body, so it has room for a token and little more.
const MAX_SIGN_IN_BYTES: usize = 1024;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct SignIn {
    token: String,
}

pub async fn identify(console: &Console, request: &Parts) -> Result<Admin, Problem> {
    if let Some(header) = request.headers.get(AUTHORIZATION) {
        let words = header.to_str().ok().and_then(|text| text.split_once(' '));
        let token = words.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        return holder_of(console, token.map_or("", |(_, token)| token.trim())).await;
    }
    let cookie = cookie_digest(request)
        .ok_or_else(|| unknown("sign in, or send an admin's bearer token"))?;
    let admin = console.gateway.store().admin_with(Credential::Cookie(cookie)).await?;
    let admin = admin.ok_or_else(|| unknown("the sign-in has ended; sign in again"))?;
    check_sender(request)?;
    Ok(admin)
}

pub async fn sign_in(
    console: &Console,
    request: &Parts,
    body: Incoming,
) -> Result<Response, Problem> {
    check_sender(request)?;
    let SignIn { token } = parse_body(&read_body(body, MAX_SIGN_IN_BYTES).await?)?;
    let admin = holder_of(console, token.trim()).await?;
    let (cookie, digest) = token::bearer(COOKIE_PREFIX);
    console.gateway.store().sign_in(admin.name.clone(), digest).await?;
    with_cookie(console, request, &admin, &cookie, SIGN_IN_LASTS.as_secs())
}

pub async fn sign_out(console: &Console, request: &Parts) -> Result<Response, Problem> {
    let admin = identify(console, request).await?;
    if let Some(cookie) = cookie_digest(request) {
        console.gateway.store().sign_out(cookie).await?;
    }
    with_cookie(console, request, &admin, "", 0)
}

pub fn describe(admin: &Admin) -> Json {
    Object::default().with("name", &*admin.name).with("role", admin.role.as_str()).to_json()
}

async fn holder_of(console: &Console, token: &str) -> Result<Admin, Problem> {
    let digest = token::digest_of(TOKEN_PREFIX, token).ok_or_else(|| {
        unknown("that is not an admin's token; make one with `wicket admin create`")
    })?;
    let admin = console.gateway.store().admin_with(Credential::Token(digest)).await?;
    admin.ok_or_else(|| unknown("the token is unknown or revoked"))
}

fn check_sender(request: &Parts) -> Result<(), Problem> {
    if request.method.is_safe() || request.headers.contains_key(CONSOLE_HEADER) {
        return Ok(());
    }
    Err(Problem::forbidden("a change from a browser needs the X-Wicket-Console header"))
}

/// Browsers share cookies among ports, so two consoles on one host need two names.
fn cookie_name(request: &Parts) -> String {
    match hosts(request).find_map(authority).and_then(|it| it.port_u16()) {
        Some(port) => format!("wicket_session_{port}"),
        None => "wicket_session".into(),
    }
}

fn cookie_digest(request: &Parts) -> Option<[u8; 32]> {
    let name = cookie_name(request);
    let headers = request.headers.get_all(COOKIE).iter();
    headers
        .flat_map(|header| header.as_bytes().split(|byte| *byte == b';'))
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .filter(|(key, _)| *key == name)
        .find_map(|(_, value)| token::digest_of(COOKIE_PREFIX, value))
}

fn with_cookie(
    console: &Console,
    request: &Parts,
    admin: &Admin,
    value: &str,
    seconds: u64,
) -> Result<Response, Problem> {
    let (name, secure) =
        (cookie_name(request), if console.site.is_https() { "; Secure" } else { "" });
    let cookie =
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    let mut response = json(describe(admin));
    response
        .headers_mut()
        .insert(SET_COOKIE, HeaderValue::try_from(cookie).map_err(Problem::unavailable)?);
    Ok(response)
}

fn unknown(message: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, message)
}
