//! How long a plugin's hooks take, and how they fail.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wicket_base::clock;
use wicket_telemetry::metrics::{Hook, PluginMetrics};
use wicket_telemetry::{Span, metrics};

use super::Fault;

/// One hook under way.
pub(super) struct Run {
    hook: Hook,
    started: Instant,
    pub span: Span,
}

impl Run {
    pub fn start(plugin: &str, hook: Hook) -> Self {
        Self { hook, span: Span::of_plugin(plugin, hook.into_str()), started: Instant::now() }
    }
}

/// Only a fault takes a lock or allocates.
pub(super) struct Recorder {
    metrics: &'static PluginMetrics,
    hooks_run: AtomicU64,
    total_nanos: AtomicU64,
    max_nanos: AtomicU64,
    faults: AtomicU64,
    last_fault: Mutex<Option<(u64, Fault)>>,
}

/// Since the plugin was loaded. A hook's time includes its waits, for an instance too.
#[derive(Debug, Clone)]
pub struct Stats {
    /// Those that answered or faulted, and not those whose call was cancelled first.
    pub hooks_run: u64,
    pub total: Duration,
    pub max: Duration,
    pub faults: u64,
    /// With its time, in milliseconds since the Unix epoch.
    pub last_fault: Option<(u64, Fault)>,
}

impl Recorder {
    pub fn new(plugin: &str) -> Self {
        let (hooks_run, total_nanos, max_nanos, faults, last_fault) = Default::default();
        let metrics = metrics::of_plugin(plugin);
        Self { metrics, hooks_run, total_nanos, max_nanos, faults, last_fault }
    }

    pub fn record(&self, run: Option<&Run>, fault: Option<&Fault>) {
        let Some(run) = run else { return };
        let time = run.started.elapsed();
        self.metrics.note_hook(run.hook, time);
        let nanos = time.as_nanos() as u64;
        self.hooks_run.fetch_add(1, Relaxed);
        self.total_nanos.fetch_add(nanos, Relaxed);
        if nanos > self.max_nanos.load(Relaxed) {
            self.max_nanos.fetch_max(nanos, Relaxed);
        }
        if let Some(fault) = fault {
            *self.last_fault.lock() = Some((clock::now(), fault.clone()));
            self.faults.fetch_add(1, Relaxed);
            self.metrics.note_fault(fault.kind());
            run.span.fail(fault.kind());
        }
    }

    pub fn read(&self) -> Stats {
        Stats {
            hooks_run: self.hooks_run.load(Relaxed),
            total: Duration::from_nanos(self.total_nanos.load(Relaxed)),
            max: Duration::from_nanos(self.max_nanos.load(Relaxed)),
            faults: self.faults.load(Relaxed),
            last_fault: self.last_fault.lock().clone(),
        }
    }
}

impl Stats {
    pub fn mean(&self) -> Duration {
        self.total.div_f64(self.hooks_run.max(1) as f64)
    }
}
