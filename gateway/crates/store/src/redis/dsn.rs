//! The URL that says where Redis is. No message quotes it, since it may hold a password.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use redis::RedisConnectionInfo;
use wicket_base::digest::sha256;

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

/// Shown as its hosts alone.
#[derive(Clone)]
pub struct Dsn {
    /// The server, or else the sentinels.
    pub(super) hosts: Vec<Address>,
    /// The name under which the sentinels know the server.
    pub(super) master: Option<String>,
    pub(super) login: RedisConnectionInfo,
    pub(super) sentinel_login: RedisConnectionInfo,
    uses_tls: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Dsn {
    pub fn uses_tls(&self) -> bool {
        self.uses_tls
    }

    /// Names the database, however one logs in to it.
    pub fn digest(&self) -> String {
        let mut hosts: Vec<_> = self.hosts.iter().map(Address::to_string).collect();
        hosts.sort();
        let master = self.master.as_deref().unwrap_or_default();
        let place = format!("{}/{master}/{}", hosts.join(","), self.login.db());
        hex::encode(&sha256(place)[..8])
    }
}

impl FromStr for Dsn {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let (scheme, has_sentinels) =
            scheme.strip_suffix("+sentinel").map_or((scheme, false), |scheme| (scheme, true));
        let uses_tls = match scheme {
            "redis" | "valkey" => false,
            "rediss" | "valkeys" => true,
            _ => {
                return Err(
                    "it must start with redis://, rediss://, valkey://, valkeys:// or redis+sentinel://",
                );
            }
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        // Otherwise the start of such a password would be taken for a host, and shown.
        if path.contains('@') || query.contains('@') {
            return Err("write / ? and @ in a password as %2F %3F and %40");
        }
        let (credentials, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));

        let port = if has_sentinels { SENTINEL_PORT } else { REDIS_PORT };
        let hosts: Option<Vec<_>> = hosts.split(',').map(|it| Address::parse(it, port)).collect();
        let hosts = hosts.ok_or("write each server as HOST or HOST:PORT")?;
        if hosts.len() > 1 && !has_sentinels {
            return Err("several hosts need redis+sentinel://; Redis Cluster is not supported");
        }
        let (master, database) = match path.split_once('/').unwrap_or((path, "")) {
            _ if !has_sentinels => (None, path),
            ("", _) => return Err("name the master, as in redis+sentinel://HOST:PORT/MASTER"),
            (master, database) => (Some(decode(master)?), database),
        };
        let database: u32 = match database {
            "" => 0,
            number => number.parse().map_err(|_| "the database must be a number")?,
        };

        let (user, password) = match credentials.split_once(':') {
            None if !credentials.is_empty() => {
                return Err("write a password as :PASSWORD@ or USER:PASSWORD@");
            }
            both => both.unwrap_or_default(),
        };
        let (mut sentinel_user, mut sentinel_password) = ("", "");
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=').filter(|_| has_sentinels) {
                Some(("sentinel_username", value)) => sentinel_user = value,
                Some(("sentinel_password", value)) => sentinel_password = value,
                _ => {
                    return Err(
                        "the only options are sentinel_username and sentinel_password, with redis+sentinel://",
                    );
                }
            }
        }
        let sentinel_login = login(sentinel_user, sentinel_password)?;
        let login = login(user, password)?.set_db(database.into());
        Ok(Self { hosts, master, login, sentinel_login, uses_tls })
    }
}

fn login(user: &str, password: &str) -> Result<RedisConnectionInfo, &'static str> {
    let mut login = RedisConnectionInfo::default().set_skip_set_lib_name();
    if !user.is_empty() {
        login = login.set_username(decode(user)?);
    }
    if !user.is_empty() || !password.is_empty() {
        login = login.set_password(decode(password)?);
    }
    Ok(login)
}

fn decode(text: &str) -> Result<String, &'static str> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| "a % escape in it is not UTF-8")
}

impl Address {
    fn parse(text: &str, default_port: u16) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok()?),
            _ => (text, default_port),
        };
        let host = match url::Host::parse(host).ok()? {
            url::Host::Ipv6(address) => address.to_string(),
            other => other.to_string(),
        };
        Some(Self { host, port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self { host, port } if host.contains(':') => write!(formatter, "[{host}]:{port}"),
            Self { host, port } => write!(formatter, "{host}:{port}"),
        }
    }
}

impl fmt::Display for Dsn {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let hosts: Vec<_> = self.hosts.iter().map(Address::to_string).collect();
        formatter.write_str(&hosts.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_is_read() {
        let dsn: Dsn = "valkeys://me:a%2Fb@c@[::1]/3".parse().unwrap();
        assert_eq!((&*dsn.to_string(), dsn.uses_tls, dsn.login.db()), ("[::1]:6379", true, 3));
        assert_eq!((dsn.login.username(), dsn.login.password()), (Some("me"), Some("a/b@c")));

        let dsn: Dsn = "redis+sentinel://:pw@a,b:1/main/2?sentinel_password=other".parse().unwrap();
        assert_eq!((&*dsn.to_string(), dsn.master.as_deref()), ("a:26379,b:1", Some("main")));
        assert_eq!((dsn.login.password(), dsn.login.db()), (Some("pw"), 2));
        assert_eq!((dsn.sentinel_login.password(), dsn.sentinel_login.db()), (Some("other"), 0));
    }

    #[test]
    fn a_bad_one_is_refused_with_its_cause() {
        for (text, words) in [
            ("", "must start with"),
            ("http://a", "must start with"),
            ("redis://", "HOST:PORT"),
            ("redis://a:b", "HOST:PORT"),
            ("redis://a,b", "Cluster"),
            ("redis://a/x", "number"),
            ("redis://me:12/34@a", "%2F"),
            ("redis://secret@a", ":PASSWORD@"),
            ("redis://a?protocol=3", "only options"),
            ("redis+sentinel://a", "name the master"),
        ] {
            let problem = text.parse::<Dsn>().err().unwrap();
            assert!(problem.contains(words), "{text}: {problem}");
        }
    }
}
