//! Turns a plugin's bytes into linked machine code, at most once for the same bytes.

mod built_in;
mod diagnose;
mod disk;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::thread;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};
use wicket_base::digest::sha256;
use wicket_base::text;

use self::built_in::BuiltIn;
pub use self::disk::DiskCache;
use super::bindings::PluginPre;
use super::sandbox::Sandbox;
use super::{Code, LoadError};

/// Code in use always stays in memory. So does that of the last few loads, for the retry after a
/// rejected configuration and for a swap back.
const MAX_RECENT: usize = 4;
/// Gives a thread that serves calls three times a compiling thread's share of a busy core.
#[cfg(target_os = "linux")]
const COMPILER_NICENESS: i32 = 5;

pub struct Compiled {
    pub digest: Arc<str>,
    /// The component's size.
    pub bytes: usize,
    pub linked: PluginPre<Sandbox>,
}

pub struct Compiler {
    linker: Linker<Sandbox>,
    disk: Option<DiskCache>,
    slots: Mutex<HashMap<Arc<str>, Arc<Slot>>>,
    recent: Mutex<VecDeque<Arc<Compiled>>>,
}

/// Locked while its component compiles, so that loads of the same bytes share the work.
type Slot = Mutex<Weak<Compiled>>;

impl Compiler {
    pub fn new(linker: Linker<Sandbox>, disk: Option<DiskCache>) -> Self {
        Self { linker, disk, slots: Mutex::default(), recent: Mutex::default() }
    }

    pub async fn compile(self: &Arc<Self>, code: &Code) -> Result<Arc<Compiled>, LoadError> {
        let (wasm, built_in) = match code {
            Code::Component(wasm) => (wasm.clone(), None),
            Code::BuiltIn(name) => {
                let built_in = BuiltIn::named(name).ok_or(LoadError::UnknownBuiltIn(name))?;
                (Bytes::from_static(built_in.wasm), Some(built_in))
            }
        };
        let (sender, receiver) = oneshot::channel();
        let compiler = self.clone();
        // Not `spawn_blocking`: the runtime would wait for a long compilation before it exits.
        thread::Builder::new()
            .name("plugin-load".into())
            .spawn(move || _ = sender.send(compiler.find_or_build(&wasm, built_in)))
            .map_err(|error| LoadError::Compiler(error.to_string()))?;
        receiver.await.map_err(|_| LoadError::Compiler("it panicked".into()))?
    }

    fn find_or_build(
        &self,
        wasm: &[u8],
        built_in: Option<&BuiltIn>,
    ) -> Result<Arc<Compiled>, LoadError> {
        diagnose::outline(wasm)?;
        let digest: Arc<str> = hex::encode(sha256(wasm)).into();
        let slot = self.slot(&digest);
        let mut known = slot.lock();
        let compiled = match known.upgrade() {
            Some(compiled) => compiled,
            None => {
                let linked = match built_in.and_then(|it| it.precompiled(self.linker.engine())) {
                    Some(component) => self.link(&component)?,
                    None => self.build(wasm, &digest)?,
                };
                Arc::new(Compiled { linked, digest, bytes: wasm.len() })
            }
        };
        *known = Arc::downgrade(&compiled);

        let mut recent = self.recent.lock();
        recent.retain(|other| !Arc::ptr_eq(other, &compiled));
        recent.push_front(compiled.clone());
        recent.truncate(MAX_RECENT);
        Ok(compiled)
    }

    fn slot(&self, digest: &Arc<str>) -> Arc<Slot> {
        let mut slots = self.slots.lock();
        // A slot that no load holds cannot be locked, so this never waits.
        slots.retain(|_, slot| Arc::strong_count(slot) > 1 || slot.lock().strong_count() > 0);
        slots.entry(digest.clone()).or_default().clone()
    }

    fn build(&self, wasm: &[u8], digest: &str) -> Result<PluginPre<Sandbox>, LoadError> {
        let engine = self.linker.engine();
        if let Some(component) = self.disk.as_ref().and_then(|disk| disk.load(engine, digest)) {
            return self.link(&component);
        }
        tracing::debug!(digest, bytes = wasm.len(), "compiling a plugin");
        let linked = self.compile_and_save(wasm, digest);
        // An idle process would otherwise keep the tens of megabytes that compiling took.
        mimalloc::collect(true);
        linked
    }

    fn compile_and_save(&self, wasm: &[u8], digest: &str) -> Result<PluginPre<Sandbox>, LoadError> {
        let engine = self.linker.engine();
        // An engine never frees its compiler's working memory, so this one is thrown away.
        let code = in_background(|| Engine::new(engine.config())?.precompile_component(wasm))?
            .map_err(|error| LoadError::Invalid(text::line(error.root_cause())))?;
        // SAFETY: wasmtime has just made these bytes, with the same settings.
        #[expect(unsafe_code)]
        let component = unsafe { Component::deserialize(engine, &code) };
        let linked = self.link(&component.map_err(|it| LoadError::Compiler(text::line(it)))?)?;
        if let Some(disk) = &self.disk {
            disk.save(digest, &code);
        }
        Ok(linked)
    }

    fn link(&self, component: &Component) -> Result<PluginPre<Sandbox>, LoadError> {
        diagnose::exports(component)?;
        self.linker.instantiate_pre(component).and_then(PluginPre::new).map_err(LoadError::mismatch)
    }
}

/// Wasmtime spreads a compilation over the pool that it is called in. This one gives way to the
/// threads that serve calls, and ends with the compilation.
fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, LoadError> {
    rayon::ThreadPoolBuilder::new()
        .thread_name(|_| "plugin-compile".into())
        .start_handler(|_| {
            // Only on Linux does niceness belong to a thread rather than the whole process.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(COMPILER_NICENESS);
        })
        .build_scoped(rayon::ThreadBuilder::run, |pool| pool.install(work))
        .map_err(|error| LoadError::Compiler(error.to_string()))
}
