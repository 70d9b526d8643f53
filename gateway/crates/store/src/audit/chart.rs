//! Counts calls by outcome over time.

use serde::Serialize;

use crate::{Moment, Outcome};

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

/// In the order of their codes, which is part of the file's format.
pub const COUNTED: [Outcome; 5] =
    [Outcome::Allowed, Outcome::Denied, Outcome::Limited, Outcome::Held, Outcome::Failed];

/// Calls that were allowed, denied, limited, held and failed.
pub type Counts = [u64; COUNTED.len()];

/// The index of `outcome` in [`Counts`].
pub fn code(outcome: &[u8]) -> Option<usize> {
    COUNTED.iter().position(|counted| counted.into_str().as_bytes() == outcome)
}

/// Times are in milliseconds.
pub struct Axis {
    pub since: i64,
    pub start: i64,
    pub width: i64,
    pub buckets: Vec<Counts>,
}

impl Axis {
    pub fn new(since: i64, now: i64) -> Self {
        let first = since.min(now);
        let least = (now - first) / 1000 / MAX_BUCKETS + 1;
        let seconds = WIDTHS.into_iter().find(|&width| width >= least);
        let width = 1000 * seconds.unwrap_or((least + DAY - 1) / DAY * DAY);
        let start = first / width * width;
        let buckets = vec![Counts::default(); ((now - start) / width + 1) as usize];
        Self { since, start, width, buckets }
    }

    pub fn end(&self) -> i64 {
        self.start + self.width * self.buckets.len() as i64
    }

    pub fn bucket_of(&self, time: i64) -> Option<usize> {
        (self.since..self.end())
            .contains(&time)
            .then(|| ((time - self.start) / self.width) as usize)
    }

    pub fn into_chart(self) -> Chart {
        let buckets = self.buckets.into_iter().zip(0..).map(|(counts, index)| {
            let [allowed, denied, limited, held, failed] = counts;
            let time = Moment(self.start + index * self.width);
            Bucket { time, allowed, denied, limited, held, failed }
        });
        Chart { bucket_seconds: self.width / 1000, buckets: buckets.collect() }
    }
}
