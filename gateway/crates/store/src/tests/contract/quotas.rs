use super::*;
use crate::{Counter, PluginVerdict, Scope, ShadowCharges};

on_both_stores!(
    gateways_share_a_limit_exactly,
    a_call_takes_all_of_its_charges_or_none,
    charges_on_one_counter_add_up,
    the_longest_wait_is_the_one_reported,
    amounts_are_exact_to_64_bits,
    random_calls_and_refunds_add_up,
    a_window_frees_its_quota_and_a_late_refund_frees_no_more,
    counters_that_differ_in_anything_are_apart,
    a_window_of_no_length_is_refused,
    weighing_takes_nothing,
    a_shadow_counts_and_stops_nothing,
    an_abandoned_call_keeps_no_quota,
);

async fn gateways_share_a_limit_exactly(state: State) {
    let stores = state.pair();
    for window in [FIXED, SLIDING] {
        let calls = join_all((0..300).map(|call| take(&stores[call % 2], window, 1, 100))).await;
        assert_eq!(count(calls.iter().map(Result::is_ok)), 100);
    }
    let limited = Filter { outcome: Some("limited".into()), ..Filter::default() };
    assert_eq!(search(&state.store, limited).await.len(), 400);
}

async fn a_call_takes_all_of_its_charges_or_none(state: State) {
    let both = || vec![charge("calls", SLIDING, 1, 2), charge("narrow", FIXED, 1, 1)];
    admit(&state.store, both()).await.unwrap();
    assert_eq!(admit(&state.store, both()).await.unwrap_err().0, 1);
    take(&state.store, SLIDING, 1, 2).await.unwrap();
    take(&state.store, SLIDING, 1, 2).await.unwrap_err();
}

async fn charges_on_one_counter_add_up(state: State) {
    for window in [FIXED, SLIDING] {
        let twice = |max| vec![charge("calls", window, 2, 9), charge("calls", window, 2, max)];
        assert_eq!(admit(&state.store, twice(3)).await.unwrap_err(), (1, None));
        let receipt = admit(&state.store, twice(4)).await.unwrap();
        take(&state.store, window, 0, 3).await.unwrap_err();
        take(&state.store, window, 0, 4).await.unwrap();
        refund(&state.store, receipt).await;
        take(&state.store, window, 4, 4).await.unwrap();
    }
}

async fn the_longest_wait_is_the_one_reported(state: State) {
    let windows = [Window::Sliding(600), SLIDING, FIXED];
    let first = |n: usize| windows[..n].iter().map(|&it| charge("calls", it, 1, 1)).collect();
    let began = now();
    admit(&state.store, first(3)).await.unwrap();
    for (n, end) in [(1, began + 600_000), (2, began + 3_600_000), (3, u64::from(u32::MAX) * 1000)]
    {
        let (index, wait) = admit(&state.store, first(n)).await.unwrap_err();
        assert_eq!(index, n - 1);
        assert!((began + wait.unwrap()).abs_diff(end) <= now() - began + 1, "{wait:?}");
    }
    let hopeless = vec![charge("calls", FIXED, 1, 1), charge("other", SLIDING, 2, 1)];
    assert_eq!(admit(&state.store, hopeless).await.unwrap_err(), (1, None));
}

async fn amounts_are_exact_to_64_bits(state: State) {
    let store = &state.store;
    for window in [FIXED, SLIDING, Window::Sliding(u32::MAX)] {
        let all = charge("calls", window, u64::MAX, u64::MAX);
        assert_eq!(admit(store, vec![all.clone(), all]).await.unwrap_err(), (0, None));
        for max in [1 << 32, 1_000_000_000_000_000, (1 << 53) + 1, u64::MAX] {
            let most = take(store, window, max - 1, max).await.unwrap();
            assert!(take(store, window, 2, max).await.unwrap_err().is_some());
            let last = take(store, window, 1, max).await.unwrap();
            assert!(take(store, window, 1, max).await.unwrap_err().is_some());
            assert_eq!(store.quotas().await.unwrap().0[0].used, u128::from(max));
            refund(store, most).await;
            refund(store, last).await;
        }
    }
}

async fn random_calls_and_refunds_add_up(state: State) {
    let mut seed = 2026_u64;
    let mut random = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        seed
    };
    for window in [FIXED, SLIDING] {
        let mut held: Vec<(u64, Receipt)> = Vec::new();
        for step in 0..150 {
            if random() >> 62 == 0 && !held.is_empty() {
                let pick = (random() >> 32) as usize % held.len();
                refund(&state.store, held.swap_remove(pick).1).await;
            }
            let room = u64::MAX - held.iter().map(|(amount, _)| amount).sum::<u64>();
            let amount = [random() >> 3, random() >> 30, room, room.saturating_add(1)][step % 4];
            let taken = take(&state.store, window, amount, u64::MAX).await;
            assert_eq!(taken.is_ok(), amount <= room, "step {step}");
            held.extend(taken.map(|receipt| (amount, receipt)));
        }
    }
}

