//! The signals that stop a gateway, and the stages by which it then drains.

use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{sleep, timeout};
use wicket_base::drain;

use crate::{capacity, config};

/// For the errors of the calls that are cut off to reach their clients.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "Stopping")]
pub struct Drain {
    /// After SIGTERM, go on serving for this long while /readyz says 503
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_wait)]
    drain_delay: Duration,
    /// Then close the port, and give the calls in flight this long to finish
    #[arg(long, value_name = "DURATION", default_value = "25s", value_parser = parse_wait)]
    drain_timeout: Duration,
}

fn parse_wait(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Ok(Duration::ZERO),
        _ => config::parse_duration(text),
    }
}

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let interrupt = signal(SignalKind::interrupt())?;
        Ok(Self { interrupt, terminate: signal(SignalKind::terminate())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

impl Drain {
    /// Runs `front` until it ends, which it does by itself once it has drained.
    pub async fn supervise(self, front: impl Future<Output = ()>, signals: &mut Signals) {
        let mut front = pin!(front);
        tokio::select! {
            () = &mut front => return,
            () = self.run_out(signals) => {}
        }
        let left = capacity::CALLS.used();
        if left > 0 {
            tracing::warn!("stopping now; calls cut off: {left}");
        }
        drain::CUT_OFF.cancel();
        let _ = timeout(LAST_WORDS, front).await;
    }

    async fn run_out(self, signals: &mut Signals) {
        signals.next().await;
        drain::ANNOUNCED.cancel();
        let calls = capacity::CALLS.used();
        tracing::info!("draining; calls in flight: {calls}. A second signal stops at once");
        let stages = async {
            sleep(self.drain_delay).await;
            drain::CLOSED.cancel();
            sleep(self.drain_timeout).await;
        };
        tokio::select! {
            () = stages => {}
            () = signals.next() => {}
        }
    }
}
