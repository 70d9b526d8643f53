//! The thread that formats lines and writes them, and its queue.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use tokio::sync::oneshot;

use super::file::AuditFile;
use super::line::Line;

/// What may wait for the file: some 30,000 lines without values.
const MAX_QUEUED_BYTES: usize = 64 << 20;

/// One write takes the lines that wait, until it has passed this size.
const WRITE_BYTES: usize = 256 << 10;

/// A healthy file takes microseconds. A pipe that nobody reads would take for ever.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Writer {
    queue: Sender<Job>,
    backlog: Arc<Backlog>,
}

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    /// Lines that were neither written nor yet owned up to.
    lost: AtomicUsize,
}

struct Job {
    line: Option<Box<Line>>,
    written: Option<oneshot::Sender<Result<(), io::ErrorKind>>>,
}

impl Writer {
    pub fn start(file: AuditFile) -> io::Result<Self> {
        let (queue, jobs) = mpsc::channel();
        let backlog = Arc::<Backlog>::default();
        let shared = backlog.clone();
        std::thread::Builder::new()
            .name("wicket-audit".into())
            .spawn(move || run(file, &jobs, &shared))?;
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

fn run(mut file: AuditFile, jobs: &Receiver<Job>, backlog: &Backlog) {
    let mut is_failing = false;
    while let Ok(first) = jobs.recv() {
        let (mut text, mut waiting, mut lines) = (String::new(), Vec::new(), 0);
        for job in std::iter::once(first).chain(jobs.try_iter()) {
            backlog.bytes.fetch_sub(job.weight(), Relaxed);
            // Whoever stopped waiting did not let the call go on.
            let is_wanted = job.written.as_ref().is_none_or(|it| !it.is_closed());
            match job.line.filter(|_| is_wanted).map(|line| line.to_json()) {
                Some(Ok(json)) => {
                    text.extend([json.as_str(), "\n"]);
                    lines += 1;
                }
                Some(Err(error)) => {
                    tracing::error!("a line of the audit file cannot be made: {error}");
                    continue;
                }
                None => {}
            }
            waiting.extend(job.written);
            if text.len() >= WRITE_BYTES {
                break;
            }
        }
        let outcome = if lines == 0 { Ok(()) } else { file.append(text.as_bytes()) };
        match &outcome {
            Ok(()) if lines == 0 => {}
            Ok(()) => {
                is_failing = false;
                if backlog.bytes.load(Relaxed) < MAX_QUEUED_BYTES / 2
                    && let lost @ 1.. = backlog.lost.swap(0, Relaxed)
                {
                    tracing::warn!(lost, "the audit file is written again");
                }
            }
            Err(error) => {
                backlog.lost.fetch_add(lines, Relaxed);
                if !std::mem::replace(&mut is_failing, true) {
                    tracing::error!("the audit file cannot be written: {error}");
                }
            }
        }
        let outcome = outcome.map_err(|error| error.kind());
        for written in waiting {
            let _ = written.send(outcome);
        }
    }
}
