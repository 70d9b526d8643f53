use sha2::{Digest, Sha256};

use super::*;
use crate::store::pins::Standing;

on_both_stores!(
    a_swap_needs_the_current_value,
    a_key_expires,
    a_namespace_has_a_quota,
    long_keys_and_values_are_refused,
    a_held_definition_is_pinned_by_accepting_it,
    prefixes_share_nothing,
);

async fn swap(store: &Store, key: &str, expected: Option<&str>, value: Option<&str>) -> bool {
    let [expected, value] = [expected, value].map(|text| text.map(Into::into));
    store.swap_key("plugin", key.into(), expected, value, None).await.unwrap()
}

async fn get(store: &Store, key: &str) -> Option<String> {
    store.get_key("plugin", key.into()).await.unwrap()
}

async fn a_swap_needs_the_current_value(state: State) {
    let (store, stores) = (&state.store, state.pair());
    assert_eq!(count(join_all((0..8).map(|n| swap(&stores[n % 2], "k", None, Some("")))).await), 1);
    assert_eq!(get(store, "k").await.as_deref(), Some(""));
    assert!(!swap(store, "k", Some("other"), None).await);
    assert!(swap(store, "k", Some(""), Some("a\0é")).await);
    assert_eq!(get(&stores[1], "k").await.as_deref(), Some("a\0é"));
    assert_eq!(store.get_key("plug", "ink".into()).await.unwrap(), None);
    assert!(swap(store, "k", Some("a\0é"), None).await);
    assert_eq!(get(store, "k").await, None);
    assert!(!swap(store, "k", Some(""), None).await);
}

async fn a_key_expires(state: State) {
    let store = &state.store;
    let brief = Duration::from_millis(100);
    for (key, ttl) in [("gone", Duration::ZERO), ("soon", brief), ("never", Duration::MAX)] {
        let value = Some("v".into());
        assert!(store.swap_key("plugin", key.into(), None, value, Some(ttl)).await.unwrap());
    }
    assert_eq!(get(store, "gone").await, None);
    eventually(async || get(store, "soon").await.is_none()).await;
    assert!(swap(store, "soon", None, Some("again")).await);
    assert_eq!(get(store, "soon").await.as_deref(), Some("again"));
    assert_eq!(get(store, "never").await.as_deref(), Some("v"));
}

async fn a_namespace_has_a_quota(state: State) {
    let (store, large) = (&state.store, "x".repeat(256 << 10));
    let put = |namespace, key: &str, ttl| {
        store.swap_key(namespace, key.into(), None, Some(large.clone()), ttl)
    };
    assert!(put("plugin", "expired", Some(Duration::ZERO)).await.unwrap());
    for key in 0..63 {
        assert!(put("plugin", &key.to_string(), None).await.unwrap());
    }
    let error = put("plugin", "more", None).await.unwrap_err();
    assert!(matches!(error, StoreError::KeyQuota { .. }) && !error.is_outage());
    assert!(put("another", "more", None).await.unwrap());
    assert!(swap(store, "0", Some(&large), Some(&large)).await);
    assert!(swap(store, "0", Some(&large), None).await);
    assert!(put("plugin", "more", None).await.unwrap());
}

async fn long_keys_and_values_are_refused(state: State) {
    let error = state.store.get_key("plugin", "k".repeat(1025)).await.unwrap_err();
    assert_eq!(error.to_string(), "the key is 1025 bytes long, and the limit is 1024");
    let value = Some("v".repeat((256 << 10) + 1));
    let error = state.store.swap_key("plugin", "k".into(), None, value, None).await.unwrap_err();
    assert!(matches!(error, StoreError::TooLarge { what: "value", .. }));
}

async fn a_held_definition_is_pinned_by_accepting_it(state: State) {
    let (store, text) = (&state.store, r#"{"name":"pay"}"#);
    let digest = hex::encode(Sha256::digest(text));
    let pins = json!({"pay": {"trusted": [{"digest": "old", "from": 1}], "differs": true}});
    let held = json!({"pay": {"digest": digest, "seen": 2, "definition": text}});
    assert!(swap(store, "pin/pins/0/shop", None, Some(&pins.to_string())).await);
    assert!(swap(store, "pin/held/0/shop", None, Some(&held.to_string())).await);
    assert!(swap(store, "unrelated", None, Some("not JSON")).await);

    let [tool] = store.pins().await.unwrap().try_into().unwrap();
    assert_eq!((&*tool.server, &*tool.tool, tool.state), ("shop", "pay", Standing::Changed));
    store.accept_pin(tool, "ann".into()).await.unwrap();
    let [tool] = store.pins().await.unwrap().try_into().unwrap();
    assert_eq!(tool.state, Standing::Pinned);
    assert_eq!(json!(tool.pinned), json!({"digest": digest, "definition": text}));
    let noted = log(store, &["kind", "outcome", "name", "actor"]).await;
    assert_eq!(noted, json!([["pin", "accepted", "pay", "ann"]]));
}

async fn prefixes_share_nothing(state: State) {
    for prefix in ["", "a", "A", "a:", "a:b", ":", "*", "{a}", "a%3a", "é"] {
        let store = state.open(prefix);
        assert!(store.quotas().await.unwrap().0.is_empty(), "{prefix}");
        assert!(store.pins().await.unwrap().is_empty(), "{prefix}");
        let held = json!({"pay": {"digest": "new", "seen": 2}}).to_string();
        assert!(swap(&store, "pin/held/0/shop", None, Some(&held)).await, "{prefix}");
        take(&store, SLIDING, 1, 1).await.unwrap();
        store.create_grant(super::grants::new("ci"), "ann".into()).await.unwrap();
        assert_eq!(log(&store, &["kind"]).await, json!([["tool"], ["grant"]]), "{prefix}");
    }
}
