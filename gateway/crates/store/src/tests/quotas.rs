//! Counters in SQLite, where a call counts at its own time, whatever the clock says.

use futures_util::future::join_all;

use super::*;
use crate::sqlite::counters::GRACE;

const FIXED: Window = Window::Fixed(60);
const SLIDING: Window = Window::Sliding(60);

#[tokio::test]
async fn a_late_call_cannot_overfill_the_window_that_it_belongs_to() {
    let (store, start) = (Store::in_memory().unwrap(), this_minute());
    for window in [FIXED, SLIDING] {
        take(&store, start, window, 2, 2).await.unwrap();
        take(&store, start + MINUTE, window, 1, 2).await.unwrap();
        assert_eq!(take(&store, start + MINUTE - 1, window, 1, 2).await.unwrap_err(), Some(1));
        take(&store, start + MINUTE, window, 1, 2).await.unwrap();
        assert_eq!(take(&store, start + MINUTE, window, 1, 2).await.unwrap_err(), Some(MINUTE));
    }
}

#[tokio::test]
async fn a_clock_that_was_years_ahead_costs_one_window() {
    let (store, present) = (Store::in_memory().unwrap(), this_minute() + 2 * MINUTE);
    take(&store, present + 10 * 365 * 1440 * MINUTE, SLIDING, 1, 1).await.unwrap();
    assert_eq!(take(&store, present, SLIDING, 1, 1).await.unwrap_err(), Some(MINUTE));
    take(&store, present + MINUTE, SLIDING, 1, 1).await.unwrap();
}

#[tokio::test]
async fn a_refund_does_not_reach_a_counter_that_was_made_anew() {
    let (state, start) = (Fixture::new(), this_minute());
    for window in [FIXED, SLIDING] {
        let old = take(&state.store, start, window, 1, 1).await.unwrap();
        state.sweep_in(10 * MINUTE, Retention::ON_DISK, 100);
        take(&state.store, start, window, 1, 1).await.unwrap();
        refund(&state.store, old).await;
        assert_eq!(take(&state.store, start, window, 1, 1).await.unwrap_err(), Some(MINUTE));
    }
}

#[tokio::test]
async fn extreme_values_do_not_overflow() {
    let store = Store::in_memory().unwrap();
    for window in [Window::Fixed(u32::MAX), Window::Sliding(u32::MAX)] {
        let all = charge("calls", window, u64::MAX, u64::MAX);
        assert_eq!(
            verdict(store.admit(row(0), vec![all.clone(), all]).await).unwrap_err(),
            (0, None)
        );
        for time in [0, u64::MAX] {
            take(&store, time, window, u64::MAX, u64::MAX).await.unwrap();
            assert!(take(&store, time, window, 1, u64::MAX).await.unwrap_err().is_some());
        }
    }
}

#[tokio::test]
async fn a_window_of_no_length_is_refused() {
    let store = Store::in_memory().unwrap();
    for window in [Window::Fixed(0), Window::Sliding(0)] {
        let error = store.admit(row(0), vec![charge("calls", window, 1, 1)]).await.unwrap_err();
        assert_eq!(error.to_string(), r#"the counter "calls" has a window of 0 seconds"#);
    }
}

#[tokio::test]
async fn counters_that_differ_in_anything_are_apart() {
    let (store, (base, cause)) = (Store::in_memory().unwrap(), charge("calls", FIXED, 1, 1));
    let like = || base.counter.clone();
    let mut counters = vec![like(), Counter { plugin: "other".into(), ..like() }];
    counters.extend([SLIDING, Window::Fixed(30)].map(|window| Counter { window, ..like() }));
    counters.extend(["a", "b"].map(|end| Counter { name: "é".repeat(5000) + end, ..like() }));
    let mut scopes = vec![Scope::Server("a".into()), Scope::Server("".into())];
    for (server, holder) in [("a", "b"), ("a", "c"), ("ab", ""), ("c", "b")] {
        scopes.push(Scope::Session { server: server.into(), session: holder.into() });
        scopes.push(Scope::Grant { server: server.into(), grant: holder.into() });
    }
    counters.extend(scopes.into_iter().map(|scope| Counter { scope, ..like() }));
    for fits in [true, false] {
        for counter in &counters {
            let charges = vec![(Charge { counter: counter.clone(), ..base }, cause.clone())];
            assert_eq!(verdict(store.admit(row(0), charges).await).is_ok(), fits, "{counter:?}");
        }
    }
}

#[tokio::test]
async fn expired_counters_are_removed_in_steps() {
    let (state, start) = (Fixture::new(), this_minute());
    join_all((0..25).map(|call| take(&state.store, start + call, SLIDING, 1, 99))).await;
    take(&state.store, start, FIXED, 1, 1).await.unwrap();
    take(&state.store, start, Window::Sliding(3600), 1, 1).await.unwrap();
    let rows = || state.count("counters") + state.count("hits");

    assert!(!state.sweep_in(2 * MINUTE, Retention::ON_DISK, 10));
    assert_eq!(rows(), 29);
    for (left, more) in [(19, true), (9, true), (2, false)] {
        assert_eq!(state.sweep_in(10 * MINUTE, Retention::ON_DISK, 10), more);
        assert_eq!(rows(), left);
    }
    assert!(take(&state.store, start + 10 * MINUTE, Window::Sliding(3600), 1, 1).await.is_err());
}

#[tokio::test]
async fn a_counter_in_constant_use_sheds_its_old_hits() {
    let (state, start) = (Fixture::new(), this_minute());
    for second in 0..1000 {
        take(&state.store, start + second * 1000, SLIDING, 1, 60).await.unwrap();
    }
    assert_eq!(state.count("hits"), 60 + GRACE / 1000 + 1);
}
