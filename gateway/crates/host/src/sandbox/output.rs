//! A plugin's standard output and error, as lines in the gateway's log.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};
use wicket_base::text;

use crate::Secrets;

/// For one hook. Both leave room for a Python traceback; the rest is dropped.
const MAX_BYTES: usize = 16 << 10;
const MAX_LINES: usize = 100;
/// The end of standard error that is kept for a crash.
const MAX_TAIL_BYTES: usize = 2 << 10;
const STDERR: usize = 1;
const STREAM_NAMES: [&str; 2] = ["stdout", "stderr"];

pub struct Output(Arc<Mutex<Log>>);

impl Output {
    pub fn new(plugin: Arc<str>, secrets: Secrets) -> Self {
        Self(Arc::new(Mutex::new(Log { plugin, secrets, ..Log::default() })))
    }

    pub fn stdout(&self) -> Stream {
        Stream { log: self.0.clone(), index: 0 }
    }

    pub fn stderr(&self) -> Stream {
        Stream { log: self.0.clone(), index: STDERR }
    }

    /// The last lines that this hook wrote to standard error.
    pub fn tail(&self) -> String {
        let log = self.0.lock();
        let tail = log.secrets.conceal(&String::from_utf8_lossy(&log.tail));
        // Rust's advice to set a variable, which a plugin does not have.
        let lines =
            tail.lines().filter(|it| !it.trim().is_empty() && !it.contains("RUST_BACKTRACE"));
        lines.map(|line| text::visible(&line.replace('\t', "    "))).collect::<Vec<_>>().join("\n")
    }

    /// Logs the unfinished lines of a hook, and renews the bounds for the next.
    pub fn finish(&self) {
        self.0.lock().finish();
    }
}

/// The last words of an instance that faulted are the most useful ones.
impl Drop for Output {
    fn drop(&mut self) {
        self.finish();
    }
}

#[derive(Default)]
struct Log {
    plugin: Arc<str>,
    secrets: Secrets,
    unfinished: [Vec<u8>; 2],
    tail: Vec<u8>,
    bytes: usize,
    lines: usize,
    dropped: usize,
}

impl Log {
    fn write(&mut self, stream: usize, written: &[u8]) {
        if stream == STDERR {
            self.tail.extend_from_slice(&written[written.len().saturating_sub(MAX_TAIL_BYTES)..]);
            self.tail.drain(..self.tail.len().saturating_sub(MAX_TAIL_BYTES));
        }
        let mut taken = 0;
        let room = written.len().min(MAX_BYTES - self.bytes);
        for piece in written[..room].split_inclusive(|&byte| byte == b'\n') {
            if self.lines >= MAX_LINES {
                break;
            }
            taken += piece.len();
            self.unfinished[stream].extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.end_line(stream);
            }
        }
        self.bytes += taken;
        self.dropped = self.dropped.saturating_add(written.len() - taken);
    }

    fn end_line(&mut self, stream: usize) {
        let line = std::mem::take(&mut self.unfinished[stream]);
        let line = line.trim_ascii_end();
        if !line.is_empty() {
            self.lines += 1;
            let line = text::visible(&self.secrets.conceal(&String::from_utf8_lossy(line)));
            tracing::info!(plugin = &*self.plugin, stream = STREAM_NAMES[stream], "{line}");
        }
    }

    fn finish(&mut self) {
        if self.bytes == 0 {
            return;
        }
        for stream in 0..STREAM_NAMES.len() {
            self.end_line(stream);
        }
        if self.dropped > 0 {
            tracing::warn!(plugin = &*self.plugin, "dropped {} more bytes of output", self.dropped);
        }
        self.tail.clear();
        (self.bytes, self.lines, self.dropped) = (0, 0, 0);
    }
}

#[derive(Clone)]
pub struct Stream {
    log: Arc<Mutex<Log>>,
    index: usize,
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.log.lock().write(self.index, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}
