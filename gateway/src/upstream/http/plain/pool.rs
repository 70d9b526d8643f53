//! The connections that wait for their next request.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use wicket_base::http_client::POOL_IDLE;

use crate::upstream::http::client::POOL_SIZE;

#[derive(Default)]
pub struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    /// The oldest first, each with the time of its last use.
    idle: VecDeque<(TcpStream, Instant)>,
    is_swept: bool,
}

impl Pool {
    /// The newest, so that those beyond need run out.
    pub fn take(&self) -> Option<TcpStream> {
        loop {
            let (stream, since) = self.0.lock().idle.pop_back()?;
            // This asks the kernel only if the server has closed the connection or spoken on it.
            let is_quiet =
                stream.try_read(&mut [0]).is_err_and(|it| it.kind() == ErrorKind::WouldBlock);
            if is_quiet && since.elapsed() < POOL_IDLE {
                return Some(stream);
            }
        }
    }

    pub fn put(self: &Arc<Self>, stream: TcpStream) {
        let mut state = self.0.lock();
        if state.idle.len() < POOL_SIZE {
            state.idle.push_back((stream, Instant::now()));
        }
        if !state.is_swept
            && let Ok(runtime) = Handle::try_current()
        {
            state.is_swept = true;
            runtime.spawn(sweep(Arc::downgrade(self)));
        }
    }
}

/// Ends when the pool is empty.
async fn sweep(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(POOL_IDLE / 4).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut state = pool.0.lock();
        state.idle.retain(|(_, since)| since.elapsed() < POOL_IDLE);
        if state.idle.is_empty() {
            state.is_swept = false;
            return;
        }
    }
}
