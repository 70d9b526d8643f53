//! How far the process has come in stopping. Like the signal that starts it, this is process-wide.

use std::sync::LazyLock;

use tokio_util::sync::CancellationToken;

/// The process says that it is not ready, and serves as before.
pub static ANNOUNCED: LazyLock<CancellationToken> = LazyLock::new(|| CLOSED.child_token());

/// It takes no new clients, and ends whatever would not end by itself.
pub static CLOSED: LazyLock<CancellationToken> = LazyLock::new(|| CUT_OFF.child_token());

/// The calls that are left are answered with an error.
pub static CUT_OFF: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
