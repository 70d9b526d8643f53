//! The engine that all plugins share.

use std::path::PathBuf;
use std::sync::Arc;

use wasmtime::Engine;

use super::compile::{Compiler, DiskCache};
use super::instance::InstanceTemplate;
use super::sandbox::{self, HttpClient, Ticker};
use super::{Code, HostError, Inspection, KeyStore, LoadError, Offline, Plugin, PluginSpec};

/// Twice wasmtime's default, since interpreters recurse deeply.
const GUEST_STACK_BYTES: usize = 1 << 20;
/// Host functions run on the guest's stack and need room above it.
const FIBER_STACK_BYTES: usize = GUEST_STACK_BYTES + (1 << 20);

#[derive(Clone)]
pub struct Host {
    compiler: Arc<Compiler>,
    ticker: Arc<Ticker>,
    offline: Option<Offline>,
}

impl Host {
    /// Keeps compiled code in `cache_dir`, which is created if it is missing.
    pub fn new(cache_dir: Option<PathBuf>) -> Result<Self, HostError> {
        let failed = |error: wasmtime::Error| HostError::Engine(format!("{error:#}"));
        let engine = new_engine().map_err(failed)?;
        let linker = sandbox::linker(&engine).map_err(failed)?;
        let disk = cache_dir.and_then(|folder| DiskCache::open(folder, &engine));
        let ticker = Ticker::start(engine).map_err(|error| failed(error.into()))?;
        Ok(Self {
            compiler: Arc::new(Compiler::new(linker, disk)),
            ticker: Arc::new(ticker),
            offline: None,
        })
    }

    /// The plugins that it loads can send no HTTP request.
    pub fn without_http(self, offline: Offline) -> Self {
        Self { offline: Some(offline), ..self }
    }

    /// Compiles the plugin, off the async threads, and configures its first instance.
    pub async fn load(
        &self,
        spec: PluginSpec,
        keys: Arc<dyn KeyStore>,
    ) -> Result<Plugin, LoadError> {
        let compiled = self.compiler.compile(&spec.code).await?;
        let name: Arc<str> = spec.name.as_str().into();
        let permitted = spec.permissions.http.clone();
        let http = Arc::new(HttpClient::new(name.clone(), permitted, self.offline.clone()).await);
        let (queue, ticker) = (Arc::default(), self.ticker.clone());
        Plugin::start(InstanceTemplate { name, spec, compiled, keys, http, queue, ticker }).await
    }

    /// Compiles the plugin, and runs none of it.
    pub async fn inspect(&self, code: &Code) -> Result<Inspection, LoadError> {
        Ok(Inspection::of(&*self.compiler.compile(code).await?))
    }
}

/// Settings that shape machine code belong in `wicket-codegen`.
pub(super) fn new_engine() -> wasmtime::Result<Engine> {
    Engine::new(
        wicket_codegen::config()
            .max_wasm_stack(GUEST_STACK_BYTES)
            .async_stack_size(FIBER_STACK_BYTES)
            .wasm_backtrace_max_frames(None),
    )
}
