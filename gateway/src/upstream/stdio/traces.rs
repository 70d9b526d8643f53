//! What a process leaves by which to identify it, or to explain its end.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Enough for the end of a stack trace.
const MAX_LINES: usize = 12;

/// How long to wait for the end of its standard error, which a grandchild may hold open.
const END_WAIT: Duration = Duration::from_millis(300);

pub struct Traces {
    pub process_id: Option<u32>,
    lines: Mutex<VecDeque<String>>,
    pub(super) ended: CancellationToken,
}

impl Traces {
    pub(super) fn new(process_id: Option<u32>) -> Self {
        Self { process_id, lines: Mutex::default(), ended: CancellationToken::new() }
    }

    pub(super) fn note(&self, line: String) {
        let mut lines = self.lines.lock();
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    /// The last lines on its standard error, once it has stopped.
    pub async fn last_words(&self) -> Vec<String> {
        let _ = tokio::time::timeout(END_WAIT, self.ended.cancelled()).await;
        self.lines.lock().iter().cloned().collect()
    }
}
