//! Identifiers that the gateway hands out.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use crate::digest::sha256;

/// From the operating system. AWS-LC's own generator takes tens of milliseconds to start.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    bytes
}

/// 128 bits that nobody can guess.
pub fn secret() -> Arc<str> {
    hex::encode(random::<16>()).into()
}

/// False if [`secret`] could not have made `text`.
pub fn may_be_secret(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Where to start counting ids that must differ from other processes'. It stays within the 14 digits
/// that the least exact JSON libraries keep.
pub fn far_number() -> u64 {
    (1 << 40) + (getrandom::u64().expect("the operating system gives random bytes") >> 18)
}

/// A bearer token and the digest by which it is stored. A fast hash will do, since it cannot be guessed.
pub fn bearer(prefix: &str) -> (String, [u8; 32]) {
    let token = format!("{prefix}{}{}", secret(), secret());
    let digest = sha256(&token);
    (token, digest)
}

/// None if [`bearer`] could not have made `token` with this prefix.
pub fn digest_of(prefix: &str, token: &str) -> Option<[u8; 32]> {
    (token.strip_prefix(prefix)?.len() == 64).then(|| sha256(token))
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
