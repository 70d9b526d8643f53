use futures_util::future::join_all;

use super::*;
use crate::store::keys::{MAX_KEY_BYTES, MAX_VALUE_BYTES};

async fn swap(
    store: &Store,
    key: &str,
    expected: Option<&str>,
    value: Option<&str>,
) -> Result<bool, StoreError> {
    store
        .swap_key("plugin", key.into(), expected.map(Into::into), value.map(Into::into), None)
        .await
}

async fn get(store: &Store, key: &str) -> Option<String> {
    store.get_key("plugin", key.into()).await.unwrap()
}

#[tokio::test]
async fn a_swap_needs_the_current_value() {
    let store = Store::in_memory().unwrap();
    let racers = join_all((0..8).map(|_| swap(&store, "k", None, Some("")))).await;
    assert_eq!(racers.into_iter().filter(|won| *won.as_ref().unwrap()).count(), 1);
    assert!(!swap(&store, "k", Some("other"), None).await.unwrap());
    assert!(swap(&store, "k", Some(""), Some("a\0b")).await.unwrap());
    assert_eq!(get(&store, "k").await.as_deref(), Some("a\0b"));
    assert_eq!(store.get_key("another", "k".into()).await.unwrap(), None);
    assert!(swap(&store, "k", Some("a\0b"), None).await.unwrap());
    assert_eq!(get(&store, "k").await, None);
}

#[tokio::test]
async fn expired_keys_are_absent_and_then_removed() {
    let state = Fixture::new();
    for (key, ttl) in
        [("gone", Duration::ZERO), ("soon", Duration::from_secs(600)), ("never", Duration::MAX)]
    {
        assert!(
            state
                .store
                .swap_key("plugin", key.into(), None, Some("v".into()), Some(ttl))
                .await
                .unwrap()
        );
    }
    assert_eq!(get(&state.store, "gone").await, None);
    assert_eq!(get(&state.store, "soon").await.as_deref(), Some("v"));
    state.sweep_in(11 * MINUTE, Retention::ON_DISK, 10);
    assert_eq!(state.query::<String>("SELECT group_concat(key) FROM keys"), "never");
    assert_eq!(
        state.query::<i64>("SELECT size FROM namespaces"),
        state.query::<i64>("SELECT size FROM keys")
    );
}

#[tokio::test]
async fn a_namespace_has_a_quota() {
    let (store, large) = (Store::in_memory().unwrap(), "x".repeat(MAX_VALUE_BYTES));
    let put = |namespace, key: &str, ttl| {
        store.swap_key(namespace, key.into(), None, Some(large.clone()), ttl)
    };
    assert!(put("plugin", "expired", Some(Duration::ZERO)).await.unwrap());
    for key in 0..63 {
        assert!(put("plugin", &key.to_string(), None).await.unwrap());
    }
    assert!(matches!(put("plugin", "more", None).await, Err(StoreError::KeyQuota { .. })));
    assert!(put("another", "more", None).await.unwrap());
    assert!(swap(&store, "0", Some(&large), Some(&large)).await.unwrap());
    assert!(swap(&store, "0", Some(&large), None).await.unwrap());
    assert!(put("plugin", "more", None).await.unwrap());
}

#[tokio::test]
async fn long_keys_and_values_are_refused() {
    let store = Store::in_memory().unwrap();
    let error = swap(&store, &"k".repeat(MAX_KEY_BYTES + 1), None, Some("")).await.unwrap_err();
    assert_eq!(error.to_string(), "the key is 1025 bytes long, and the limit is 1024");
    let error = swap(&store, "k", None, Some(&"v".repeat(MAX_VALUE_BYTES + 1))).await.unwrap_err();
    assert!(matches!(error, StoreError::TooLarge { what: "value", .. }));
}
