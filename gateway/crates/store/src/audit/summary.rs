//! Counts the rows that match a search, and their calls by status over time.

use std::collections::HashMap;

use serde::Serialize;

use super::Filter;
use super::chart::{Axis, Bucket, Chart};
use crate::Moment;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// Events included.
    pub rows: u64,
    /// Set if there were too many rows to read. Those before this time may be left out.
    pub counted_since: Option<Moment>,
    pub bucket_seconds: i64,
    /// Oldest first. The last holds the present.
    pub buckets: Vec<Calls>,
}

/// The calls of one span of time.
#[derive(Debug, Serialize)]
pub struct Calls {
    #[serde(flatten)]
    pub bucket: Bucket,
    pub withheld: u64,
}

/// Takes rows in any order.
pub struct Counting {
    /// Milliseconds, as in [`Axis`].
    pub start: i64,
    pub width: i64,
    summary: Summary,
    /// For each approval the bucket in which its call was last held, or `None` if the call went on
    /// to another row. The rows that a store may read bound it.
    approvals: HashMap<String, Option<usize>>,
}

impl Counting {
    pub fn new(filter: &Filter, now: i64) -> Self {
        let since = filter.since.map_or(0, |time| i64::try_from(time).unwrap_or(i64::MAX));
        let axis @ Axis { start, width, .. } = Axis::new(since, now);
        let Chart { bucket_seconds, buckets } = axis.into_chart();
        let buckets = buckets.into_iter().map(|bucket| Calls { bucket, withheld: 0 }).collect();
        let summary = Summary { rows: 0, counted_since: None, bucket_seconds, buckets };
        Self { start, width, summary, approvals: HashMap::new() }
    }

    pub fn bucket_of(&self, time: i64) -> usize {
        let index = usize::try_from((time - self.start) / self.width).unwrap_or(0);
        index.min(self.summary.buckets.len() - 1)
    }

    pub fn add_events(&mut self, rows: u64) {
        self.summary.rows += rows;
    }

    /// Rows of calls, in the bucket of `time`.
    pub fn add_calls(&mut self, time: i64, status: &str, approval: Option<&str>, rows: u64) {
        self.summary.rows += rows;
        let bucket = self.bucket_of(time);
        if let Some(approval) = approval {
            let held = self.approvals.entry(approval.into()).or_insert(Some(bucket));
            *held = held.filter(|_| status == "held").map(|last| last.max(bucket));
        }
        let Calls { bucket: calls, withheld } = &mut self.summary.buckets[bucket];
        match status {
            "allowed" => calls.allowed += rows,
            "denied" => calls.denied += rows,
            "limited" => calls.limited += rows,
            "held" if approval.is_none() => calls.held += rows,
            "failed" => calls.failed += rows,
            "withheld" => *withheld += rows,
            // An interrupted call counts by the row of its later round.
            _ => {}
        }
    }

    pub fn finish(mut self, counted_since: Option<i64>) -> Summary {
        for bucket in self.approvals.into_values().flatten() {
            self.summary.buckets[bucket].bucket.held += 1;
        }
        Summary { counted_since: counted_since.map(Moment), ..self.summary }
    }
}
