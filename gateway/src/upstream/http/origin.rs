//! Addresses that a server gives. The operator's headers go with every request, so only its own origin counts.

use http::Uri;
use url::Url;

/// None on another origin.
pub fn resolve(base: &Uri, given: &[u8]) -> Option<Uri> {
    let (base, address) = join(base, given)?;
    address.as_str().parse().ok().filter(|_| address.origin() == base.origin())
}

/// Without the parts that may be secret: the query, and what the path repeats of the configured one.
pub fn describe(base: &Uri, given: &[u8]) -> String {
    let Some((base, target)) = join(base, given) else { return "an address that is no URL".into() };
    let is_secret = |part: &str| part.len() > 3 && base.path().split('/').any(|it| it == part);
    let parts = target.path().split('/').map(|part| if is_secret(part) { "…" } else { part });
    target.origin().ascii_serialization() + &parts.collect::<Vec<_>>().join("/")
}

fn join(base: &Uri, given: &[u8]) -> Option<(Url, Url)> {
    let base = Url::parse(&base.to_string()).ok()?;
    let address = base.join(str::from_utf8(given).ok()?.trim()).ok()?;
    Some((base, address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_named_without_secrets() {
        let base = Uri::from_static("https://example.com/s/hush/mcp");
        let given = b"http://ann:pw@example.com/s/hush/mcp/other?key=1";
        assert_eq!(describe(&base, given), "http://example.com/s/…/mcp/other");
    }

    #[test]
    fn posts_stay_on_the_origin_of_the_stream() {
        let stream = Uri::from_static("https://example.com/mcp/sse");
        assert_eq!(resolve(&stream, b"post?id=1").unwrap(), "https://example.com/mcp/post?id=1");
        for elsewhere in
            ["//example.org/post", "http://example.com/post", "https://example.com:8443/post"]
        {
            assert_eq!(resolve(&stream, elsewhere.as_bytes()), None);
        }
    }
}
