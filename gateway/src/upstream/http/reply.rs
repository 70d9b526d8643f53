//! A server's reply, of whose head only the parts that matter are kept.

use http::{HeaderValue, StatusCode};
use wicket_base::http_client::retry_after;
use wicket_protocol::sse;

use super::body::Source;

pub struct Reply {
    pub summary: Summary,
    pub(super) source: Source,
}

/// Its values are copies, so that one which is kept does not hold on to a connection's buffer.
pub struct Summary {
    pub status: StatusCode,
    pub session: Option<HeaderValue>,
    /// In lower case.
    pub encoding: Vec<u8>,
    pub is_event_stream: bool,
    pub cookies: Vec<String>,
    /// Of a redirect.
    pub location: Option<Vec<u8>>,
    /// What a refused caller can do about it.
    pub advice: Option<String>,
}

impl Summary {
    pub fn new<'a, I: Iterator<Item = &'a [u8]>>(
        status: StatusCode,
        headers: impl Fn(&'static str) -> I,
    ) -> Self {
        let header = |name| headers(name).next();
        let advice = match status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                header("retry-after")
                    .and_then(retry_after)
                    .map(|wait| format!("try again in {} s", wait.as_secs()))
            }
            StatusCode::FORBIDDEN => headers("www-authenticate")
                .find_map(scope_in)
                .map(|scope| format!("it needs the scope {scope:.200}")),
            _ => None,
        };
        Self {
            status,
            advice,
            cookies: headers("set-cookie").map(|it| String::from_utf8_lossy(it).into()).collect(),
            location: status.is_redirection().then(|| header("location")).flatten().map(Vec::from),
            session: header("mcp-session-id").and_then(|id| HeaderValue::from_bytes(id).ok()),
            encoding: header("content-encoding").unwrap_or_default().to_ascii_lowercase(),
            is_event_stream: header("content-type").is_some_and(sse::is_media_type),
        }
    }
}

fn scope_in(challenge: &[u8]) -> Option<&str> {
    let text = str::from_utf8(challenge).ok()?;
    let (_, rest) = text.split_once(" scope=").or_else(|| text.split_once(",scope="))?;
    rest.strip_prefix('"').map_or(rest.split([',', ' ']).next(), |quoted| quoted.split('"').next())
}
