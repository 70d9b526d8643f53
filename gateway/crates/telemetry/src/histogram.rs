//! A histogram of durations. The Prometheus library's own takes a lock for each one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Upper bounds, in microseconds.
pub(super) type Bounds = [u64; 14];

pub(super) struct Histogram {
    bounds: &'static Bounds,
    /// The last is for what exceeds every bound.
    counts: [AtomicU64; 15],
    /// In nanoseconds, a thousand slow calls at a time would overflow it within a year.
    micros: AtomicU64,
}

impl Histogram {
    pub fn new(bounds: &'static Bounds) -> Self {
        Self { bounds, counts: Default::default(), micros: AtomicU64::new(0) }
    }

    pub fn observe(&self, time: Duration) {
        let micros = (time.as_nanos() as u64).saturating_add(500) / 1000;
        self.counts[self.bounds.partition_point(|bound| *bound < micros)].fetch_add(1, Relaxed);
        self.micros.fetch_add(micros, Relaxed);
    }

    pub fn seconds(&self) -> f64 {
        self.micros.load(Relaxed) as f64 / 1e6
    }

    /// Each bound in seconds, with the count between it and the one before.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        let bounds = self.bounds.iter().map(|bound| *bound as f64 / 1e6).chain([f64::INFINITY]);
        bounds.zip(self.counts.iter().map(|count| count.load(Relaxed))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_belongs_to_its_bucket() {
        let histogram = Histogram::new(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 1000]);
        for micros in [0, 1, 1000, 1001] {
            histogram.observe(Duration::from_micros(micros));
        }
        let used: Vec<_> = histogram.buckets().into_iter().filter(|it| it.1 > 0).collect();
        assert_eq!(used, [(0.000_001, 2), (0.001, 1), (f64::INFINITY, 1)]);
        assert_eq!(histogram.seconds(), 0.002_002);
    }
}
