use super::*;
use crate::audit::Event;

on_both_stores!(
    a_swap_needs_the_current_value,
    a_key_expires,
    a_namespace_has_a_quota,
    a_full_namespace_takes_another_grants_keys,
    long_keys_and_values_are_refused,
    keys_are_found_in_every_namespace,
    an_update_of_several_keys_loses_no_other,
    an_update_needs_room_only_for_its_first_key,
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

async fn a_full_namespace_takes_another_grants_keys(state: State) {
    let (store, large) = (&state.store, "x".repeat(250 << 10));
    let fill = async |grant: &str| {
        let mut count = 0;
        let put = |key| store.swap_key_for(grant, "plugin", key, None, Some(large.clone()), None);
        while put(format!("{grant}{count}")).await.is_ok_and(|swapped| swapped) {
            count += 1;
        }
        count
    };
    assert_eq!([fill("a").await, fill("b").await, fill("c").await], [65, 8, 4]);
    let value = || Some(large.clone());
    assert!(store.swap_key_for("a", "plugin", "a0".into(), value(), value(), None).await.unwrap());
    for number in 0..8 {
        assert!(swap(store, &format!("b{number}"), Some(&large), None).await);
    }
    assert_eq!(fill("b").await, 6);
}

async fn long_keys_and_values_are_refused(state: State) {
    let error = state.store.get_key("plugin", "k".repeat(1025)).await.unwrap_err();
    assert_eq!(error.to_string(), "the key is 1025 bytes long, and the limit is 1024");
    let value = Some("v".repeat((256 << 10) + 1));
    let error = state.store.swap_key("plugin", "k".into(), None, value, None).await.unwrap_err();
    assert!(matches!(error, StoreError::TooLarge { what: "value", .. }));
}

async fn keys_are_found_in_every_namespace(state: State) {
    for (namespace, key) in [("a", "x/1/2"), ("b", "x/3"), ("b", "y/x/4")] {
        let value = Some(key.to_uppercase());
        assert!(state.store.swap_key(namespace, key.into(), None, value, None).await.unwrap());
    }
    let found = state.store.find_keys("x/*").await.unwrap();
    let mut found: Vec<_> = found.into_iter().map(|it| [it.namespace, it.key, it.value]).collect();
    found.sort();
    assert_eq!(found, [["a", "x/1/2", "X/1/2"], ["b", "x/3", "X/3"]]);
}

/// Adds `text` to the end of each key.
async fn extend(store: &Store, keys: [&str; 2], text: [String; 2]) -> Result<(), StoreError> {
    let began = now();
    let update = move |old: [Option<String>; 2], time: crate::Moment| {
        assert!((began..=now()).contains(&time.0.cast_unsigned()));
        let new = [0, 1].map(|index| old[index].clone().unwrap_or_default() + &text[index]);
        Ok(Some((new, Event { kind: "pin", outcome: "accepted", ..Event::default() })))
    };
    store.update_keys("plugin", keys.map(Into::into), update).await
}

async fn an_update_of_several_keys_loses_no_other(state: State) {
    let (store, stores) = (&state.store, state.pair());
    let updates = (0..6).map(|n| extend(&stores[n % 2], ["a", "b"], ["x", "y"].map(Into::into)));
    join_all(updates).await.into_iter().for_each(Result::unwrap);
    store.update_keys("plugin", ["a".into()], |_, _| Ok(None)).await.unwrap();
    assert_eq!(json!([get(store, "a").await, get(store, "b").await]), json!(["xxxxxx", "yyyyyy"]));
    assert_eq!(log(store, &["outcome"]).await, json!(vec![["accepted"]; 6]));
}

async fn an_update_needs_room_only_for_its_first_key(state: State) {
    let (store, large) = (&state.store, "x".repeat(256 << 10));
    for key in 0..63 {
        assert!(swap(store, &key.to_string(), None, Some(&large)).await);
    }
    let error = extend(store, ["a", "b"], [large.clone(), "y".into()]).await.unwrap_err();
    assert!(matches!(error, StoreError::KeyQuota { .. }));
    for unfit in [large.clone(), large + "x"] {
        extend(store, ["a", "b"], ["x".into(), unfit]).await.unwrap();
    }
    assert_eq!(json!([get(store, "a").await, get(store, "b").await]), json!(["xx", null]));
    assert_eq!(log(store, &["outcome"]).await, json!([["accepted"], ["accepted"]]));
}

async fn prefixes_share_nothing(state: State) {
    for prefix in ["", "a", "A", "a:", "a:b", ":", "*", "{a}", "a%3a", "é"] {
        let store = state.open(prefix);
        assert!(store.quotas().await.unwrap().0.is_empty(), "{prefix}");
        assert!(store.find_keys("*").await.unwrap().is_empty(), "{prefix}");
        assert!(swap(&store, "k", None, Some("v")).await, "{prefix}");
        take(&store, SLIDING, 1, 1).await.unwrap();
        store.create_grant(super::grants::new("ci"), "ann".into()).await.unwrap();
        assert_eq!(log(&store, &["kind"]).await, json!([["tool"], ["grant"]]), "{prefix}");
    }
}
