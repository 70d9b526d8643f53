//! A call without a gateway, for testing a plugin with plain `cargo test`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::{Call, Category, Kind, Object, Quota, Refused, Store};

/// Set the fields that matter to the test: `FakeCall { time: 5, ..FakeCall::tool("ls") }`.
/// It has every permission.
#[derive(Clone, Debug)]
pub struct FakeCall {
    pub id: String,
    pub kind: Kind,
    pub server: String,
    pub name: String,
    pub definition: Option<String>,
    /// The server's whole list. By default it holds only `definition`.
    pub catalog: Option<Vec<String>>,
    pub category: Category,
    pub grant: String,
    pub session: Option<String>,
    pub claims: String,
    pub time: u64,
    /// As the plugin left them.
    pub arguments: RefCell<String>,
    /// What the plugin asked for.
    pub charges: RefCell<Vec<Quota>>,
    /// Clone it into another call to share it.
    pub store: FakeStore,
}

/// Values, each with the time at which it expires.
#[derive(Clone, Debug, Default)]
pub struct FakeStore(Rc<RefCell<BTreeMap<String, (String, u64)>>>);

impl FakeCall {
    pub fn tool(name: &str) -> Self {
        Self {
            id: "call".into(),
            kind: Kind::Tool,
            server: "server".into(),
            name: name.into(),
            definition: None,
            catalog: None,
            category: Category::Execute,
            grant: "local".into(),
            session: None,
            claims: "{}".into(),
            time: 0,
            arguments: RefCell::new("{}".into()),
            charges: RefCell::default(),
            store: FakeStore::default(),
        }
    }

    pub fn resource(uri: &str) -> Self {
        Self { kind: Kind::Resource, category: Category::Read, ..Self::tool(uri) }
    }

    pub fn prompt(name: &str) -> Self {
        Self { kind: Kind::Prompt, category: Category::Read, ..Self::tool(name) }
    }

    pub fn with_arguments(self, arguments: &str) -> Self {
        Self { arguments: RefCell::new(arguments.into()), ..self }
    }
}

impl Call for FakeCall {
    fn id(&self) -> String {
        self.id.clone()
    }
    fn kind(&self) -> Kind {
        self.kind
    }
    fn server(&self) -> String {
        self.server.clone()
    }
    fn name(&self) -> String {
        self.name.clone()
    }
    fn definition(&self) -> Option<String> {
        self.definition.clone()
    }
    fn catalog(&self) -> Vec<String> {
        self.catalog.clone().unwrap_or_else(|| self.definition.iter().cloned().collect())
    }
    fn category(&self) -> Category {
        self.category
    }
    fn grant(&self) -> String {
        self.grant.clone()
    }
    fn session(&self) -> Option<String> {
        self.session.clone()
    }
    fn claims(&self) -> String {
        self.claims.clone()
    }
    fn time(&self) -> u64 {
        self.time
    }
    fn arguments(&self) -> String {
        self.arguments.borrow().clone()
    }
    fn set_arguments(&self, arguments: &str) -> Result<(), Refused> {
        Object::parse(arguments).map_err(|error| Refused(error.to_string()))?;
        self.arguments.replace(arguments.into());
        Ok(())
    }
    fn charge(&self, quota: &Quota) {
        self.charges.borrow_mut().push(quota.clone());
    }
    fn store(&self) -> &dyn Store {
        self
    }
}

impl Store for FakeCall {
    fn get(&self, key: &str) -> Result<Option<String>, Refused> {
        let entries = self.store.0.borrow();
        let live = entries.get(key).filter(|(_, expiry)| self.time < *expiry);
        Ok(live.map(|(value, _)| value.clone()))
    }

    fn swap(
        &self,
        key: &str,
        expected: Option<&str>,
        value: Option<&str>,
        ttl_seconds: Option<u32>,
    ) -> Result<bool, Refused> {
        if self.get(key)?.as_deref() != expected {
            return Ok(false);
        }
        let expiry = ttl_seconds.map_or(u64::MAX, |ttl| self.time + u64::from(ttl) * 1000);
        let mut entries = self.store.0.borrow_mut();
        match value {
            Some(value) => entries.insert(key.into(), (value.into(), expiry)),
            None => entries.remove(key),
        };
        Ok(true)
    }
}
