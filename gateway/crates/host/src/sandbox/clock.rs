//! WASI's monotonic clock, with sleeps that tell the meter how long they were meant to be.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use super::{Meter, Sandbox};

pub struct Clock {
    origin: Instant,
}

impl Clock {
    pub fn new() -> Self {
        Self { origin: Instant::now() }
    }
}

struct Alarm {
    /// `None` is too far off to represent.
    at: Option<Instant>,
    meter: Arc<Meter>,
}

#[wasmtime_wasi::async_trait]
impl Pollable for Alarm {
    async fn ready(&mut self) {
        match self.at {
            Some(at) if at <= Instant::now() => {}
            Some(at) => {
                let _sleeping = self.meter.sleeping_until(at);
                sleep_until(at).await;
            }
            None => std::future::pending().await,
        }
    }
}

impl Sandbox {
    fn set_alarm(&mut self, from: Instant, nanoseconds: u64) -> Result<Resource<DynPollable>> {
        let at = from.checked_add(Duration::from_nanos(nanoseconds));
        let alarm = self.handles.push(Alarm { at, meter: self.meter.clone() })?;
        subscribe(&mut self.handles, alarm)
    }
}

impl monotonic_clock::Host for Sandbox {
    fn now(&mut self) -> Result<u64> {
        Ok(self.clock.origin.elapsed().as_nanos().try_into()?)
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        self.set_alarm(self.clock.origin, when)
    }

    fn subscribe_duration(&mut self, duration: u64) -> Result<Resource<DynPollable>> {
        self.set_alarm(Instant::now(), duration)
    }
}
