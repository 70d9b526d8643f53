//! Who is asking, and at which endpoint.

use std::sync::Arc;

use bytestring::ByteString;
use tokio_util::sync::CancellationToken;

use super::Session;
use super::generation::Guarded;
use super::rights::Rights;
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
    /// Cancelled when the token that it showed is rotated, revoked or runs out.
    pub ended: CancellationToken,
    /// When an issuer's token runs out, which does not cancel `ended`.
    pub expires: Option<u64>,
    /// Absent unless it is one of the store's grants.
    pub(super) rights: Option<Arc<Rights>>,
}

impl Caller {
    pub fn local() -> Self {
        let claims = Json::EMPTY_OBJECT.into_source();
        Self {
            grant: "local".into(),
            claims,
            ended: CancellationToken::new(),
            expires: None,
            rights: None,
        }
    }

    /// Someone for whom an issuer vouches.
    pub fn external(grant: Arc<str>, claims: ByteString, expires: u64) -> Self {
        Self {
            grant,
            claims,
            ended: CancellationToken::new(),
            expires: Some(expires),
            rights: None,
        }
    }

    pub(super) fn granted(rights: Arc<Rights>, ended: CancellationToken) -> Self {
        let (grant, claims) = (rights.name.clone(), Json::EMPTY_OBJECT.into_source());
        Self { grant, claims, ended, expires: None, rights: Some(rights) }
    }

    /// A rotation ends a token, and not the grant.
    pub(super) fn has_lost_its_grant(&self) -> bool {
        self.rights.as_ref().is_some_and(|rights| rights.ended.is_cancelled())
    }
}

/// Which servers an endpoint stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    All,
    One(Arc<str>),
}

#[derive(Clone)]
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
            time: crate::clock::now(),
            arguments: Json::EMPTY_OBJECT.into_source(),
        }
    }
}
