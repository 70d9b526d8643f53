//! Stands in for the network where plugins may not use it.

use std::sync::Arc;

use parking_lot::Mutex;

/// Learns of requests that would have been sent. Clones share what they learn.
#[derive(Clone, Default)]
pub struct Offline(Arc<Mutex<Option<Arc<str>>>>);

impl Offline {
    pub(super) fn note(&self, plugin: &Arc<str>) {
        self.0.lock().get_or_insert_with(|| plugin.clone());
    }

    /// The first plugin that has tried to send one since this was last asked.
    pub fn take_sender(&self) -> Option<Arc<str>> {
        self.0.lock().take()
    }
}