async fn a_window_frees_its_quota_and_a_late_refund_frees_no_more(state: State) {
    let store = &state.store;
    for window in [Window::Fixed(1), Window::Sliding(1)] {
        let began = now();
        let old = take(store, window, 1, 1).await.unwrap();
        eventually(async || take(store, window, 1, 1).await.is_ok()).await;
        let freed = if window == Window::Fixed(1) { began / 1000 * 1000 } else { began } + 1000;
        assert!(now() >= freed);
        refund(store, old).await;
        assert!(take(store, window, 1, 1).await.is_err() || now() >= freed + 1000);
    }
}

async fn counters_that_differ_in_anything_are_apart(state: State) {
    let (base, cause) = charge("calls", FIXED, 1, 1);
    let like = || base.counter.clone();
    let mut counters = vec![like(), Counter { plugin: "other".into(), ..like() }];
    let windows = [SLIDING, Window::Sliding(u32::MAX), Window::Fixed(u32::MAX - 1)];
    counters.extend(windows.map(|window| Counter { window, ..like() }));
    counters.extend(["a", "b"].map(|end| Counter { name: "é".repeat(5000) + end, ..like() }));
    let mut scopes = vec![Scope::Server("a".into()), Scope::Server("".into())];
    let pairs = [("a", "b"), ("ab", ""), ("a:b", "c"), ("a", "b:c"), ("a\0b", "c"), ("a", "b\0c")];
    for (server, holder) in pairs {
        scopes.push(Scope::Session { server: server.into(), session: holder.into() });
        scopes.push(Scope::Grant { server: server.into(), grant: holder.into() });
    }
    counters.extend(scopes.into_iter().map(|scope| Counter { scope, ..like() }));
    for fits in [true, false] {
        for counter in &counters {
            let charges = vec![(Charge { counter: counter.clone(), ..base }, cause.clone())];
            assert_eq!(admit(&state.store, charges).await.is_ok(), fits, "{counter:?}");
        }
    }
}

async fn a_window_of_no_length_is_refused(state: State) {
    let charges = || vec![charge("calls", Window::Sliding(0), 1, 1)];
    let error = state.store.admit(row(now()), charges()).await.unwrap_err();
    assert!(matches!(error, StoreError::EmptyWindow { .. }) && !error.is_outage());
    state.store.weigh(now(), charges()).await.unwrap_err();
    assert!(state.store.is_reachable());
    assert_eq!(state.store.queue_depth(), 0);
}

async fn weighing_takes_nothing(state: State) {
    for window in [FIXED, SLIDING] {
        let weigh = async |amount| {
            let charges = vec![charge("wide", window, 1, 9), charge("calls", window, amount, 1)];
            state.store.weigh(now(), charges).await.unwrap()
        };
        assert_eq!((weigh(1).await, weigh(1).await, weigh(2).await), (None, None, Some((1, None))));
        take(&state.store, window, 1, 1).await.unwrap();
        assert!(matches!(weigh(1).await, Some((1, Some(_)))));
    }
    assert_eq!(log(&state.store, &["outcome"]).await, json!([["allowed"], ["allowed"]]));
}

async fn a_shadow_counts_and_stops_nothing(state: State) {
    let call = async || {
        let allowed =
            PluginVerdict { plugin: "rules".into(), in_shadow: true, verdict: "allow", rule: None };
        let shadow = ShadowCharges { verdict: 0, charges: vec![charge("trial", SLIDING, 1, 1)] };
        let row = AuditRow { verdicts: vec![allowed], shadow_charges: vec![shadow], ..row(now()) };
        verdict(state.store.admit(row, Vec::new()).await).unwrap()
    };
    let first = call().await;
    call().await;
    refund(&state.store, first).await;
    call().await;
    let said = |verdict, rule| json!([[{"plugin": "rules", "mode": "shadow", "verdict": verdict, "rule": rule}]]);
    let expected = [said("allow", None), said("limit", Some("trial/0")), said("allow", None)];
    assert_eq!(log(&state.store, &["verdicts"]).await, json!(expected));
    assert_eq!(search(&state.store, Filter { shadow: true, ..Filter::default() }).await.len(), 1);
}

async fn an_abandoned_call_keeps_no_quota(state: State) {
    // The store may win the race for one call, and answer it before it is dropped.
    let charges = || vec![charge("calls", SLIDING, 1, 20)];
    (0..20).for_each(|_| crate::tests::abandon(admit(&state.store, charges())));
    state.store.flush().await;
    eventually(async || take(&state.store, SLIDING, 15, 20).await.is_ok()).await;
}
