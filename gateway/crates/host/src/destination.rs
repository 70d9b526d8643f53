//! A host that a plugin may send HTTP requests to, or tries to.

use std::fmt;
use std::str::FromStr;

use url::Host;

/// The longest DNS name.
const MAX_NAME_BYTES: usize = 253;

/// `HOST` or `HOST:PORT`, reduced to one spelling. Permissions and requests go through the same
/// parser, and a request is sent to what was parsed, so the two cannot be read differently.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    host: Host,
    /// `None` is the scheme's own port.
    port: Option<u16>,
}

#[derive(Debug, thiserror::Error)]
#[error("write one host as `name` or `name:port`, with no scheme, user, path or wildcard")]
pub struct InvalidDestination;

impl Destination {
    pub(super) fn covers(&self, other: &Self, default_port: u16) -> bool {
        self.host == other.host
            && self.port.unwrap_or(default_port) == other.port.unwrap_or(default_port)
    }

    /// As an item of a YAML list.
    pub(super) fn to_yaml(&self) -> String {
        if let Host::Ipv6(_) = self.host { format!("\"{self}\"") } else { self.to_string() }
    }
}

impl FromStr for Destination {
    type Err = InvalidDestination;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, digits)) => {
                let plain = digits.bytes().all(|byte| byte.is_ascii_digit());
                let port = digits.parse().ok().filter(|port| plain && *port > 0);
                (host, Some(port.ok_or(InvalidDestination)?))
            }
            None => (text, None),
        };
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        match Host::parse(host).map_err(|_| InvalidDestination)? {
            Host::Domain(name) if name.len() > MAX_NAME_BYTES || !name.bytes().all(plain) => {
                Err(InvalidDestination)
            }
            host => Ok(Self { host, port }),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_permission_covers_one_host_and_port() {
        for (listed, asked, default_port, expected) in [
            ("a.test", "A.Test", 443, true),
            ("a.test", "a.test:443", 443, true),
            ("a.test:443", "a.test", 443, true),
            ("[::1]:8080", "[0:0::1]:8080", 80, true),
            ("a.test:443", "a.test", 80, false),
            ("a.test", "a.test:8080", 80, false),
            ("a.test", "b.a.test", 80, false),
            ("a.test", "a.test.b.test", 80, false),
        ] {
            let [listed, asked] = [listed, asked].map(|text| Destination::from_str(text).unwrap());
            assert_eq!(listed.covers(&asked, default_port), expected, "{listed} {asked}");
        }
    }

    #[test]
    fn only_a_host_and_a_port_parse() {
        for text in ["", "*", "*.a", "a:", "a:0", "a:+1", "a:65536", "u@a", "a:1@b", "a/b", "::1"] {
            assert!(Destination::from_str(text).is_err(), "{text}");
        }
    }
}
