use super::*;
use crate::audit::chain::{Expected, Head, Report};
use crate::audit::{Event, Keep};

on_both_stores! {
    an_ending_is_sealed_when_it_comes,
    the_chain_is_bounded_and_holds_across_retention,
    the_chain_holds_after_each_round_of_retention,
    refusals_push_out_only_refusals,
}

async fn verify(store: &Store, heads: Vec<Head>) -> Report {
    store.verify_audit(Expected { heads, kept_for: None }).await.unwrap()
}

async fn keep(store: &Store, max_age: Option<Duration>) {
    let keep = Keep { file: Some("a.yaml".into()), max_age, max_size: Some(64 << 10) };
    store.keep_audit(keep).await.unwrap();
    eventually(async || store.status().await.unwrap().audit.size <= 64 << 10).await;
}

async fn an_ending_is_sealed_when_it_comes(state: State) {
    let [one, other] = &state.pair();
    let running = take(one, SLIDING, 1, 1).await.unwrap();
    let heads = join_all([one.seal_audit(), other.seal_audit()]).await;
    let heads: Vec<_> = heads.into_iter().map(Result::unwrap).collect();
    assert_eq!(heads[0], heads[1]);
    refund(one, running).await;
    let report = verify(one, heads.clone()).await;
    assert_eq!((report.ok, report.verified, report.unfinished), (true, 1, 1));
    other.seal_audit().await.unwrap();
    let report = verify(one, heads).await;
    assert_eq!((report.ok, report.verified, report.unfinished, report.removed), (true, 1, 0, 0));
}

async fn the_chain_is_bounded_and_holds_across_retention(state: State) {
    let store = &state.store;
    let of = |grant: &str| AuditRow { grant: grant.into(), ..denied("night") };
    store.record(of("quiet")).await.unwrap();
    let first = store.seal_audit().await.unwrap();
    for _ in 0..100 {
        join_all((0..15).map(|_| store.record(of("flood")))).await;
        store.seal_audit().await.unwrap();
    }
    keep(store, None).await;
    let report = verify(store, vec![first.clone()]).await;
    assert!(report.ok && report.removed > 1000, "{report:?}");
    assert_eq!(report.removals[0].grant.as_deref(), Some("flood"));

    for _ in 0..6 {
        store.record(of("late")).await.unwrap();
        store.seal_audit().await.unwrap();
    }
    assert!(store.chain_links(0, 1000).await.unwrap().len() < 70);
    let report = verify(store, vec![store.seal_audit().await.unwrap()]).await;
    let left = search(store, Filter::default()).await;
    assert!(report.ok && report.since.is_some(), "{report:?}");
    assert_eq!((left[0].id, report.verified), (1, left.len() as i64));
    assert_eq!(verify(store, vec![first]).await.problems[0].kind, "head");

    keep(store, Some(Duration::from_secs(1))).await;
    eventually(async || search(store, Filter::default()).await.is_empty()).await;
    let report = verify(store, vec![store.seal_audit().await.unwrap()]).await;
    assert!(report.ok && report.removed == 1507, "{report:?}");
    assert_eq!(store.chain_state().await.unwrap().live_groups, 0);
}

async fn the_chain_holds_after_each_round_of_retention(state: State) {
    let store = &state.store;
    let of = |grant: &str| AuditRow { grant: grant.into(), ..denied("night") };
    store.record(of("quiet")).await.unwrap();
    let mut removed = 0;
    for grant in ["one", "other", "one"] {
        for _ in 0..5 {
            join_all((0..100).map(|_| store.record(of(grant)))).await;
            store.seal_audit().await.unwrap();
        }
        let head = store.seal_audit().await.unwrap();
        keep(store, None).await;
        // Before and after a link has taken in the removals.
        for _ in 0..2 {
            let report = verify(store, vec![head.clone()]).await;
            assert!(report.ok && report.removed > removed, "{grant}: {report:?}");
            store.seal_audit().await.unwrap();
        }
        removed = verify(store, Vec::new()).await.removed;
    }
    assert_eq!(search(store, Filter::default()).await[0].id, 1);
}

async fn refusals_push_out_only_refusals(state: State) {
    let store = &state.store;
    let event = |kind, outcome| Event { kind, outcome, ..Event::default() };
    store.note(event("admin", "created")).await.unwrap();
    for _ in 0..10 {
        join_all((0..100).map(|_| store.note(event("token", "refused")))).await;
    }
    let head = store.seal_audit().await.unwrap();
    keep(store, None).await;
    let report = verify(store, vec![head]).await;
    assert!(report.ok && report.removed > 500, "{report:?}");
    assert_eq!(search(store, Filter::default()).await[0].kind, "admin");
}
