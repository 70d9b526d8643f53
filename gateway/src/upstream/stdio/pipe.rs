//! Carries messages to and from one process, for as long as it runs.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use wicket_base::shares::{Claim, Shares};
use wicket_protocol::{Frame, LineReader, lossy, to_line};

use super::Launcher;
use super::process::{Process, Streams};
use crate::upstream::Failure;
use crate::upstream::credentials::Concealer;
use crate::upstream::multiplexer::Multiplexer;
use crate::upstream::transport::{Transport, TransportState};

/// Messages that wait for the process to read them. Past this their senders wait.
const INPUT_QUEUE: usize = 256;

/// How long to read on after an exit, when a grandchild may hold the pipe open.
const LAST_WORDS: Duration = Duration::from_millis(200);

pub struct Pipe {
    pub(in crate::upstream) multiplexer: Arc<Multiplexer>,
    input: mpsc::Sender<Bytes>,
}

impl Pipe {
    /// False if the process is not reading.
    pub fn offer(&self, message: Bytes) -> bool {
        self.input.try_send(to_line(message)).is_ok()
    }

    pub async fn write(&self, message: Bytes) -> Result<(), Failure> {
        self.input
            .send(to_line(message))
            .await
            .map_err(|_| Failure::Unreachable("its process has ended".into()))
    }
}

/// Runs the process until either side ends the connection, then sees that nothing of it is left.
pub(super) fn attach(
    (mut process, Streams { stdin, stdout }): (Process, Streams),
    context: TransportState,
    launcher: Arc<Launcher>,
    slot: Claim<Arc<Shares>>,
) -> Arc<Pipe> {
    let (input, queue) = mpsc::channel(INPUT_QUEUE);
    let pipe = Arc::new(Pipe { multiplexer: Multiplexer::new(context), input });
    let attached = pipe.clone();
    attached.multiplexer.context.upstreams.tasks.spawn(async move {
        let multiplexer = &pipe.multiplexer;
        let context = &multiplexer.context;
        let mut reading =
            std::pin::pin!(read_output(stdout, pipe.clone(), process.concealer.clone()));
        let mut writing = Box::pin(write_input(stdin, queue));
        let (was_told, all_read) = tokio::select! {
            () = context.closed.cancelled() => (true, false),
            () = idle(multiplexer, launcher.idle_limit()) => (true, false),
            () = &mut reading => (false, true),
            _ = &mut writing => (false, false),
            () = process.exited() => (false, false),
        };
        context.closed.cancel();
        let crashed = !was_told && !context.probing.load(Relaxed);
        process.note_descendants().await;
        drop(writing);
        if !was_told && !all_read {
            let _ = timeout(LAST_WORDS, reading).await;
        }
        let status = process.stop().await;
        drop(slot);
        let mut ending =
            status.map_or_else(|| "it had to be stopped".into(), |status| status.to_string());
        if !was_told && launcher.is_sandboxed() {
            ending += " (its `sandbox` may not list a file that it needs)";
        }
        if crashed {
            tracing::warn!(server = %context.server(), "the server's process ended: {ending}");
        }
        multiplexer.close(&format!("its process ended: {ending}"));
        launcher.report(status, crashed);
    });
    attached
}

async fn idle(multiplexer: &Multiplexer, limit: Option<Duration>) {
    let Some(limit) = limit else { return std::future::pending().await };
    while let Some(left) = limit.checked_sub(multiplexer.idle_for()) {
        sleep(left).await;
    }
}

async fn read_output(stdout: ChildStdout, pipe: Arc<Pipe>, concealer: Arc<Concealer>) {
    let mut lines = LineReader::new(stdout);
    let transport = Transport::Stdio(pipe.clone());
    while let Ok(Some(frame)) = lines.next(|| transport.context().upstreams.message_limit()).await {
        let frame = match frame {
            Frame::Whole(line) => Frame::Whole(concealer.conceal(lossy::decode(line))),
            too_large => too_large,
        };
        pipe.multiplexer.dispatch_in_turn(frame, &transport).await;
        tokio::task::consume_budget().await;
    }
}

/// Messages that are waiting share a write.
async fn write_input(mut stdin: ChildStdin, mut queue: mpsc::Receiver<Bytes>) -> io::Result<()> {
    while let Some(line) = queue.recv().await {
        if queue.is_empty() {
            stdin.write_all(&line).await?;
            continue;
        }
        let mut joined = BufWriter::new(&mut stdin);
        joined.write_all(&line).await?;
        while let Ok(line) = queue.try_recv() {
            joined.write_all(&line).await?;
        }
        joined.flush().await?;
    }
    Ok(())
}
