//! Who is asking, and at which endpoint.

use std::sync::Arc;

use bytestring::ByteString;
use tokio_util::sync::CancellationToken;

use super::Session;
use super::generation::Guarded;
use super::rights::Rights;
use crate::decision::Categories;
use crate::issuer::Verified;
use crate::plugin::{Call, Catalog, Category, Kind};
use crate::protocol::Json;
use crate::protocol::meta::Profile;
use crate::token;
use crate::upstream::{Entry, Family, Link, Origin};

/// The name of a caller without a token.
pub(super) const LOCAL: &str = "local";

#[derive(Debug, Clone)]
pub struct Caller {
    pub grant: Arc<str>,
    pub claims: ByteString,
    /// Cancelled when a grant's token stops being valid, or the rules that let the caller in change.
    pub ended: CancellationToken,
    /// The issuer's token, if it showed one.
    pub(super) jwt: Option<Arc<Verified>>,
    /// Absent unless it is one of the store's grants.
    pub(super) rights: Option<Arc<Rights>>,
}

impl Caller {
    pub fn local() -> Self {
        let claims = Json::EMPTY_OBJECT.into_source();
        Self {
            grant: LOCAL.into(),
            claims,
            ended: CancellationToken::new(),
            jwt: None,
            rights: None,
        }
    }

    /// Someone for whom an issuer vouches.
    pub fn external(jwt: Arc<Verified>, ended: CancellationToken) -> Self {
        Self {
            grant: jwt.name.clone(),
            claims: jwt.claims.clone(),
            ended,
            jwt: Some(jwt),
            rights: None,
        }
    }

    pub fn is_local(&self) -> bool {
        &*self.grant == LOCAL
    }

    pub(super) fn issuer(&self) -> Option<&Arc<str>> {
        self.jwt.as_ref().map(|jwt| &jwt.issuer)
    }

    pub(super) fn granted(rights: Arc<Rights>, ended: CancellationToken) -> Self {
        let (grant, claims) = (rights.name.clone(), Json::EMPTY_OBJECT.into_source());
        Self { grant, claims, ended, jwt: None, rights: Some(rights) }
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
        let session = self.session.as_ref().map(|session| session.label.clone());
        Call { session, ..self.caller.call(on, kind, name, entry) }
    }
}

impl Caller {
    /// Its use of `name` outside a session, without arguments.
    pub(super) fn call(&self, on: &Guarded, kind: Kind, name: &str, entry: Option<&Entry>) -> Call {
        let (category, classified) = match kind {
            Kind::Tool => (on.categories.of(name, entry), Categories::classified(name, entry)),
            Kind::Resource | Kind::Prompt => (Category::Read, Category::Read),
        };
        Call {
            id: token::unique(),
            kind,
            server: on.server.name.clone(),
            name: name.into(),
            definition: entry.map(Entry::hashed_definition),
            category,
            classified,
            grant: self.grant.clone(),
            session: None,
            claims: self.claims.clone(),
            time: crate::clock::now(),
            arguments: Json::EMPTY_OBJECT.into_source(),
            catalog: entry.map(|entry| entry.family.clone() as _),
            unrecorded: Default::default(),
            is_approved: false,
            dry_run: None,
        }
    }
}

impl Catalog for Family {
    fn definitions(&self) -> Vec<ByteString> {
        self.definitions().into_iter().map(Json::into_source).collect()
    }
}
