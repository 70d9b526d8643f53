use serde_json::{Value, json};
use wicket_rules::Rules;
use wicket_sdk::testing::FakeCall;
use wicket_sdk::{Plugin, Verdict};

use crate::{load, tool};

/// Each as `COUNTER SCOPE WINDOW AMOUNT/MAX RULE: MESSAGE`.
fn charges(rules: &Rules, call: FakeCall) -> Vec<String> {
    assert_eq!(rules.on_call(&call), Verdict::Allow);
    let lines = call.charges.take().into_iter().map(|quota| {
        let (counter, reason) = (quota.counter, quota.when_exceeded);
        let place = format!("{:?} {:?}", quota.scope, quota.window);
        let place = place.replace("Scope::", "").replace("Window::", "");
        format!(
            "{counter} {place} {}/{} {}: {}",
            quota.amount, quota.max, reason.rule, reason.message
        )
    });
    lines.collect()
}

fn of_rule(rule: Value) -> String {
    charges(&load(json!({"tools": {"t": {"rules": [rule]}}})), tool("t", "{}")).join("\n")
}

#[test]
fn a_rate_is_a_fixed_window_for_the_server() {
    for (rate, seconds) in [
        ("5/minute", 60),
        ("5/min", 60),
        ("5 / Hour", 3600),
        ("5/s", 1),
        ("5/days", 86_400),
        ("5 per minute", 60),
    ] {
        let expected =
            format!("t Server Fixed({seconds}) 1/5 t/0: At most 5 calls in {seconds} s.");
        assert_eq!(of_rule(json!({"rate_limit": rate})), expected);
    }
}

#[test]
fn a_window_in_seconds_slides_for_the_session() {
    assert_eq!(
        of_rule(json!({"action": "allow", "rate_limit": {"max": 30, "window": 60}})),
        "t Session Sliding(60) 1/30 t/0: At most 30 calls in 60 s."
    );
}

#[test]
fn any_limit_takes_a_scope() {
    assert_eq!(
        of_rule(json!({"name": "n", "rate_limit": "1/hour", "scope": "Grant"})),
        "t Grant Fixed(3600) 1/1 n: At most 1 call in 3600 s."
    );
    assert_eq!(
        of_rule(
            json!({"reason": "r", "rate_limit": {"max": 2, "window": "10m", "scope": "global"}})
        ),
        "t Global Sliding(600) 1/2 t/0: r"
    );
    assert_eq!(
        of_rule(
            json!({"state": {"counter": "c", "window": "day", "scope": "session", "increment": 2},
            "conditions": [{"path": "state.t.c", "op": "lt", "value": 11}]})
        ),
        "state.t.c Session Fixed(86400) 2/10 t/0: At most 5 calls in 86400 s."
    );
}

fn budget() -> Rules {
    load(json!({"tools": {"*": {"rules": [{"name": "budget",
        "conditions": [{"path": "state._global.paid", "op": "lte", "value": 90000}],
        "state": {"counter": "paid", "window": "day", "increment_from": "args.order.cents"}}]}}}))
}

#[test]
fn state_counts_an_argument() {
    for (cents, amount) in
        [("250", 250), ("2.5e2", 250), ("0", 0), ("9223372036854775807", i64::MAX)]
    {
        assert_eq!(
            charges(&budget(), tool("t", &format!(r#"{{"order": {{"cents": {cents}}}}}"#))),
            [format!(
                "state._global.paid Server Fixed(86400) {amount}/90000 budget: \
                 At most 90000 of `args.order.cents` in 86400 s."
            )]
        );
    }
}

#[test]
fn a_bad_amount_denies() {
    for (cents, fault) in [
        ("-1", "is negative"),
        ("1.5", "is not a whole number"),
        ("1.0000000000000000001", "is not a whole number"),
        ("null", "is missing"),
        (r#""5""#, "is not a number"),
        ("9223372036854775808", "is too large"),
        ("1e400", "is too large"),
    ] {
        let call = tool("t", &format!(r#"{{"order": {{"cents": {cents}}}}}"#));
        let message = format!("`args.order.cents` counts towards a limit, but it {fault}.");
        assert_eq!(budget().on_call(&call), Verdict::deny("budget", message));
        assert_eq!(*call.charges.borrow(), []);
    }
}

#[test]
fn a_shared_counter_is_charged_once_against_the_lowest_max() {
    let shared = |max| json!({"counter": "c", "window": "hour", "max": max, "on_deny": "Full"});
    let rules = load(json!({"all_tools": {"limits": [shared(9)]}, "tools": {
        "a": {"limits": [shared(5)]},
        "b*": {"limits": [shared(20), {"window": "hour", "max": 3}]},
    }}));
    assert_eq!(charges(&rules, tool("a", "{}")), ["c Grant Fixed(3600) 1/5 a/0: Full"]);
    assert_eq!(
        charges(&rules, tool("B1", "{}")),
        [
            "c Grant Fixed(3600) 1/9 all_tools/0: Full",
            "b* Grant Fixed(3600) 1/3 b*/1: At most 3 calls in 3600 s."
        ]
    );
}

#[test]
fn counters_are_named_after_keys_not_positions() {
    let entry = json!({"rules": [{"action": "allow"}, {"name": "n", "rate_limit": "2/s"}]});
    let rules = load(json!({"tools": {"t": entry}, "prompts": {"t": entry}}));
    let rest = "Server Fixed(1) 1/2 n: At most 2 calls in 1 s.";
    assert_eq!(charges(&rules, FakeCall::tool("t")), [format!("t {rest}")]);
    assert_eq!(charges(&rules, FakeCall::prompt("t")), [format!("prompts:t {rest}")]);
}
