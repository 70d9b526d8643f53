//! Limits with `distinct` and `per`.

use serde_json::{Value, json};
use wicket_sdk::{Plugin, Quota, Scope, Verdict};

use crate::{load, tool};

/// Each charge with its distinct value, or the message of a denial.
fn charges(key: &str, path: &str, x: &Value) -> Result<Vec<(Quota, Option<String>)>, String> {
    let rules = load(json!({"tools": {"t": {"limits": [{"max": 3, "window": "day", key: path}]}}}));
    let call = tool("t", &json!({"x": x}).to_string());
    if let Verdict::Deny(reason) = rules.on_call(&call) {
        assert_eq!(*call.charges.borrow(), []);
        return Err(reason.message);
    }
    let mut values = call.distinct_values.take();
    Ok(call
        .charges
        .take()
        .into_iter()
        .enumerate()
        .map(|(at, it)| (it, values.remove(&at)))
        .collect())
}

#[test]
fn each_different_value_is_charged_once() {
    let charges = charges("distinct", "args.x.*", &json!(["a", "A", "a", 5, "5"])).unwrap();
    assert_eq!(Vec::from_iter(charges.iter().flat_map(|it| it.1.clone())), ["a", "A", "5"]);
    assert!(charges.iter().all(|(it, _)| (&*it.counter, it.max) == ("t distinct args.x.*", 3)));
}

#[test]
fn spellings_of_one_value_share_its_counter() {
    let counter = |x: Value| charges("per", "args.x", &x).unwrap().remove(0).0.counter;
    assert_eq!(counter(json!("org/app")), counter(json!(" Org/App/")));
    assert_eq!(counter(json!(7)), counter(json!("07.0")));
    assert_ne!(counter(json!("org/app")), counter(json!("org/api")));
    assert_ne!(counter(json!(9007199254740993_u64)), counter(json!(9007199254740992_u64)));
    assert!(!counter(json!("org/app")).contains("app"));
}

#[test]
fn a_grant_makes_only_so_many_counters() {
    let [(counter, None), (bound, Some(_))] = &charges("per", "args.x", &json!("a")).unwrap()[..]
    else {
        panic!("expected a counter and its bound");
    };
    assert_eq!((counter.scope, counter.max), (Scope::Server, 3));
    assert_eq!((bound.scope, bound.max, bound.window), (Scope::Grant, 10_000, counter.window));
}

#[test]
fn a_value_that_cannot_be_counted_is_denied() {
    for key in ["distinct", "per"] {
        for (path, x, fault) in [
            ("args.x", json!(null), "is missing"),
            ("args.x", json!(["a", "b"]), "is not one plain value"),
            ("args.x", json!(r#"["a", "b"]"#), "is not one plain value"),
            ("args.x.*", json!([]), "is empty"),
            ("args.x.*", json!("a"), "is not one plain value"),
            ("args.x.*", Value::from_iter(0..101), "has more than 100 values"),
        ] {
            let expected = format!("`{path}` counts towards a limit, but it {fault}.");
            assert_eq!(charges(key, path, &x), Err(expected));
        }
    }
    assert!(charges("distinct", "args.x", &json!("[slug]/page.tsx")).is_ok());
}
