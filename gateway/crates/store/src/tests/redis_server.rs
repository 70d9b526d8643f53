//! A Redis of the test's own. `WICKET_TEST_REDIS` names another program, such as `valkey-server`.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use redis::{FromRedisValue, ToRedisArgs};
use tempfile::TempDir;

use crate::redis::Settings;
use crate::{ManualClock, Store};

pub struct RedisServer {
    child: Child,
    url: String,
    _dir: TempDir,
}

impl RedisServer {
    pub fn start() -> Self {
        // Another process may take a free port before the server does.
        (0..10).find_map(|_| Self::try_start()).expect("Redis does not start")
    }

    fn try_start() -> Option<Self> {
        let dir = TempDir::new().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let program = std::env::var("WICKET_TEST_REDIS").unwrap_or_else(|_| "redis-server".into());
        let child = Command::new(&program)
            .args(["--bind", "127.0.0.1", "--port", &port.to_string()])
            .args(["--save", "", "--appendonly", "yes", "--appendfsync", "no"])
            .current_dir(&dir)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("{program}: {error}; run `scripts/setup redis`"));
        let mut server = Self { child, url: format!("redis://127.0.0.1:{port}"), _dir: dir };
        let mut log = BufReader::new(server.child.stdout.as_mut().unwrap()).lines();
        log.any(|line| line.unwrap().contains("Ready to accept connections")).then_some(server)
    }

    /// The scripts get the time of `clock` in the argument by which a gateway gives them its own
    /// while it doubts a step of Redis's clock.
    pub fn open(&self, prefix: &str, clock: Option<ManualClock>) -> Store {
        Store::connect(Settings { clock, ..Settings::new(self.url.parse().unwrap(), prefix) })
            .unwrap()
    }

    pub fn query<T: FromRedisValue>(&self, command: impl ToRedisArgs) -> T {
        let mut connection = redis::Client::open(&*self.url).unwrap().get_connection().unwrap();
        redis::Cmd::new().arg(command).query(&mut connection).unwrap()
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
