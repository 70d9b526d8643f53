//! Lets the calls that arrive together share one commit.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

/// Wakes `writer` once this thread's other ready tasks have had their turn.
///
/// A yield has its waker woken at that moment. Giving it the writer's spares the calling task a poll.
pub fn wake_after_others<W: Wake + Send + Sync + 'static>(writer: Arc<W>) {
    let waker = Waker::from(writer);
    let _ = pin!(tokio::task::yield_now()).poll(&mut Context::from_waker(&waker));
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    #[derive(Default)]
    struct Writer(AtomicBool, tokio::sync::Notify);

    impl Wake for Writer {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Relaxed);
            self.1.notify_one();
        }
    }

    #[tokio::test]
    async fn the_writer_wakes_after_the_ready_tasks_have_run() {
        let writer = Arc::<Writer>::default();
        let seen = writer.clone();
        let other = tokio::spawn(async move { seen.0.load(Relaxed) });
        wake_after_others(writer.clone());
        writer.1.notified().await;
        assert!(!other.await.unwrap());
    }
}
