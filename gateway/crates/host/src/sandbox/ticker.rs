//! The thread that makes running guests yield. It sleeps while no hooks run.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

/// The longest that a guest holds a thread: short beside a network round trip or a deadline.
const TICK: Duration = Duration::from_millis(2);
/// Ticks without a hook before the thread parks, so that steady traffic never pays to wake it.
const IDLE_TICKS: usize = 25;

pub struct Ticker {
    shared: Arc<Shared>,
    thread: Thread,
}

#[derive(Default)]
struct Shared {
    running: AtomicUsize,
    recently_used: AtomicBool,
    parked: AtomicBool,
    stopped: AtomicBool,
}

/// The ticks go on for as long as this lives.
pub struct Ticking<'a>(&'a Shared);

impl Ticker {
    pub fn start(engine: Engine) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let theirs = shared.clone();
        let thread = thread::Builder::new()
            .name("plugin-ticker".into())
            .spawn(move || theirs.tick(&engine))?;
        Ok(Self { shared, thread: thread.thread().clone() })
    }

    pub fn keep_ticking(&self) -> Ticking<'_> {
        // Each side writes its own flag and then reads the other's, so either the thread sees
        // this hook and stays up, or this hook sees it parked.
        self.shared.running.fetch_add(1, SeqCst);
        if self.shared.parked.load(SeqCst) {
            self.thread.unpark();
        }
        self.shared.recently_used.store(true, Relaxed);
        Ticking(&self.shared)
    }
}

impl Shared {
    fn tick(&self, engine: &Engine) {
        while !self.stopped.load(SeqCst) {
            if !self.recently_used.swap(false, Relaxed) {
                self.parked.store(true, SeqCst);
                if self.running.load(SeqCst) == 0 {
                    thread::park();
                }
                self.parked.store(false, SeqCst);
            }
            for _ in 0..IDLE_TICKS {
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}
