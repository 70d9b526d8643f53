//! Fresh state of either kind.

use tempfile::TempDir;

use crate::Store;
use crate::tests::redis_server::RedisServer;

pub struct State {
    pub store: Store,
    place: Place,
}

enum Place {
    Folder(TempDir),
    Redis(RedisServer),
}

impl Place {
    fn open(&self, prefix: &str) -> Store {
        match self {
            Self::Folder(dir) => Store::open(dir.path(), prefix).unwrap(),
            Self::Redis(server) => server.open(prefix, None),
        }
    }
}

impl State {
    pub fn sqlite() -> Self {
        Self::at(Place::Folder(TempDir::new().unwrap()))
    }

    pub fn redis() -> Self {
        Self::at(Place::Redis(RedisServer::start()))
    }

    fn at(place: Place) -> Self {
        Self { store: place.open(""), place }
    }

    /// As another process would.
    pub fn open(&self, prefix: &str) -> Store {
        self.place.open(prefix)
    }

    /// Two gateways on this state.
    pub fn pair(&self) -> [Store; 2] {
        [self.store.clone(), self.open("")]
    }
}
