//! Fresh state of either kind. `WICKET_TEST_REDIS` names another program, such as `valkey-server`.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::store::Store;
use crate::store::redis::Settings;

pub struct State {
    pub store: Store,
    server: Option<Server>,
    dir: TempDir,
}

impl State {
    pub fn sqlite() -> Self {
        let dir = TempDir::new().unwrap();
        Self { store: Store::open(dir.path(), "").unwrap(), server: None, dir }
    }

    pub fn redis() -> Self {
        let dir = TempDir::new().unwrap();
        // Another process may take a free port before the server does.
        let server = (0..10).find_map(|_| Server::start(&dir)).expect("Redis does not start");
        Self { store: server.open(""), server: Some(server), dir }
    }

    /// As another process would.
    pub fn open(&self, prefix: &str) -> Store {
        match &self.server {
            Some(server) => server.open(prefix),
            None => Store::open(self.dir.path(), prefix).unwrap(),
        }
    }

    /// Two gateways on this state.
    pub fn pair(&self) -> [Store; 2] {
        [self.store.clone(), self.open("")]
    }
}

struct Server {
    child: Child,
    port: u16,
}

impl Server {
    fn start(dir: &TempDir) -> Option<Self> {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let program = std::env::var("WICKET_TEST_REDIS").unwrap_or_else(|_| "redis-server".into());
        let child = Command::new(&program)
            .args(["--bind", "127.0.0.1", "--port", &port.to_string()])
            .args(["--save", "", "--appendonly", "yes", "--appendfsync", "no"])
            .current_dir(dir)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("{program}: {error}; run `scripts/setup redis`"));
        let mut server = Self { child, port };
        let mut log = BufReader::new(server.child.stdout.as_mut().unwrap()).lines();
        log.any(|line| line.unwrap().contains("Ready to accept connections")).then_some(server)
    }

    fn open(&self, prefix: &str) -> Store {
        let dsn = format!("redis://127.0.0.1:{}", self.port).parse().unwrap();
        Store::connect(Settings::new(dsn, prefix)).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
