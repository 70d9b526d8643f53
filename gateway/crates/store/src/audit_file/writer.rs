//! The thread that formats lines and writes them, and its queue.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use tokio::sync::oneshot;

use super::file::LogFile;
use super::line::Line;

/// What may wait for the file: some 30,000 lines without values.
const MAX_QUEUED_BYTES: usize = 64 << 20;

/// One write takes the lines that wait, until it has passed this size.
const WRITE_BYTES: usize = 256 << 10;

/// A healthy file takes microseconds. A pipe that nobody reads would take for ever.
const PATIENCE: Duration = Duration::from_secs(1);

/// How often a file that fails is tried when no new line comes.
const RETRY_EVERY: Duration = Duration::from_millis(250);

pub struct Writer {
    queue: Sender<Job>,
    backlog: Arc<Backlog>,
}

#[derive(Default)]
struct Backlog {
    /// In the queue, and kept from writes that failed.
    bytes: AtomicUsize,
    /// Lines that were neither written nor yet owned up to.
    lost: AtomicUsize,
}

struct Job {
    line: Option<Box<Line>>,
    written: Option<oneshot::Sender<Result<(), io::ErrorKind>>>,
}

impl Writer {
    pub fn start(file: LogFile) -> io::Result<Self> {
        let (queue, jobs) = mpsc::channel();
        let backlog = Arc::<Backlog>::default();
        let shared = backlog.clone();
        std::thread::Builder::new()
            .name("wicket-audit".into())
            .spawn(move || Output::new(file, shared).run(&jobs))?;
        Ok(Self { queue, backlog })
    }

    pub fn send(&self, line: Box<Line>) {
        self.push(Job { line: Some(line), written: None });
    }

    /// Waits until the system has `line`. Without one, until all that came before has been tried.
    pub async fn write(&self, line: Option<Box<Line>>) -> Result<(), io::ErrorKind> {
        let (written, answer) = oneshot::channel();
        self.push(Job { line, written: Some(written) });
        let answer = tokio::time::timeout(PATIENCE, answer).await;
        answer.ok().and_then(Result::ok).unwrap_or(Err(io::ErrorKind::TimedOut))
    }

    fn push(&self, job: Job) {
        let (Backlog { bytes, lost }, weight) = (&*self.backlog, job.weight());
        if bytes.fetch_add(weight, Relaxed) > MAX_QUEUED_BYTES || self.queue.send(job).is_err() {
            bytes.fetch_sub(weight, Relaxed);
            if weight > 0 && lost.fetch_add(1, Relaxed) == 0 {
                tracing::error!("the audit file does not keep up, and loses lines");
            }
        }
    }
}

impl Job {
    fn weight(&self) -> usize {
        self.line.as_ref().map_or(0, |line| line.weight())
    }
}

struct Output {
    file: LogFile,
    backlog: Arc<Backlog>,
    /// Whole lines that the file has not taken yet.
    unwritten: Vec<u8>,
    /// How much of that counts in the backlog.
    counted: usize,
    is_failing: bool,
}

impl Output {
    fn new(file: LogFile, backlog: Arc<Backlog>) -> Self {
        Self { file, backlog, unwritten: Vec::new(), counted: 0, is_failing: false }
    }

    fn run(mut self, jobs: &Receiver<Job>) {
        loop {
            let wait = if self.unwritten.is_empty() { Duration::MAX } else { RETRY_EVERY };
            let first = match jobs.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => return,
                job => job.ok(),
            };
            for job in first.into_iter().chain(jobs.try_iter()) {
                self.take(job);
                if self.unwritten.len() >= self.counted + WRITE_BYTES {
                    break;
                }
            }
            // The log has any error, and the lines wait for the next try.
            let _ = self.write();
        }
    }

    fn take(&mut self, job: Job) {
        self.backlog.bytes.fetch_sub(job.weight(), Relaxed);
        // Whoever stopped waiting did not let the call go on.
        if job.written.as_ref().is_some_and(|it| it.is_closed()) {
            return;
        }
        let json = match job.line.map(|line| line.to_json()).transpose() {
            Ok(json) => json.map_or_else(String::new, |json| json + "\n"),
            Err(error) => {
                return tracing::error!("a line of the audit file cannot be made: {error}");
            }
        };
        self.unwritten.extend(json.bytes());
        let Some(written) = job.written else { return };
        let mut outcome = self.write();
        if outcome.is_err() {
            // Its call is denied, so the line must not appear later.
            match self.unwritten.len().checked_sub(json.len()) {
                Some(others) => self.unwritten.truncate(others),
                None => outcome = Ok(()),
            }
        }
        let _ = written.send(outcome);
    }

    fn write(&mut self) -> Result<(), io::ErrorKind> {
        let has_lines = !self.unwritten.is_empty();
        let outcome = if has_lines { self.file.append(&mut self.unwritten) } else { Ok(()) };
        let Backlog { bytes, lost } = &*self.backlog;
        bytes.fetch_add(self.unwritten.len(), Relaxed);
        bytes.fetch_sub(std::mem::replace(&mut self.counted, self.unwritten.len()), Relaxed);
        match &outcome {
            Ok(()) if !has_lines => {}
            Ok(()) => {
                self.unwritten.shrink_to(2 * WRITE_BYTES);
                let has_room = bytes.load(Relaxed) < MAX_QUEUED_BYTES / 2;
                let lost = if has_room { lost.swap(0, Relaxed) } else { 0 };
                if std::mem::take(&mut self.is_failing) || lost > 0 {
                    tracing::warn!(lost, "the audit file is written again");
                }
            }
            Err(error) => {
                if !std::mem::replace(&mut self.is_failing, true) {
                    tracing::error!("the audit file cannot be written: {error}");
                }
            }
        }
        outcome.map_err(|error| error.kind())
    }
}
