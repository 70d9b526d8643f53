//! Random histories of calls and refunds, against a model that keeps every hit and use in a list.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;
use crate::model::REFUNDABLE_USES;

const WINDOWS: [Window; 4] =
    [Window::Fixed(1), Window::Fixed(3), Window::Sliding(1), Window::Sliding(3)];

#[derive(Debug, Clone)]
struct Call {
    /// Added to the clock; may be negative.
    step: i64,
    charges: Vec<Ask>,
}

#[derive(Debug, Clone, Copy)]
enum Ask {
    /// The window, the amount and the limit.
    Amount(Window, u64, u64),
    /// The window, the member's number and the limit.
    Member(Window, u64, u64),
}

struct Use {
    call: usize,
    window: Window,
    member: u64,
    counted: u64,
    is_refundable: bool,
    is_refunded: bool,
}

struct Hit {
    call: usize,
    window: Window,
    time: u64,
    counted: u64,
    amount: u128,
}

impl Use {
    fn counts(&self, window: Window, time: u64) -> bool {
        let span = window.millis() as u64;
        let is_within = match window {
            Window::Fixed(_) => self.counted / span == time / span,
            Window::Sliding(_) => self.counted + span > time,
        };
        self.window == window && is_within && !self.is_refunded
    }
}

#[derive(Default)]
struct Model {
    hits: Vec<Hit>,
    uses: Vec<Use>,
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

    /// A sliding counter of members never goes back in time.
    fn counted(&self, window: Window, time: u64) -> u64 {
        let uses = self.uses.iter().filter(|it| it.window == window);
        match window {
            Window::Fixed(_) => time,
            Window::Sliding(_) => uses.map(|it| it.counted).fold(time, u64::max),
        }
    }

    fn members(&self, window: Window, time: u64) -> BTreeSet<u64> {
        self.uses.iter().filter(|it| it.counts(window, time)).map(|it| it.member).collect()
    }

    fn wait_for_member(
        &self,
        window: Window,
        time: u64,
        member: u64,
        wanted: &BTreeSet<u64>,
        max: usize,
    ) -> u64 {
        let (span, counted) = (window.millis() as u64, self.counted(window, time));
        let fits =
            |at: &u64| *at >= counted && self.members(window, *at).union(wanted).count() <= max;
        match window {
            _ if self.members(window, counted).contains(&member) || fits(&counted) => 0,
            _ if wanted.len() > max => u64::MAX,
            Window::Fixed(_) => span - time % span,
            Window::Sliding(_) => {
                self.uses.iter().map(|it| it.counted + span).filter(fits).min().unwrap() - time
            }
        }
    }

    fn add_use(&mut self, call: usize, window: Window, time: u64, member: u64) {
        if self.uses.iter().any(|it| (it.call, it.window, it.member) == (call, window, member)) {
            return;
        }
        let counted = self.counted(window, time);
        self.uses.push(Use {
            call,
            window,
            member,
            counted,
            is_refundable: true,
            is_refunded: false,
        });
        let own =
            self.uses.iter_mut().filter(|it| it.member == member && it.counts(window, counted));
        own.rev().skip(REFUNDABLE_USES).for_each(|it| it.is_refundable = false);
    }

    fn admit(
        &mut self,
        call: usize,
        time: u64,
        charges: &[Ask],
    ) -> Result<(), (usize, Option<u64>)> {
        let sum = |of| {
            let amounts = charges.iter().map(|ask| match *ask {
                Ask::Amount(window, amount, _) if window == of => u128::from(amount),
                _ => 0,
            });
            amounts.sum()
        };
        let wanted = |of| {
            let members = charges.iter().filter_map(|ask| match *ask {
                Ask::Member(window, member, _) if window == of => Some(member),
                _ => None,
            });
            members.collect()
        };
        let waits = charges.iter().map(|ask| match *ask {
            Ask::Amount(window, _, max) => self.wait(window, time, sum(window), max.into()),
            Ask::Member(window, member, max) => {
                self.wait_for_member(window, time, member, &wanted(window), max as usize)
            }
        });
        if let Some((index, wait @ 1..)) = waits.enumerate().rev().max_by_key(|&(_, wait)| wait) {
            return Err((index, (wait != u64::MAX).then_some(wait)));
        }
        for ask in charges {
            let (window, amount) = match *ask {
                Ask::Amount(_, 0, _) => continue,
                Ask::Amount(window, amount, _) => (window, amount),
                Ask::Member(window, member, _) => {
                    self.add_use(call, window, time, member);
                    continue;
                }
            };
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
        let uses = self.uses.iter_mut().filter(|it| it.call == call);
        uses.for_each(|it| it.is_refunded = it.is_refundable);
    }

    /// The most different members that any window holds.
    fn most_members(&self) -> usize {
        let held = |last: &Use| {
            let within =
                |it: &&Use| it.counted <= last.counted && it.counts(last.window, last.counted);
            self.uses.iter().filter(within).map(|it| it.member).collect::<BTreeSet<_>>().len()
        };
        self.uses.iter().map(held).max().unwrap_or(0)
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
const MOST_MEMBERS: u64 = 4;

/// So many of ten charges have a member.
fn call(with_member: u8) -> impl Strategy<Value = Call> {
    let step = prop_oneof![6 => 0..120_i64, 2 => -3..3_i64, 2 => (-4..6_i64).prop_map(|quarters| quarters * 250), 1 => 999..1002_i64];
    let amount = (prop_oneof![4 => Just(1), 1 => 0..11_u64], 9..=HIGHEST_LIMIT);
    // One member is used often, so that it has more uses than can be refunded.
    let member = (prop_oneof![Just(0), 0..7_u64], 2..=MOST_MEMBERS);
    let charge = (0..WINDOWS.len(), 0..10_u8, amount, member).prop_map(
        move |(window, pick, (amount, max), (member, most))| {
            if pick < with_member {
                Ask::Member(WINDOWS[window], member, most)
            } else {
                Ask::Amount(WINDOWS[window], amount, max)
            }
        },
    );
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
                .map(|ask| match *ask {
                    Ask::Amount(window, amount, max) => {
                        Ask::Amount(window, amount * unit, max * unit)
                    }
                    Ask::Member(..) => *ask,
                })
                .collect();
            expected.push((calls, model.admit(calls, store_time.unwrap_or(clock), &charges)));
            let charges = charges.iter().map(|ask| match *ask {
                Ask::Amount(window, amount, max) => charge("calls", window, amount, max),
                Ask::Member(window, number, max) => member(window, number, max),
            });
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
        assert!(model.most_members() as u64 <= MOST_MEMBERS);
    }
}

fn check_histories(with_member: u8, open: impl Fn() -> (Store, Option<ManualClock>)) {
    let rng_seed = RngSeed::Fixed(2026);
    let config =
        ProptestConfig { cases: 200, rng_seed, failure_persistence: None, ..Default::default() };
    let rounds =
        vec((proptest::option::weighted(0.4, any::<usize>()), vec(call(with_member), 1..6)), 1..40);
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
    for with_member in [0, 8] {
        check_histories(with_member, || (Store::in_memory().unwrap(), None));
    }
}

#[test]
fn redis_agrees_with_the_model() {
    let server = RedisServer::start();
    for with_member in [0, 8] {
        check_histories(with_member, || {
            let (prefix, clock) = (wicket_base::token::unique().to_string(), clock_at(FIRST_TIME));
            (server.open(&prefix, Some(clock.clone())), Some(clock))
        });
    }
}
