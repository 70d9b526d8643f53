//! The threads that serve connections, each with an event loop of its own.
//!
//! A request then stays on one core from its first byte to its last, and requests that arrive
//! together pass each stage together. Both cost much less than a scheduler that moves tasks about.

use std::cell::Cell;
use std::future::poll_fn;
use std::sync::{LazyLock, OnceLock};
use std::task::Poll;
use std::{io, mem, thread};

use tokio::runtime::{Builder, Handle};

/// One for each core. More than eight would only wait for the store's writer.
static COUNT: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get().min(8)));

thread_local! {
    /// Counts from 1. Every other thread has 0.
    static NUMBER: Cell<usize> = const { Cell::new(0) };
}

/// They run until the process ends, since the child processes that they start die with them.
pub fn start() -> io::Result<Vec<Handle>> {
    let start_one = |number| {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        thread::Builder::new().name("wicket-worker".into()).spawn(move || {
            NUMBER.set(number);
            runtime.block_on(std::future::pending::<()>());
        })?;
        Ok(handle)
    };
    (1..=*COUNT).map(start_one).collect()
}

/// A value for each worker, for things that are slow to use from another's event loop.
pub struct PerWorker<T>(Box<[OnceLock<T>]>);

impl<T> Default for PerWorker<T> {
    fn default() -> Self {
        Self((0..=*COUNT).map(|_| OnceLock::new()).collect())
    }
}

impl<T> PerWorker<T> {
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.0[NUMBER.get()].get_or_init(make)
    }
}

/// Lets the loop's other ready tasks go first. Calls then pass the next stage one after another, while
/// its code is in the CPU's caches. Unlike Tokio's yield, this asks the kernel nothing.
pub async fn end_stage() {
    let mut has_waited = false;
    poll_fn(|context| {
        if mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
