//! Runs recorded calls through another configuration.
//!
//! The log is read a page at a time, in the order of its commits. The page's calls are judged one
//! by one, and then their quota is weighed in one go, which is sound since no plugin sees a counter.

mod candidate;
mod definitions;
mod judge;
mod recorded;
pub mod report;

use candidate::Candidate;
use definitions::Definitions;
use recorded::Recorded;
use report::{Report, Skip, Tally};
use wicket_host::{Host, LoadError};
use wicket_store::audit::{Entry, Filter, Seek};
use wicket_store::{Scratch, Store, StoreError};

use crate::config::{Config, ConfigError};

/// A call that came this many milliseconds after another may still have taken its quota first.
const MAX_OVERTAKING: u64 = 60_000;

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("the policy of the grant {0:?} cannot be loaded: {1}")]
    Grant(String, LoadError),
    #[error("the candidate has no server named {0:?}")]
    UnknownServer(String),
}

/// The calls to report on. Others are replayed too, where they bear on these.
pub struct Selection {
    pub since: Option<u64>,
    pub until: Option<u64>,
    pub server: Option<String>,
}

impl Selection {
    fn has(&self, row: &Recorded) -> bool {
        let time = row.0.time.0.cast_unsigned();
        (self.since.unwrap_or(0)..self.until.unwrap_or(u64::MAX)).contains(&time)
            && self.server.as_ref().is_none_or(|server| server == row.server())
    }
}

struct Replay {
    candidate: Candidate,
    definitions: Definitions,
    scratch: Scratch,
    selection: Selection,
    tally: Tally,
}

/// `has_policy` tells whether the first plugin of a configuration without servers is a policy.
pub async fn run(
    config: Config,
    has_policy: bool,
    host: Host,
    log: Store,
    selection: Selection,
) -> Result<Report, ReplayError> {
    let is_policy_alone = config.servers.is_empty();
    if let Some(server) = selection.server.as_ref().filter(|_| !is_policy_alone)
        && !config.servers.iter().any(|it| it.name == *server)
    {
        return Err(ReplayError::UnknownServer(server.clone()));
    }
    let filter = Filter {
        until: selection.until.map(|until| until.saturating_add(MAX_OVERTAKING)),
        server: selection.server.clone().filter(|_| is_policy_alone),
        ..Filter::default()
    };
    let scratch = Scratch::new()?;
    let candidate = Candidate::load(config, has_policy, host, &log, &scratch).await?;
    let definitions = Definitions::new(&log, candidate.reads_definitions()).await?;
    let mut replay = Replay { candidate, definitions, scratch, selection, tally: Tally::default() };

    let read = |seek| {
        let (log, filter) = (log.clone(), filter.clone());
        tokio::spawn(async move { log.search_audit(filter, seek, usize::MAX).await })
    };
    let (mut reading, mut end) = (Some(read(Seek::OLDEST)), None);
    while let Some(task) = reading {
        let mut page = task.await.map_err(|_| StoreError::Stopped)??;
        // A busy gateway must not keep the replay going for ever.
        let end = *end.get_or_insert(page.newest);
        reading = page.next.filter(|next| matches!(next, Seek::After(id) if *id < end)).map(read);
        page.entries.retain(|entry| entry.id <= end && entry.call.is_some());
        replay.page(page.entries).await?;
    }
    Ok(replay.tally.into_report(replay.candidate.into_notes()))
}

impl Replay {
    async fn page(&mut self, entries: Vec<Entry>) -> Result<(), ReplayError> {
        let (mut judged, mut demands) = (Vec::new(), Vec::new());
        for row in entries.into_iter().map(Recorded) {
            self.scratch.clock.set(row.0.time.0.cast_unsigned());
            let judgement = match row.skip() {
                Some(why) => Err(why),
                None => judge::judge(&mut self.candidate, &mut self.definitions, &row)
                    .await?
                    .ok_or(Skip::UnknownServer),
            };
            match judgement {
                Ok((judgement, demand)) => {
                    judged.push((row, judgement));
                    demands.push(demand);
                }
                Err(why) if self.selection.has(&row) => self.tally.skip(why),
                Err(_) => {}
            }
        }
        for ((row, judgement), exceeded) in judged.into_iter().zip(self.scratch.meet(&demands)?) {
            if self.selection.has(&row) {
                let (finding, message) = judgement.compare(&row, exceeded);
                self.tally.add(&row, finding, message);
            }
        }
        Ok(())
    }
}
