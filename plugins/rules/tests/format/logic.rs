//! `any_of`, `all_of` and `not`, against Kleene's logic of three values.

use proptest::prelude::*;
use serde_json::{Value, json};
use wicket_sdk::{Plugin, Verdict};

use crate::conditions::Reading::{Doubtful, Fails, Holds};
use crate::operators::reading;
use crate::{load, outcome, tool};

const NAMES: [&str; 3] = ["a", "b", "c"];

fn condition() -> impl Strategy<Value = Value> {
    let leaf = prop::sample::select(&NAMES[..])
        .prop_map(|name| json!({"path": format!("args.{name}"), "op": "gt", "value": 5}));
    leaf.prop_recursive(4, 16, 3, |inner| {
        let several = prop::collection::vec(inner.clone(), 1..4);
        prop_oneof![
            several.clone().prop_map(|all| json!({"any_of": all})),
            several.prop_map(|all| json!({"all_of": all})),
            inner.prop_map(|one| json!({"not": one})),
        ]
    })
}

fn arguments(values: Vec<Value>) -> impl Strategy<Value = Value> {
    let each = prop::collection::vec(prop::sample::select(values), NAMES.len());
    each.prop_map(|values| NAMES.into_iter().zip(values).collect())
}

/// 0 is no, 1 is doubt and 2 is yes. All but a number is doubt.
fn truth(condition: &Value, arguments: &Value) -> u8 {
    let each = |key: &str| Some(condition[key].as_array()?.iter().map(|it| truth(it, arguments)));
    match (each("any_of"), each("all_of"), condition.get("not")) {
        (Some(any), ..) => any.max().unwrap(),
        (_, Some(all), _) => all.min().unwrap(),
        (.., Some(inner)) => 2 - truth(inner, arguments),
        _ => {
            let name = &condition["path"].as_str().unwrap()["args.".len()..];
            arguments[name].as_u64().map_or(1, |number| if number > 5 { 2 } else { 0 })
        }
    }
}

fn any_value() -> Vec<Value> {
    vec![json!(1), json!(9), json!("9"), json!(null), json!("null"), json!([9])]
}

proptest! {
    #[test]
    fn doubt_stays_doubt(
        condition in condition(),
        arguments in arguments(vec![json!(1), json!(9), json!("9")]),
    ) {
        let expected = [Fails, Doubtful, Holds][usize::from(truth(&condition, &arguments))];
        prop_assert_eq!(reading(&condition, "UTC", &tool("t", &arguments.to_string())), expected);
    }

    #[test]
    fn only_certainty_exempts(condition in condition(), arguments in arguments(any_value())) {
        let (truth, call) = (truth(&condition, &arguments), tool("t", &arguments.to_string()));
        for (key, is_exempt) in [("when", truth == 0), ("unless", truth == 2)] {
            let rules = load(json!({"all_tools": {"deny_if": [{key: [condition]}]}}));
            prop_assert_eq!(outcome(&rules, &call) == "allow", is_exempt, "{}", key);

            let call = tool("t", &arguments.to_string());
            let limit = json!({"max": 1, "window": 60, key: [condition]});
            prop_assert_eq!(load(json!({"all_tools": {"limits": [limit]}})).on_call(&call), Verdict::Allow);
            prop_assert_eq!(call.charges.borrow().is_empty(), is_exempt, "{}", key);
        }
    }

    #[test]
    fn nothing_absent_or_doubtful_meets_a_requirement(
        condition in condition(),
        arguments in arguments(any_value()),
    ) {
        let rules = load(json!({"all_tools": {"require": [{"conditions": [condition]}]}}));
        let is_allowed = outcome(&rules, &tool("t", &arguments.to_string())) == "allow";
        prop_assert_eq!(is_allowed, truth(&condition, &arguments) == 2);
    }
}

#[test]
fn a_negation_over_a_list_is_about_every_element() {
    let secret = json!({"not": {"path": "args.x.*", "op": "eq", "value": "secret"}});
    for (x, expected) in
        [(json!(["a"]), Holds), (json!(["secret"]), Fails), (json!(["a", "secret"]), Doubtful)]
    {
        assert_eq!(reading(&secret, "UTC", &tool("t", &json!({"x": x}).to_string())), expected);
    }
}

#[test]
fn a_requirement_says_what_it_wants() {
    let leaf = |name: &str| json!({"path": format!("args.{name}"), "op": "eq", "value": 1});
    let condition = json!({"any_of": [leaf("a"), {"all_of": [leaf("b"), {"not": leaf("c")}]}]});
    let rules = load(json!({"all_tools": {"require": [{"conditions": [condition]}]}}));
    let expected = "`args.a` must be `1` or (`args.b` must be `1` and `args.c` must not be `1`).";
    assert_eq!(rules.on_call(&tool("t", "{}")), Verdict::deny("all_tools/0", expected));
}
