//! The syntax of single values, shared by flags and the gateway file.
//!
//! An error says what is wanted and never repeats the input, which may be a secret.

use std::time::Duration;

use http::uri::Authority;
use http::{HeaderName, HeaderValue, Uri};

/// Longer than any wait that makes sense. It also catches `10M`, which means ten months.
const MAX_DURATION: Duration = Duration::from_secs(30 * 24 * 3600);
/// All that a 32-bit plugin can address.
const MAX_SIZE: u64 = 4 << 30;
/// Leaves room for the tool in `server__tool`, which many clients cap at 64 characters.
const MAX_SERVER_NAME: usize = 32;
/// A plugin's name goes into every counter key and audit row.
const MAX_PLUGIN_NAME: usize = 128;

/// Headers that frame a request or carry the protocol's state, besides `mcp-param-*`.
const RESERVED_HEADERS: &[&str] = &[
    "accept",
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "host",
    "keep-alive",
    "last-event-id",
    "mcp-method",
    "mcp-name",
    "mcp-protocol-version",
    "mcp-session-id",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Parses `Name: value`. The value is marked sensitive.
pub fn parse_header(text: &str) -> Result<(HeaderName, HeaderValue), String> {
    let (name, value) = text.split_once(':').ok_or("write a header as `Name: value`")?;
    Ok((parse_header_name(name.trim())?, parse_header_value(value)?))
}

pub(super) fn parse_header_name(text: &str) -> Result<HeaderName, String> {
    let name = HeaderName::try_from(text)
        .map_err(|_| "a header's name is made of letters, digits and `-`")?;
    if RESERVED_HEADERS.contains(&name.as_str()) || name.as_str().starts_with("mcp-param-") {
        return Err(format!("the gateway sets `{name}` itself; remove it"));
    }
    Ok(name)
}

pub(super) fn parse_header_value(text: &str) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::from_str(text.trim_ascii())
        .map_err(|_| "a header's value cannot hold a line break or another control character")?;
    value.set_sensitive(true);
    Ok(value)
}

/// Parses the `http` or `https` URL of a server.
pub fn parse_url(text: &str) -> Result<Uri, String> {
    const EXAMPLE: &str = "write a full URL, such as https://example.com/mcp";
    let mut url = url::Url::parse(text).map_err(|error| format!("{error}; {EXAMPLE}"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(format!("the scheme must be http or https; {EXAMPLE}"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("put credentials in an Authorization header, not in the URL".to_owned());
    }
    url.set_fragment(None);
    url.as_str().parse().map_err(|error| format!("{error}; {EXAMPLE}"))
}

/// Parses a number of bytes: `65536`, `500kB`, `32MiB`.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let size = text
        .trim()
        .parse::<bytesize::ByteSize>()
        .map_err(|_| "write a size such as 512KiB or 32MiB")?;
    let bytes =
        usize::try_from(size.as_u64()).ok().filter(|_| (1..=MAX_SIZE).contains(&size.as_u64()));
    bytes.ok_or_else(|| format!("a size must be above zero and at most {}GiB", MAX_SIZE >> 30))
}

/// Parses a duration with its unit: `100ms`, `30s`, `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text)
        .map_err(|_| "write a duration with its unit, such as 100ms, 30s or 10m")?;
    if duration.is_zero() || duration > MAX_DURATION {
        return Err(
            "a duration must be above zero and at most 30 days (`m` is minutes, `M` months)"
                .to_owned(),
        );
    }
    Ok(duration)
}

/// Parses a whole number above zero.
pub fn parse_count(text: &str) -> Result<usize, String> {
    let count = text
        .parse::<u32>()
        .ok()
        .filter(|count| *count > 0)
        .and_then(|count| usize::try_from(count).ok());
    count.ok_or_else(|| format!("write a whole number from 1 to {}", u32::MAX))
}

pub(super) fn parse_bool(text: &str) -> Result<bool, String> {
    text.to_ascii_lowercase().parse().map_err(|_| "write true or false".to_owned())
}

/// Parses an argument or an environment value for a server's process.
pub(super) fn parse_process_text(text: &str) -> Result<String, String> {
    if text.contains('\0') {
        return Err("a process cannot be given a NUL character".to_owned());
    }
    Ok(text.to_owned())
}

/// Parses `name` or `name:port`, into lower case.
pub(super) fn parse_host(text: &str) -> Result<String, String> {
    let plain = |authority: &Authority| {
        let bare = authority.host() == text;
        !authority.host().is_empty()
            && !text.contains(['@', '*', ','])
            && (bare || authority.port_u16().is_some())
    };
    if !text.parse().is_ok_and(|authority| plain(&authority)) {
        return Err(
            "write one host as `name` or `name:port`, with no scheme, path or wildcard".to_owned()
        );
    }
    Ok(text.to_ascii_lowercase())
}

/// Parses `scheme://name[:port]` into the form that a browser sends.
pub(super) fn parse_origin(text: &str) -> Result<String, String> {
    let problem = || {
        "write one origin as `scheme://name` or `scheme://name:port`, with no path or wildcard"
            .to_owned()
    };
    let text = text.to_ascii_lowercase();
    let (scheme, host) =
        text.split_once("://").filter(|(scheme, _)| !scheme.is_empty()).ok_or_else(problem)?;
    scheme.parse::<http::uri::Scheme>().map_err(|_| problem())?;
    let host = parse_host(host.strip_suffix('/').unwrap_or(host)).map_err(|_| problem())?;
    let without_default_port = match scheme {
        "http" => host.strip_suffix(":80"),
        "https" => host.strip_suffix(":443"),
        _ => None,
    };
    Ok(format!("{scheme}://{}", without_default_port.unwrap_or(&host)))
}

/// The rules on `_` let `server__tool` be split one way only.
pub fn parse_server_name(text: &str) -> Result<String, String> {
    let plain =
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    if !plain
        || !(1..=MAX_SERVER_NAME).contains(&text.len())
        || text.contains("__")
        || text.ends_with('_')
    {
        return Err(format!(
            "use 1 to {MAX_SERVER_NAME} of A-Z a-z 0-9 _ -, with no `__` and no `_` at the end"
        ));
    }
    Ok(text.to_owned())
}

pub(super) fn parse_plugin_name(text: &str) -> Result<String, String> {
    if !(1..=MAX_PLUGIN_NAME).contains(&text.len()) || text.contains(char::is_control) {
        return Err(format!(
            "a plugin's name is 1 to {MAX_PLUGIN_NAME} bytes long and has no control characters"
        ));
    }
    if text.starts_with("shadow:") {
        return Err(
            "names that start with `shadow:` belong to the state of plugins in shadow".to_owned()
        );
    }
    if text.starts_with("grant:") {
        return Err("names that start with `grant:` belong to the policies of grants".to_owned());
    }
    Ok(text.to_owned())
}
