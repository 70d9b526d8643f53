//! The HTTP headers that MCP defines, and how stateless requests mirror their body in them.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::{Json, Request, Revision, RpcError, Tool, code, meta};

pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(super) const PARAM_PREFIX: &str = "mcp-param-";

const WRAPPER: (&str, &str) = ("=?base64?", "?=");

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix(WRAPPER.0)?.strip_suffix(WRAPPER.1)
}

fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text;
    let value = if is_plain && wrapped(text).is_none() {
        HeaderValue::from_str(text)
    } else {
        HeaderValue::try_from([WRAPPER.0, &BASE64_STANDARD.encode(text), WRAPPER.1].concat())
    };
    value.expect("it is printable ASCII")
}

fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?.trim();
    wrapped(text).map_or(Some(text.into()), |inner| {
        String::from_utf8(BASE64_STANDARD.decode(inner).ok()?).ok()
    })
}

fn mismatch(name: &HeaderName) -> RpcError {
    RpcError::new(
        code::HEADER_MISMATCH,
        format!("Header mismatch: {name} is missing, repeated or differs from the body"),
    )
}

/// The header's one value. A repeated header could be read in two ways.
fn single<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<&'a HeaderValue>, RpcError> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (value, None) => Ok(value),
        _ => Err(mismatch(name)),
    }
}

fn subject(request: &Request) -> Option<bytestring::ByteString> {
    request.params.text(match request.method() {
        "tools/call" | "prompts/get" => "name",
        "resources/read" => "uri",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
        _ => return None,
    })
}

/// Checks the headers that every stateless request has against its body.
pub fn check_standard(headers: &HeaderMap, request: &Request) -> Result<(), RpcError> {
    let plain = |name: HeaderName, expected: &str| match single(headers, &name)? {
        Some(value) if value.as_bytes().trim_ascii() == expected.as_bytes() => Ok(()),
        _ => Err(mismatch(&name)),
    };
    if let Some(version) = meta::claimed_version(request).and_then(|version| version.text()) {
        plain(PROTOCOL_VERSION, &version)?;
    }
    plain(METHOD, request.method())?;
    match subject(request) {
        Some(name) if single(headers, &NAME)?.and_then(decode).as_deref() != Some(&*name) => {
            Err(mismatch(&NAME))
        }
        _ => Ok(()),
    }
}

/// What the argument at `path` looks like in a header, if it can be in one.
fn mirrored(arguments: &Json, path: &[String]) -> Option<String> {
    let value = path
        .iter()
        .try_fold(arguments.clone(), |parent, key| parent.object().ok()?.get(key).cloned())?;
    match value.text() {
        Some(text) => Some(text.to_string()),
        None if value.is_number() => Some(value.read::<f64>()?.to_string()),
        None => Some(value.read::<bool>()?.to_string()),
    }
}

/// Checks the `Mcp-Param-*` headers that `tool` asks for against the arguments that the client gave.
pub fn check_params(headers: &HeaderMap, tool: &Tool, arguments: &Json) -> Result<(), RpcError> {
    for mirror in tool.mirrors.iter().flatten() {
        let given = single(headers, &mirror.header)?
            .map(|value| decode(value).ok_or_else(|| mismatch(&mirror.header)));
        let agrees = match (given.transpose()?, mirrored(arguments, &mirror.path)) {
            (Some(given), Some(expected)) if mirror.is_integer => {
                given == expected
                    || given.parse::<f64>().is_ok_and(|number| number.to_string() == expected)
            }
            (given, expected) => given == expected,
        };
        if !agrees {
            return Err(mismatch(&mirror.header));
        }
    }
    Ok(())
}

/// The client's `Mcp-Param-*` headers, which travel on unless the tool's own definition covers them.
pub fn params_in(headers: &HeaderMap) -> HeaderMap {
    let params = headers.iter().filter(|(name, _)| name.as_str().starts_with(PARAM_PREFIX));
    params.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Adds the headers for a request as it is sent, after any renaming or rewriting.
pub fn mirror(headers: &mut HeaderMap, request: &Request, revision: Revision, tool: Option<&Tool>) {
    headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
    headers.insert(METHOD, encode(request.method()));
    if let Some(name) = subject(request) {
        headers.insert(NAME, encode(&name));
    }
    let arguments = request.params.get("arguments").cloned().unwrap_or(Json::EMPTY_OBJECT);
    for mirror in tool.into_iter().flat_map(|tool| tool.mirrors.iter().flatten()) {
        match mirrored(&arguments, &mirror.path) {
            Some(value) => headers.insert(mirror.header.clone(), encode(&value)),
            None => headers.remove(&mirror.header),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_a_header_cannot_hold_are_wrapped() {
        for (text, header) in [
            ("eu west", "eu west"),
            ("é", "=?base64?w6k=?="),
            (" a", "=?base64?IGE=?="),
            ("a\r\nb", "=?base64?YQ0KYg==?="),
            ("=?base64??=", "=?base64?PT9iYXNlNjQ/Pz0=?="),
        ] {
            assert_eq!(encode(text), header);
            assert_eq!(decode(&encode(text)).unwrap(), text);
        }
        assert_eq!(decode(&HeaderValue::from_static("=?base64?!?=")), None);
    }
}
