//! Random histories of calls and refunds, against a model that keeps every hit in a list.

use futures_util::future::join_all;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;

const WINDOWS: [Window; 4] =
    [Window::Fixed(1), Window::Fixed(3), Window::Sliding(1), Window::Sliding(3)];

#[derive(Debug, Clone)]
struct Call {
    /// Added to the clock; may be negative.
    step: i64,
    /// An index into `WINDOWS`, the amount and the limit.
    charges: Vec<(usize, u64, u64)>,
}

struct Hit {
    call: usize,
    window: Window,
    time: u64,
    counted: u64,
    amount: u128,
}

#[derive(Default)]
struct Model {
    hits: Vec<Hit>,
}

impl Model {
    fn used(&self, window: Window, time: u64) -> u128 {
        let span = window.millis() as u64;
        let counts = |hit: &&Hit| match window {
            Window::Fixed(_) => hit.time / span == time / span,
            Window::Sliding(_) => hit.counted + span > time,
        };
        self.hits
            .iter()
            .filter(|hit| hit.window == window)
            .filter(counts)
            .map(|hit| hit.amount)
            .sum()
    }

    fn wait(&self, window: Window, time: u64, amount: u128, max: u128) -> u64 {
        let span = window.millis() as u64;
        let fits = |at: &u64| *at >= time && self.used(window, *at) + amount <= max;
        match window {
            _ if amount > max => u64::MAX,
            _ if fits(&time) => 0,
            Window::Fixed(_) => span - time % span,
            Window::Sliding(_) => {
                self.hits.iter().map(|hit| hit.counted + span).filter(fits).min().unwrap() - time
            }
        }
    }

    fn admit(
        &mut self,
        call: usize,
        time: u64,
        charges: &[(usize, u64, u64)],
    ) -> Result<(), (usize, Option<u64>)> {
        let sum = |counter| {
            charges
                .iter()
                .filter(|charge| charge.0 == counter)
                .map(|charge| u128::from(charge.1))
                .sum()
        };
        let waits = charges
            .iter()
            .map(|&(counter, _, max)| self.wait(WINDOWS[counter], time, sum(counter), max.into()));
        if let Some((index, wait @ 1..)) = waits.enumerate().rev().max_by_key(|&(_, wait)| wait) {
            return Err((index, (wait != u64::MAX).then_some(wait)));
        }
        for &(counter, amount, _) in charges.iter().filter(|charge| charge.1 > 0) {
            let window = WINDOWS[counter];
            let counted = self
                .hits
                .iter()
                .filter(|hit| hit.window == window)
                .map(|hit| hit.counted)
                .fold(time, u64::max);
            self.hits.push(Hit { call, window, time, counted, amount: amount.into() });
        }
        Ok(())
    }

    fn refund(&mut self, call: usize) {
        self.hits.iter_mut().filter(|hit| hit.call == call).for_each(|hit| hit.amount = 0);
    }

    /// The most that any window holds, going by nothing but the calls' own times.
    fn fullest_window(&self) -> u128 {
        let held = |last: &Hit| {
            let span = last.window.millis() as u64;
            let first = match last.window {
                Window::Fixed(_) => last.time / span * span,
                Window::Sliding(_) => last.time + 1 - span,
            };
            let within =
                |hit: &&Hit| hit.window == last.window && (first..=last.time).contains(&hit.time);
            self.hits.iter().filter(within).map(|hit| hit.amount).sum()
        };
        self.hits.iter().map(held).max().unwrap_or(0)
    }
}

const HIGHEST_LIMIT: u64 = 12;

fn call() -> impl Strategy<Value = Call> {
    let step = prop_oneof![6 => 0..120_i64, 2 => -3..3_i64, 2 => (-4..6_i64).prop_map(|quarters| quarters * 250), 1 => 999..1002_i64];
    let charge = (0..WINDOWS.len(), prop_oneof![4 => Just(1), 1 => 0..11_u64], 9..=HIGHEST_LIMIT);
    (step, vec(charge, 0..4)).prop_map(|(step, charges)| Call { step, charges })
}

const FIRST_TIME: u64 = 1_000_000;

/// A round may refund an earlier call, and then sends its calls at once, so that they share a batch.
type Round = (Option<usize>, Vec<Call>);

/// Calls count at their own times, unless the store goes by `store_clock`. That one stands still
/// for a round, and the store's time must not follow it back.
async fn check(store: Store, store_clock: Option<ManualClock>, rounds: Vec<Round>, unit: u64) {
    let (mut model, mut latest) = (Model::default(), 0);
    let (mut clock, mut calls, mut receipts) = (FIRST_TIME, 0, Vec::new());
    for (refunded, round) in rounds {
        let refunded = refunded
            .filter(|_| !receipts.is_empty())
            .map(|pick| receipts.remove(pick % receipts.len()));
        let refunded = refunded.map(|(call, receipt)| {
            model.refund(call);
            refund(&store, receipt)
        });
        let (mut expected, mut admissions) = (Vec::new(), Vec::new());
        let store_time = store_clock.as_ref().map(|store_clock| {
            let shown = clock.strict_add_signed(round.iter().map(|call| call.step).sum());
            store_clock.set(shown);
            latest = shown.max(latest);
            latest
        });
        for Call { step, charges } in round {
            (clock, calls) = (clock.strict_add_signed(step), calls + 1);
            let charges: Vec<_> = charges
                .iter()
                .map(|&(counter, amount, max)| (counter, amount * unit, max * unit))
                .collect();
            expected.push((calls, model.admit(calls, store_time.unwrap_or(clock), &charges)));
            let charges = charges
                .iter()
                .map(|&(counter, amount, max)| charge("calls", WINDOWS[counter], amount, max));
            admissions.push(store.admit(row(clock), charges.collect()));
        }
        let (_, admissions) = tokio::join!(biased; join_all(refunded), join_all(admissions));
        for (admission, (call, expected)) in admissions.into_iter().zip(expected) {
            assert_eq!(
                verdict(admission).map(|receipt| receipts.push((call, receipt))),
                expected,
                "call {call}"
            );
        }
        assert!(model.fullest_window() <= u128::from(HIGHEST_LIMIT * unit));
    }
}

fn check_histories(open: impl Fn() -> (Store, Option<ManualClock>)) {
    let rng_seed = RngSeed::Fixed(2026);
    let config =
        ProptestConfig { cases: 200, rng_seed, failure_persistence: None, ..Default::default() };
    let rounds = vec((proptest::option::weighted(0.4, any::<usize>()), vec(call(), 1..6)), 1..40);
    let unit = prop_oneof![Just(1), Just(u64::MAX / HIGHEST_LIMIT)];
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let outcome = TestRunner::new(config).run(&(rounds, unit), |(rounds, unit)| {
        let (store, clock) = open();
        runtime.block_on(check(store, clock, rounds, unit));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn sqlite_agrees_with_the_model() {
    check_histories(|| (Store::in_memory().unwrap(), None));
}

#[test]
fn redis_agrees_with_the_model() {
    let server = RedisServer::start();
    check_histories(|| {
        let (prefix, clock) = (wicket_base::token::unique().to_string(), clock_at(FIRST_TIME));
        (server.open(&prefix, Some(clock.clone())), Some(clock))
    });
}
