//! How far the process has come in stopping. Like the signal that starts it, this is process-wide.

use std::sync::LazyLock;

use tokio_util::sync::CancellationToken;

use crate::workers::PerWorker;

/// The process says that it is not ready, and serves as before.
pub static ANNOUNCED: LazyLock<CancellationToken> = LazyLock::new(|| CLOSED.child_token());

/// It takes no new clients, and ends whatever would not end by itself.
pub static CLOSED: LazyLock<CancellationToken> = LazyLock::new(|| CUT_OFF.child_token());

/// The calls that are left are answered with an error.
pub static CUT_OFF: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

/// [`CUT_OFF`] for every call to wait on, without a lock that all the workers share.
pub fn cut_off_here() -> &'static CancellationToken {
    static CHILDREN: LazyLock<PerWorker<CancellationToken>> = LazyLock::new(PerWorker::default);
    CHILDREN.get_or_init(|| CUT_OFF.child_token())
}
