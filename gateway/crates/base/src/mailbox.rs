//! A queue bounded in bytes, for senders that must never wait for one slow reader.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::mpsc;

/// What an item costs besides its text.
const ITEM_OVERHEAD: usize = 64;

pub fn mailbox<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let held = Arc::new(AtomicUsize::new(0));
    (Sender { items: sender, held: held.clone(), capacity }, Receiver { items: receiver, held })
}

pub struct Sender<T> {
    items: mpsc::UnboundedSender<(T, usize)>,
    held: Arc<AtomicUsize>,
    capacity: usize,
}

impl<T> Sender<T> {
    /// Drops the item and returns false if the mailbox is full or its reader is gone.
    pub fn offer(&self, item: T, bytes: usize) -> bool {
        if self.held.load(Relaxed) >= self.capacity {
            return false;
        }
        let cost = bytes + ITEM_OVERHEAD;
        self.held.fetch_add(cost, Relaxed);
        self.items.send((item, cost)).is_ok()
    }

    /// The bytes that wait.
    pub fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    /// The last item always has room.
    pub fn finish(self, item: T) {
        let _ = self.items.send((item, 0));
    }
}

pub struct Receiver<T> {
    items: mpsc::UnboundedReceiver<(T, usize)>,
    held: Arc<AtomicUsize>,
}

impl<T> Receiver<T> {
    pub async fn next(&mut self) -> Option<T> {
        let (item, cost) = self.items.recv().await?;
        self.held.fetch_sub(cost, Relaxed);
        Some(item)
    }

    /// None if nothing is waiting.
    pub fn try_next(&mut self) -> Option<T> {
        let (item, cost) = self.items.try_recv().ok()?;
        self.held.fetch_sub(cost, Relaxed);
        Some(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_full_mailbox_drops_items_but_not_the_last() {
        let (sender, mut receiver) = mailbox(100);
        assert!(sender.offer("large", 100));
        assert!(!sender.offer("dropped", 1));
        assert_eq!(receiver.next().await, Some("large"));
        assert!(sender.offer("large again", 100));
        sender.finish("last");
        assert_eq!(receiver.next().await, Some("large again"));
        assert_eq!(receiver.next().await, Some("last"));
        assert_eq!(receiver.next().await, None);
    }
}
