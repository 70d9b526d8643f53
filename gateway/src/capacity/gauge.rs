//! A count with a cap, and the claims that make it up.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Cap, Full};

pub struct Gauge {
    cap: Cap,
    used: AtomicUsize,
    limit: AtomicUsize,
}

impl Gauge {
    pub const fn new(cap: Cap) -> Self {
        Self { cap, used: AtomicUsize::new(0), limit: AtomicUsize::new(usize::MAX) }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub(super) fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
    }

    pub fn reserve(&'static self, amount: usize) -> Result<Reservation, Full> {
        let mut reserve = self.reserve_anyway(0);
        reserve.grow_to(amount).map(|()| reserve)
    }

    /// For what is there already. It may pass the cap, and then keeps others out.
    pub fn reserve_anyway(&'static self, amount: usize) -> Reservation {
        if amount > 0 {
            self.used.fetch_add(amount, Relaxed);
        }
        Reservation { gauge: self, amount }
    }
}

/// Given back on drop.
pub struct Reservation {
    gauge: &'static Gauge,
    amount: usize,
}

impl Reservation {
    /// The only claim always has room, since waiting would make none.
    pub(super) fn grow_to(&mut self, amount: usize) -> Result<(), Full> {
        let Some(more) = amount.checked_sub(self.amount).filter(|more| *more > 0) else {
            return Ok(());
        };
        let Gauge { cap, used, limit } = self.gauge;
        let limit = limit.load(Relaxed);
        used.fetch_update(Relaxed, Relaxed, |used| {
            (used + more <= limit || used == self.amount).then_some(used + more)
        })
        .map_err(|_| cap.refuse(limit))?;
        self.amount = amount;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.amount > 0 {
            self.gauge.used.fetch_sub(self.amount, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_stay_within_the_limit_unless_alone() {
        static GAUGE: Gauge = Gauge::new(Cap::BufferedBytes);
        GAUGE.set_limit(10);
        let (mut first, second) = (GAUGE.reserve(6).unwrap(), GAUGE.reserve(4).unwrap());
        assert!(GAUGE.reserve(1).is_err() && first.grow_to(7).is_err());
        assert_eq!(GAUGE.used(), 10);
        drop(second);
        first.grow_to(50).unwrap();
        assert!(GAUGE.reserve(1).is_err());
        drop(first);
        assert_eq!(GAUGE.used(), 0);
    }
}
