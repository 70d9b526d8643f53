//! What counters of members leave in each store, and how a replay counts them.

use super::*;
use crate::{Demand, Scratch};

const FIXED: Window = Window::Fixed(60);
const SLIDING: Window = Window::Sliding(60);

/// Makes 300 counters of each kind and window, as a limit for each value does.
async fn use_many_counters(store: &Store, time: u64) {
    for number in 0..300 {
        let charges = [FIXED, SLIDING].into_iter().flat_map(|window| {
            let (plain, cause) = charge(&format!("value {number}"), window, 1, 1);
            [(Charge { member: Some([1; 16]), ..plain.clone() }, cause.clone()), (plain, cause)]
        });
        verdict(store.admit(row(time), charges.collect()).await).unwrap();
    }
}

#[tokio::test]
async fn sqlite_removes_many_expired_counters() {
    let state = Fixture::new();
    use_many_counters(&state.store, crate::clock::now() as u64).await;
    let rows = || ["counters", "hits", "member_counters", "members"].map(|it| state.count(it));
    assert!(!state.sweep_in(2 * MINUTE, Retention::ON_DISK, 100));
    assert_eq!(rows(), [600, 300, 600, 600]);
    while state.sweep_in(10 * MINUTE, Retention::ON_DISK, 100) {}
    assert_eq!(rows(), [0; 4]);
}

#[tokio::test]
async fn redis_removes_many_expired_counters() {
    let (server, clock) = (RedisServer::start(), clock_at(START));
    use_many_counters(&server.open("", Some(clock.clone())), START).await;
    let count = |kind| server.query::<Vec<String>>(("KEYS", format!("wicket::{kind}"))).len();
    let keys = || ["counters", "counter:*", "hits:*", "members:*", "uses:*"].map(count);
    assert_eq!(keys(), [1, 1200, 300, 600, 600]);
    // In two steps, so that the time is not in doubt.
    clock.set(START + 4 * MINUTE);
    let _sweeping = server.open("", Some(clock.clone()));
    clock.set(START + 8 * MINUTE);
    eventually(|| keys() == [0; 5]).await;
}

#[tokio::test]
async fn a_counter_that_is_half_swept_still_counts_right() {
    let (state, start) = (Fixture::new(), this_minute());
    use_members(&state.store, start, SLIDING, 0..10, 10).await.unwrap();
    assert!(state.sweep_in(10 * MINUTE, Retention::ON_DISK, 4));
    assert_eq!((state.count("members"), state.query("SELECT size FROM member_counters")), (6, 6));
    let later = start + 10 * MINUTE;
    use_members(&state.store, later, SLIDING, 10..20, 10).await.unwrap();
    assert_eq!(use_members(&state.store, later, SLIDING, [0], 10).await.unwrap_err(), Some(MINUTE));
}

#[tokio::test]
async fn a_counter_in_constant_use_stores_no_more_than_its_limit() {
    let (state, server, clock) = (Fixture::new(), RedisServer::start(), clock_at(START));
    for store in [&state.store, &server.open("", Some(clock.clone()))] {
        for step in 0..100 {
            let time = START + step * 30_000;
            clock.set(time);
            use_members(store, time, SLIDING, [0, step], 5).await.unwrap();
        }
    }
    let most_uses = crate::model::REFUNDABLE_USES + 1;
    assert_eq!(state.count("members"), 5);
    assert_eq!(state.query::<i64>("SELECT max(length(uses)) FROM members"), most_uses as i64 * 16);

    let key = |pattern| server.query::<Vec<String>>(("KEYS", pattern)).remove(0);
    assert_eq!(server.query::<u64>(("ZCARD", key("wicket::members:*"))), 5);
    let uses: Vec<String> = server.query(("HVALS", key("wicket::uses:*")));
    assert_eq!(
        (uses.len(), uses.iter().map(|it| it.split(' ').count()).max()),
        (5, Some(most_uses))
    );
}

#[tokio::test]
async fn a_refund_does_not_reach_a_counter_that_was_made_anew() {
    let (state, start) = (Fixture::new(), this_minute());
    for window in [FIXED, SLIDING] {
        let call = |number| use_members(&state.store, start, window, [number], 1);
        let old = call(1).await.unwrap();
        state.sweep_in(10 * MINUTE, Retention::ON_DISK, 100);
        call(1).await.unwrap();
        refund(&state.store, old).await;
        assert_eq!(call(2).await.unwrap_err(), Some(MINUTE));
    }
}

#[test]
fn a_replay_counts_members() {
    // The time, the member, whether the call runs, when it is refunded, and whether it fits.
    let calls = [
        (0, 1, false, None, true),
        (0, 2, true, Some(2), true),
        (0, 3, true, None, false),
        (0, 3, true, None, true),
        (MINUTE - 1, 4, true, None, false),
        (MINUTE, 4, true, None, true),
    ];
    let scratch = Scratch::new().unwrap();
    for (id, (after, number, runs, refunded_after, fits)) in (0..).zip(calls) {
        let (time, charges) = ((START + after) as i64, vec![member(SLIDING, number, 1)]);
        let causes = scratch.meet(&[Demand { id, time, charges, runs, refunded_after }]).unwrap();
        assert_eq!(causes[0].is_none(), fits, "call {id}");
    }
}
