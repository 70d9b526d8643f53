//! Identifiers that the gateway hands out.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

/// 128 bits that nobody can guess.
pub fn secret() -> Arc<str> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    hex::encode(bytes).into()
}

/// Never repeated within this process.
pub fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// Never repeated by any process, and cheaper than a secret.
pub fn unique() -> Arc<str> {
    static PROCESS: LazyLock<Arc<str>> = LazyLock::new(secret);
    format!("{:.12}-{:x}", *PROCESS, serial()).into()
}
