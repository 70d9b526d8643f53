use super::*;

async fn get(store: &Store, key: &str) -> Option<String> {
    store.get_key("plugin", key.into()).await.unwrap()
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
