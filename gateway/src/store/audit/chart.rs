//! Counts calls by outcome over time.
//!
//! A block that lies within one bucket is counted from its tally. So the rows that are read are
//! about a block for each bucket, however long the log is.

use rusqlite::{Connection, Result, params};
use serde::Serialize;

use super::blocks::{self, ROWS};
use super::retention::{self, Retention};
use super::tally::{self, Counts};
use crate::store::database::number;
use crate::store::text::bounded;
use crate::store::{Moment, Store, StoreError};

/// Lets an hour have buckets of a minute, and keeps a bar visible on a phone.
const MAX_BUCKETS: i64 = 70;

const DAY: i64 = 86_400;

/// Widths in seconds that fall on round times. Wider buckets are whole days.
const WIDTHS: [i64; 23] = [
    1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 3600, 7200, 10_800,
    14_400, 21_600, 28_800, 43_200,
];

#[derive(Debug, Serialize)]
pub struct Chart {
    pub bucket_seconds: i64,
    /// Oldest first. The last holds the present.
    pub buckets: Vec<Bucket>,
}

#[derive(Debug, Serialize)]
pub struct Bucket {
    /// Its start, a multiple of its width since the Unix epoch.
    pub time: Moment,
    pub allowed: u64,
    pub denied: u64,
    pub limited: u64,
    pub held: u64,
    pub failed: u64,
}

impl Store {
    /// Counts the calls from `since` on. Events are left out.
    pub async fn chart_audit(
        &self,
        since: u64,
        server: Option<&str>,
        grant: Option<&str>,
    ) -> Result<Chart, StoreError> {
        let [server, grant] = [server, grant].map(|name| name.map(|it| bounded(it).into_owned()));
        let since = i64::try_from(since).unwrap_or(i64::MAX);
        self.read(move |db, now| {
            let mut axis = Axis::new(since, now);
            count(db, now, &mut axis, server.as_deref(), grant.as_deref())?;
            Ok(axis.into_chart())
        })
        .await
    }
}

/// Times are in milliseconds.
struct Axis {
    since: i64,
    start: i64,
    width: i64,
    buckets: Vec<Counts>,
}

impl Axis {
    fn new(since: i64, now: i64) -> Self {
        let first = since.min(now);
        let least = (now - first) / 1000 / MAX_BUCKETS + 1;
        let seconds = WIDTHS.into_iter().find(|&width| width >= least);
        let width = 1000 * seconds.unwrap_or((least + DAY - 1) / DAY * DAY);
        let start = first / width * width;
        let buckets = vec![Counts::default(); ((now - start) / width + 1) as usize];
        Self { since, start, width, buckets }
    }

    fn end(&self) -> i64 {
        self.start + self.width * self.buckets.len() as i64
    }

    fn bucket_of(&self, time: i64) -> Option<usize> {
        (self.since..self.end())
            .contains(&time)
            .then(|| ((time - self.start) / self.width) as usize)
    }

    fn into_chart(self) -> Chart {
        let buckets = self.buckets.into_iter().zip(0..).map(|(counts, index)| {
            let [allowed, denied, limited, held, failed] = counts;
            let time = Moment(self.start + index * self.width);
            Bucket { time, allowed, denied, limited, held, failed }
        });
        Chart { bucket_seconds: self.width / 1000, buckets: buckets.collect() }
    }
}

fn count(
    db: &Connection,
    now: i64,
    axis: &mut Axis,
    server: Option<&str>,
    grant: Option<&str>,
) -> Result<()> {
    let mut select = db.prepare_cached(
        "SELECT time, outcome FROM audit WHERE id BETWEEN ?1 AND ?2 AND call IS NOT NULL
         AND (?3 IS NULL OR server = ?3) AND (?4 IS NULL OR grant_name = ?4)",
    )?;
    let mut count_rows = |axis: &mut Axis, first: i64, last: i64| -> Result<()> {
        let mut rows = select.query(params![first, last, server, grant])?;
        while let Some(row) = rows.next()? {
            let code = tally::code(row.get_ref(1)?.as_bytes()?);
            if let Some((bucket, code)) = axis.bucket_of(row.get(0)?).zip(code) {
                axis.buckets[bucket][code] += 1;
            }
        }
        Ok(())
    };

    // A tally still counts the rows that retention has since taken from its block.
    let oldest_block = number(db, "SELECT ifnull(min(id), 0) FROM audit")? / ROWS;
    let too_old = now - retention::in_force(db, Retention::ON_DISK, now)?.age.as_millis() as i64;

    let mut summaries = db.prepare_cached(
        "SELECT block, earliest, latest, servers, grants, calls FROM audit_blocks
         WHERE latest >= ? AND earliest < ?",
    )?;
    let mut summaries = summaries.query([axis.since, axis.end()])?;
    while let Some(summary) = summaries.next()? {
        let (block, earliest, latest): (i64, i64, i64) =
            (summary.get(0)?, summary.get(1)?, summary.get(2)?);
        let blob = |column: usize| -> Result<&[u8]> { Ok(summary.get_ref(column)?.as_blob()?) };
        let counts = tally::count([blob(3)?, blob(4)?, blob(5)?], server, grant);
        if counts == Counts::default() {
            continue;
        }
        let is_whole = block > oldest_block && earliest >= too_old;
        match axis.bucket_of(earliest) {
            Some(bucket) if is_whole && axis.bucket_of(latest) == Some(bucket) => {
                axis.buckets[bucket].iter_mut().zip(counts).for_each(|(sum, more)| *sum += more);
            }
            _ => count_rows(axis, block * ROWS, blocks::last_id(block))?,
        }
    }
    count_rows(axis, blocks::first_unsummarised(db)?, i64::MAX)
}
