//! Where a plugin's long-running hooks queue for their thread.

use std::time::Duration;

use tokio::sync::Mutex;
use wicket_base::workers::PerWorker;

/// More than a full pool needs to go round. It keeps a hook whose caller has stopped polling it
/// from holding up the others.
const MAX_WAIT: Duration = Duration::from_millis(50);

/// However many of a plugin's instances spin, they take one time slice from each turn of the event
/// loop. Otherwise every step of every other call would wait for a slice of each.
#[derive(Default)]
pub struct HookQueue(PerWorker<Mutex<()>>);

impl HookQueue {
    pub async fn give_way(&self) {
        let _next = tokio::time::timeout(MAX_WAIT, self.0.get_or_init(Mutex::default).lock()).await;
        // Tokio's own yield lets the thread look at its sockets and timers first.
        tokio::task::yield_now().await;
    }
}
