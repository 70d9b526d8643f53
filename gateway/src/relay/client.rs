//! Who is asking, and at which endpoint.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bytestring::ByteString;

use super::Session;
use super::generation::Guarded;
use crate::decision::categorize;
use crate::plugin::{Call, Category, Kind};
use crate::protocol::Json;
use crate::protocol::meta::Profile;
use crate::token;
use crate::upstream::{Entry, Link, Origin};

#[derive(Debug, Clone)]
pub struct Caller {
    pub grant: Arc<str>,
    pub claims: ByteString,
}

impl Caller {
    pub fn local() -> Self {
        Self { grant: "local".into(), claims: Json::EMPTY_OBJECT.into_source() }
    }
}

/// Which servers an endpoint stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    All,
    One(Arc<str>),
}

pub(super) struct Client {
    pub caller: Caller,
    pub route: Route,
    pub session: Option<Arc<Session>>,
    pub origin: Arc<Origin>,
}

impl Client {
    pub fn profile(&self) -> &Profile {
        &self.origin.profile
    }

    pub fn link(&self, to: &Guarded) -> Arc<Link> {
        match &self.session {
            Some(session) => session.link(to),
            None => to.pool.link(&self.caller, self.profile()),
        }
    }

    /// This client's use of `name`, as plugins see it, without arguments.
    pub fn call(&self, on: &Guarded, kind: Kind, name: &str, entry: Option<&Entry>) -> Call {
        Call {
            id: token::unique(),
            kind,
            server: on.server.name.clone(),
            name: name.into(),
            definition: entry.map(|entry| entry.definition.clone().into_source()),
            category: if kind == Kind::Tool {
                categorize(entry.map(Entry::tool))
            } else {
                Category::Read
            },
            grant: self.caller.grant.clone(),
            session: self.session.as_ref().map(|session| session.label.clone()),
            claims: self.caller.claims.clone(),
            time: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis()
                as u64,
            arguments: Json::EMPTY_OBJECT.into_source(),
        }
    }
}
