//! The probe plugin, a store in memory, and a log to look at.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};
use wicket_host::*;

pub static HOST: LazyLock<Host> = LazyLock::new(|| Host::new(None).unwrap());

pub static PROBE: LazyLock<Bytes> = LazyLock::new(|| {
    let target_dir = Path::new(env!("WICKET_PLUGIN_TARGET_DIR"));
    let built = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--locked", "-p", "wicket-probe", "--profile", "plugin"])
        .args(["--target", "wasm32-wasip2", "--target-dir"])
        .arg(target_dir)
        .env_remove("RUSTFLAGS")
        .output()
        .unwrap();
    assert!(built.status.success(), "no probe: {}", String::from_utf8_lossy(&built.stderr));
    fs::read(target_dir.join("wasm32-wasip2/plugin/wicket_probe.wasm")).unwrap().into()
});

/// Keeps the probe's code in memory between tests.
static FIRST_PROBE: tokio::sync::OnceCell<Plugin> = tokio::sync::OnceCell::const_new();

pub fn spec(wasm: impl Into<Bytes>) -> PluginSpec {
    PluginSpec {
        mode: Default::default(),
        name: "probe".into(),
        code: Code::Component(wasm.into()),
        config: "{}".into(),
        secrets: Default::default(),
        permissions: Permissions { store: true, rewrite: true, http: Vec::new() },
        isolation: Isolation::Pooled,
        limits: PluginLimits::default(),
    }
}

pub fn probe(config: Value) -> PluginSpec {
    PluginSpec { config: config.to_string(), ..spec(PROBE.clone()) }
}

pub async fn load(spec: PluginSpec) -> Result<Plugin, LoadError> {
    load_with(spec, Arc::default()).await
}

pub async fn load_with(spec: PluginSpec, keys: Arc<Keys>) -> Result<Plugin, LoadError> {
    let first = || async { HOST.load(probe(json!({})), Arc::new(Keys::default())).await.unwrap() };
    FIRST_PROBE.get_or_init(first).await;
    HOST.load(spec, keys).await
}

pub async fn plain_probe() -> Plugin {
    load(probe(json!({}))).await.unwrap()
}

pub fn call(arguments: Value) -> Arc<Call> {
    Arc::new(Call {
        catalog: None,
        unrecorded: Default::default(),
        is_approved: false,
        dry_run: None,
        id: "call-1".into(),
        kind: Kind::Tool,
        server: "tmux".into(),
        name: "list".into(),
        definition: Some(r#"{"name":"list"}"#.into()),
        category: Category::Destructive,
        classified: Category::Destructive,
        grant: "ci".into(),
        session: Some("session-1".into()),
        claims: r#"{"sub":"x"}"#.into(),
        time: 1_700_000_000_123,
        arguments: arguments.into(),
    })
}

pub async fn run(plugin: &Plugin, script: Value) -> Result<Answer, Fault> {
    plugin.on_call(&call(json!({"probe": script}))).await
}

/// The message with which the probe denies.
pub async fn report(plugin: &Plugin, script: Value) -> String {
    match run(plugin, script).await.unwrap().verdict {
        Verdict::Deny(reason) => reason.message,
        other => panic!("expected a report, got {other:?}"),
    }
}

#[track_caller]
pub fn assert_says(error: impl ToString, expected: &str) {
    let error = error.to_string();
    assert!(error.contains(expected) && !error.contains('\n'), "{error:?} lacks {expected:?}");
}

/// A minimal plugin that allows everything, with `extra` added to its core module.
pub fn minimal_component(extra: &str) -> Vec<u8> {
    wat::parse_str(
        include_str!("../../../../../tests/plugins/minimal.wat").replace(";; EXTRA", extra),
    )
    .unwrap()
}

#[derive(Default)]
pub struct Keys {
    pub entries: Mutex<HashMap<String, (String, Option<Duration>)>>,
    pub histories: Mutex<HashMap<String, Vec<String>>>,
    pub delay: Duration,
}

#[async_trait]
impl KeyStore for Keys {
    async fn append(&self, _: &str, key: String, entry: String, _: Duration) -> Result<(), String> {
        self.histories.lock().entry(key).or_default().push(entry);
        Ok(())
    }

    async fn entries(&self, key: String) -> Result<Vec<String>, String> {
        Ok(self.histories.lock().get(&key).cloned().unwrap_or_default())
    }

    async fn get(&self, key: String) -> Result<Option<String>, String> {
        if self.delay.is_zero() {
            tokio::task::yield_now().await;
        } else {
            tokio::time::sleep(self.delay).await;
        }
        Ok(self.entries.lock().get(&key).map(|(value, _)| value.clone()))
    }

    async fn swap(
        &self,
        _: &str,
        key: String,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> Result<bool, String> {
        let mut entries = self.entries.lock();
        if entries.get(&key).map(|(value, _)| value) != expected.as_ref() {
            return Ok(false);
        }
        match value {
            Some(value) => entries.insert(key, (value, ttl)),
            None => entries.remove(&key),
        };
        Ok(true)
    }
}

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogWriter;

impl io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Starts recording. All tests share the record, so each looks for a name of its own.
pub fn record_log() {
    let subscriber = tracing_subscriber::fmt().with_env_filter("wicket_host=debug");
    let _ = subscriber.with_ansi(false).with_writer(|| LogWriter).try_init();
}

pub fn logged(containing: &str) -> Vec<String> {
    let log = String::from_utf8(LOG.lock().clone()).unwrap();
    log.lines().filter(|line| line.contains(containing)).map(String::from).collect()
}
