//! All that an instance can reach, and the bounds on it.

mod call;
pub mod check;
mod classifier;
mod clock;
mod http;
mod keys;
mod memory;
mod meter;
mod output;
mod queue;
mod ticker;
mod zones;

use std::sync::Arc;

use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

pub use self::call::{Hook, HookRun};
use self::clock::Clock;
use self::http::Http;
pub use self::http::HttpClient;
use self::keys::Keys;
use self::memory::MemoryCap;
pub use self::meter::Meter;
use self::output::Output;
pub use self::queue::HookQueue;
pub use self::ticker::Ticker;
use super::{Call, Fault, KeyStore, PluginSpec, bindings};

/// A language runtime holds about ten.
pub const MAX_HANDLES: usize = 256;
/// For one request, which cannot be interrupted. The Web Crypto API has the same limit.
const MAX_RANDOM_BYTES: u64 = 64 << 10;
/// How much larger than the value it replaces a value leaving the guest may be: the default
/// size limit of a whole message.
const MAX_ADDED_BYTES: usize = 32 << 20;

/// The host's side of one instance.
pub struct Sandbox {
    name: Arc<str>,
    turn: HookRun,
    may_rewrite: bool,
    meter: Arc<Meter>,
    memory: MemoryCap,
    keys: Keys,
    clock: Clock,
    output: Output,
    http: Http,
    wasi: WasiCtx,
    handles: ResourceTable,
}

/// Links all of WASI 0.2, since every language's runtime imports parts that it never uses.
pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<Sandbox>> {
    let mut linker = Linker::<Sandbox>::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    bindings::call::add_to_linker::<_, HasSelf<Sandbox>>(&mut linker, |sandbox| sandbox)?;
    bindings::catalog::add_to_linker::<_, HasSelf<Sandbox>>(&mut linker, |sandbox| sandbox)?;
    bindings::quotas::add_to_linker::<_, HasSelf<Sandbox>>(&mut linker, |sandbox| sandbox)?;
    bindings::questions::add_to_linker::<_, HasSelf<Sandbox>>(&mut linker, |sandbox| sandbox)?;
    bindings::zones::add_to_linker::<_, HasSelf<Sandbox>>(&mut linker, |sandbox| sandbox)?;
    bindings::http::add_to_linker::<_, HasSelf<Http>>(&mut linker, |sandbox| &mut sandbox.http)?;
    bindings::approval::add_to_linker::<_, HasSelf<Sandbox>>(&mut linker, |sandbox| sandbox)?;
    bindings::store::add_to_linker::<_, HasSelf<Keys>>(&mut linker, |sandbox| &mut sandbox.keys)?;
    bindings::history::add_to_linker::<_, HasSelf<Keys>>(&mut linker, |sandbox| &mut sandbox.keys)?;
    bindings::classifier::add_to_linker::<_, HasSelf<Sandbox>>(&mut linker, |sandbox| sandbox)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<Sandbox>>(&mut linker, |sandbox| sandbox)?;
    Ok(linker)
}

impl Sandbox {
    pub fn new(
        name: &Arc<str>,
        spec: &PluginSpec,
        keys: &Arc<dyn KeyStore>,
        client: &Arc<HttpClient>,
        meter: &Arc<Meter>,
    ) -> Self {
        let output = Output::new(name.clone(), spec.secrets.clone());
        let wasi = WasiCtx::builder()
            .stdout(output.stdout())
            .stderr(output.stderr())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES)
            .build();
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        Self {
            name: name.clone(),
            turn: HookRun::default(),
            may_rewrite: spec.permissions.rewrite,
            meter: meter.clone(),
            memory: MemoryCap::new(spec.limits.memory),
            keys: Keys::new(
                name.clone(),
                spec.permissions.store.then(|| keys.clone()),
                meter.clone(),
            ),
            clock: Clock::new(),
            output,
            http: Http::new(name.clone(), client.clone(), meter.clone()),
            wasi,
            handles,
        }
    }

    pub fn into_store(self, engine: &Engine, queue: Arc<HookQueue>) -> Store<Self> {
        let mut store = Store::new(engine, self);
        store.limiter(|sandbox| &mut sandbox.memory);
        // This count also has the guest's own resources, and handles lent to a host function.
        store.set_max_component_handles(4 * MAX_HANDLES);
        store.epoch_deadline_callback(move |mut store| {
            let sandbox = store.data_mut();
            sandbox.http.check(&mut sandbox.handles)?;
            let (meter, queue) = (sandbox.meter.clone(), queue.clone());
            let give_way = async move {
                let _paused = meter.giving_way();
                queue.give_way().await;
            };
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(give_way)))
        });
        store
    }

    /// Renews the bounds for a hook that may replace a value of `replaceable` bytes.
    pub fn begin(
        store: &mut Store<Self>,
        hook: Hook,
        call: Option<&Arc<Call>>,
        replaceable: usize,
    ) {
        store.set_epoch_deadline(1);
        store.set_hostcall_fuel(replaceable + MAX_ADDED_BYTES);
        let sandbox = store.data_mut();
        sandbox.turn = HookRun::new(hook, call.cloned());
        sandbox.meter.reset();
        let dry_run = call.and_then(|call| call.dry_run.as_ref());
        sandbox.keys.reset(call.cloned());
        sandbox.http.begin(dry_run.cloned());
    }

    /// Gives what the hook asked for, and lets go of its call.
    pub fn end(&mut self) -> Result<HookRun, Fault> {
        self.output.finish();
        self.http.check(&mut self.handles)?;
        self.http.finish();
        self.keys.reset(None);
        Ok(std::mem::take(&mut self.turn))
    }

    /// Adds to a crash what the hook said about it.
    pub fn explain(&self, fault: Fault) -> Fault {
        fault.with_output(self.output.tail())
    }

    pub fn hoards_responses(&self) -> bool {
        self.http.hoards_responses()
    }

    pub fn memory_used(&self) -> usize {
        self.memory.used()
    }
}

impl WasiView for Sandbox {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}
