use super::*;
use crate::history::{MAX_HISTORY_BYTES, MAX_TOTAL_BYTES, TRIMMED_BYTES};

on_both_stores!(
    entries_come_back_in_order_at_any_gateway,
    a_history_expires_whole,
    the_oldest_entries_go,
    the_grant_with_most_loses_the_histories_that_expire_first,
);

async fn append(store: &Store, key: &str, entry: String, ttl: Duration) {
    store.append("local", "plugin", key.into(), entry, ttl).await.unwrap();
}

async fn entries(store: &Store, key: &str) -> Vec<String> {
    store.history("plugin", key.into()).await.unwrap()
}

async fn entries_come_back_in_order_at_any_gateway(state: State) {
    let [one, other] = state.pair();
    for entry in ["b", "", "a\0é"] {
        append(&one, "k", entry.into(), HOUR).await;
    }
    assert_eq!(entries(&one, "k").await, ["b", "", "a\0é"]);
    assert_eq!(entries(&other, "k").await, ["b", "", "a\0é"]);
    assert!(one.history("plug", "ink".into()).await.unwrap().is_empty());
    assert_eq!(one.get_key("plugin", "k".into()).await.unwrap(), None);
}

async fn a_history_expires_whole(state: State) {
    let store = &state.store;
    append(store, "kept", "first".into(), HOUR).await;
    for key in ["kept", "k"] {
        append(store, key, "brief".into(), Duration::from_millis(50)).await;
    }
    eventually(async || entries(store, "k").await.is_empty()).await;
    assert_eq!(entries(store, "kept").await, ["first", "brief"]);
    append(store, "k", "new".into(), HOUR).await;
    assert_eq!(entries(store, "k").await, ["new"]);
}

async fn the_oldest_entries_go(state: State) {
    let entry = |number: usize| format!("{number:010000}");
    for number in 0..300 {
        append(&state.store, "k", entry(number), HOUR).await;
    }
    let kept = entries(&state.store, "k").await;
    let size = kept.concat().len() as i64;
    assert!((TRIMMED_BYTES - 20_000..=MAX_HISTORY_BYTES).contains(&size), "{size}");
    assert_eq!(kept, (300 - kept.len()..300).map(entry).collect::<Vec<_>>());
}

async fn the_grant_with_most_loses_the_histories_that_expire_first(state: State) {
    let (store, size) = (&state.store, 250_000);
    store.append("quiet", "plugin", "other".into(), "entry".into(), HOUR / 2).await.unwrap();
    let last = MAX_TOTAL_BYTES as u32 / size + 1;
    for number in 0..=last {
        append(store, &number.to_string(), "x".repeat(size as usize), HOUR * (number + 1)).await;
        store.flush().await;
    }
    eventually(async || entries(store, "1").await.is_empty()).await;
    assert!(entries(store, "0").await.is_empty());
    assert_eq!(entries(store, "2").await.len(), 1);
    assert_eq!(entries(store, "other").await, ["entry"]);
}
