//! State in Redis, which several gateways share.
//!
//! All that must be atomic is a script in `lua/`. What calls ask for goes on a queue, and one worker
//! sends all that has gathered there as one script call. The worker and the connection have a thread
//! of their own, so that a busy gateway does not take its own delay for a stall of Redis.

mod admins;
mod approvals;
mod audit;
mod connection;
mod dial;
mod dsn;
mod fault;
pub mod fleet;
mod grants;
mod keys;
mod logins;
mod queue;
mod quotas;
mod restore;
mod rows;
mod script;
mod server;
mod sync;
mod upkeep;
mod worker;

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use tokio::sync::{Semaphore, oneshot};

pub use connection::{Connection, DEADLINE};
pub use dsn::Dsn;
use queue::{Job, Queue, Reply};
use script::{NOTHING, RECORDS, Scripts, UPKEEP};
use worker::Worker;

use super::history::Append;
use super::keys::{Key, Swap};
use super::model::{Settlement, Taken};
use super::{Admission, AuditRow, Cause, Charge, ManualClock, StoreError};

#[derive(Clone)]
pub struct Settings {
    pub dsn: Dsn,
    pub prefix: String,
    /// Trusted besides the system's roots.
    pub ca: Vec<CertificateDer<'static>>,
    /// For a replay, which must change nothing.
    pub is_read_only: bool,
    /// In place of Redis's own, for tests.
    pub clock: Option<ManualClock>,
}

impl Settings {
    pub fn new(dsn: Dsn, prefix: &str) -> Self {
        Self { dsn, prefix: prefix.into(), ca: Vec::new(), is_read_only: false, clock: None }
    }
}

#[derive(Clone)]
pub(super) struct Redis {
    scripts: Scripts,
    running: Arc<Running>,
}

/// Dropping it sends what is queued, and ends the thread.
struct Running {
    queue: Arc<Queue>,
    thread: Option<JoinHandle<()>>,
    /// About the server's settings, until they have been logged.
    warnings: Mutex<Vec<String>>,
    /// Room for the arguments of held calls on their way to Redis, in bytes.
    bulk: Semaphore,
}

type Opened = Result<(Scripts, Vec<String>), StoreError>;

impl Redis {
    pub fn open(settings: Settings) -> Result<Self, StoreError> {
        let address = settings.dsn.to_string();
        let queue = Arc::new(Queue::default());
        let (opened, opening) = mpsc::channel();
        let thread = thread::Builder::new().name("wicket-store".into()).spawn({
            let queue = queue.clone();
            move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    runtime.block_on(serve(settings, queue, opened));
                    // A name lookup may still be under way.
                    runtime.shutdown_background();
                }
                Err(error) => drop(opened.send(Err(error.into()))),
            }
        })?;
        let (scripts, warnings) = (opening.recv().map_err(|_| StoreError::Stopped)?)
            .map_err(|error| StoreError::Connect { address, reason: fault::cause(&error) })?;
        let (warnings, bulk) = (Mutex::new(warnings), Semaphore::new(approvals::MAX_BULK_BYTES));
        let running = Running { queue, thread: Some(thread), warnings, bulk };
        Ok(Self { scripts, running: Arc::new(running) })
    }

    pub fn connection(&self) -> &Connection {
        &self.scripts.connection
    }

    pub fn queue_depth(&self) -> usize {
        self.running.queue.depth()
    }

    pub async fn admit(
        &self,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Admission, StoreError> {
        self.run(|reply| Job::Admit { row, charges, reply }).await
    }

    pub async fn record(&self, row: AuditRow) -> Result<(), StoreError> {
        self.run(|reply| Job::Record { row, reply }).await
    }

    pub fn settle(&self, settlement: Settlement) {
        self.running.queue.settle(settlement);
    }

    pub async fn refund(
        &self,
        taken: Vec<Taken>,
        settlement: Settlement,
    ) -> Result<(), StoreError> {
        self.run(|reply| Job::Refund { taken, settlement, reply }).await
    }

    pub async fn get_key(&self, key: Key) -> Result<Option<String>, StoreError> {
        self.run(|reply| Job::GetKey { key, reply }).await
    }

    pub async fn swap_key(&self, swap: Swap) -> Result<bool, StoreError> {
        self.run(|reply| Job::SwapKey { swap, reply }).await
    }

    pub async fn append(&self, append: Append) -> Result<(), StoreError> {
        self.run(|reply| Job::Append { append, reply }).await
    }

    pub async fn history(&self, key: Key) -> Result<Vec<String>, StoreError> {
        self.run(|reply| Job::History { key, reply }).await
    }

    pub async fn flush(&self) -> Result<(), StoreError> {
        self.run(|reply| Job::Flush { reply }).await
    }

    async fn now(&self) -> Result<i64, StoreError> {
        self.scripts.run(&RECORDS, "time", NOTHING).await
    }

    async fn run<T>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        self.running.queue.push(job(reply))?;
        super::gathering::wake_after_others(self.running.queue.clone());
        answer.await.map_err(|_| StoreError::Stopped)?
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.queue.close();
        if let Some(thread) = self.thread.take() {
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

async fn serve(settings: Settings, queue: Arc<Queue>, opened: mpsc::Sender<Opened>) {
    let opening = open(&settings).await;
    drop(opened.send(opening.clone()));
    let Ok((scripts, _)) = opening else { return };
    if !settings.is_read_only {
        tokio::spawn(upkeep::keep_sweeping(scripts.clone()));
        tokio::spawn(upkeep::keep_probing(scripts.clone()));
    }
    Worker::new(scripts, queue).run().await;
}

async fn open(settings: &Settings) -> Opened {
    let scripts = Scripts::new(Connection::open(settings).await?, settings);
    if !scripts.run::<bool>(&UPKEEP, "open", NOTHING).await? {
        return Err(StoreError::Redis("it holds no state under this prefix".into()));
    }
    let about: String = scripts.connection.query(&redis::cmd("INFO")).await?;
    Ok((scripts, server::warnings(&about)))
}
