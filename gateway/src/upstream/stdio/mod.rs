//! A server that is a child process, spoken to on its standard input and output.

mod process;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::timeout;

use self::process::Process;
use super::Failure;
use super::switchboard::Switchboard;
use super::wire::{Context, Wire};
use crate::config::StdioConfig;
use crate::protocol::{Frame, LineReader, to_line};

const MAX_PROCESSES: usize = 256;

/// Messages that wait for the process to read them. Past this their senders wait.
const INPUT_QUEUE: usize = 32;

/// A process that has just been told to stop frees its place within this time.
const SLOT_WAIT: Duration = Duration::from_secs(3);

/// How long to read on after an exit, when a grandchild may hold the pipe open.
const LAST_WORDS: Duration = Duration::from_millis(200);

const MAX_LOG_LINE: usize = 16 << 10;

pub(super) struct Launcher {
    config: StdioConfig,
    slots: Arc<Semaphore>,
}

pub(super) struct Pipe {
    pub switchboard: Arc<Switchboard>,
    input: mpsc::Sender<Bytes>,
}

impl Pipe {
    pub async fn write(&self, message: Bytes) -> Result<(), Failure> {
        self.input
            .send(to_line(message))
            .await
            .map_err(|_| Failure::Unreachable("its process has ended".into()))
    }
}

impl Launcher {
    pub fn new(config: StdioConfig) -> Self {
        Self { config, slots: Arc::new(Semaphore::new(MAX_PROCESSES)) }
    }

    pub async fn launch(&self, context: Context) -> Result<Wire, Failure> {
        let Ok(Ok(slot)) = timeout(SLOT_WAIT, self.slots.clone().acquire_owned()).await else {
            return Err(Failure::Unreachable(format!(
                "its limit of {MAX_PROCESSES} processes is reached"
            )));
        };
        let (process, stdin, stdout, stderr) = Process::start(&self.config).map_err(|error| {
            Failure::Unreachable(format!("cannot start {:?}: {error}", self.config.command[0]))
        })?;
        let (input, queue) = mpsc::channel(INPUT_QUEUE);
        let tasks = context.upstreams.tasks.clone();
        tokio::spawn(log_errors(stderr, context.server.clone()));
        let pipe = Arc::new(Pipe { switchboard: Switchboard::new(context), input });
        tasks.spawn(supervise(process, (stdin, queue), stdout, pipe.clone(), slot));
        Ok(Wire::Stdio(pipe))
    }
}

/// Runs the process until either side ends the connection, then sees that nothing of it is left.
async fn supervise(
    mut process: Process,
    (stdin, queue): (ChildStdin, mpsc::Receiver<Bytes>),
    stdout: ChildStdout,
    pipe: Arc<Pipe>,
    _slot: OwnedSemaphorePermit,
) {
    let switchboard = &pipe.switchboard;
    let context = &switchboard.context;
    let mut reading = std::pin::pin!(read_output(stdout, pipe.clone()));
    let mut writing = Box::pin(write_input(stdin, queue));
    let (ours, all_read) = tokio::select! {
        () = context.closed.cancelled() => (true, false),
        () = &mut reading => (false, true),
        () = &mut writing => (false, false),
        () = process.exited() => (false, false),
    };
    context.closed.cancel();
    process.note_descendants();
    drop(writing);
    if !ours && !all_read {
        let _ = timeout(LAST_WORDS, reading).await;
    }
    let ending = process.stop().await;
    if !ours {
        tracing::warn!(server = %context.server, "the server's process ended: {ending}");
    }
    switchboard.close(&format!("its process ended: {ending}"));
}

async fn read_output(stdout: ChildStdout, pipe: Arc<Pipe>) {
    let mut lines = LineReader::new(stdout);
    let wire = Wire::Stdio(pipe.clone());
    while let Ok(Some(frame)) = lines.next(|| wire.context().upstreams.message_limit()).await {
        pipe.switchboard.dispatch(frame, &wire);
        tokio::task::consume_budget().await;
    }
}

async fn write_input(mut stdin: ChildStdin, mut queue: mpsc::Receiver<Bytes>) {
    while let Some(line) = queue.recv().await {
        if stdin.write_all(&line).await.is_err() {
            return;
        }
    }
}

async fn log_errors(stderr: ChildStderr, server: Arc<str>) {
    let mut lines = LineReader::new(stderr);
    while let Ok(Some(frame)) = lines.next(|| MAX_LOG_LINE).await {
        match frame {
            Frame::Whole(line) => {
                tracing::info!(%server, stderr = ?String::from_utf8_lossy(line.trim_ascii_end()))
            }
            Frame::TooLarge(_) => {
                tracing::info!(%server, "skipped a very long line of standard error")
            }
        }
    }
}
