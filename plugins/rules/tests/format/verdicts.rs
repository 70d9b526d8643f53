use serde_json::json;
use wicket_rules::Rules;
use wicket_sdk::{Approval, Interests, Plugin, Reason, Verdict};

use crate::{load, outcome, tool};

#[test]
fn the_spellings_mix_and_each_gives_its_reason() {
    let over = |limit| json!([{"path": "args.cents", "op": "gt", "value": limit}]);
    let rules = load(json!({"version": "1", "description": "d", "tools": {"refund": {
        "rules": [
            {"name": "small", "conditions": [{"path": "args.cents", "op": "lte", "value": 900}]},
            {"action": "Deny", "conditions": over(800), "reason": "Far too large"},
        ],
        "require": [{"conditions": [{"path": "args.note", "op": "exists"}], "on_deny": "Add a note"}],
        "deny_if": [{"conditions": over(700)}],
    }, "close": {"deny_if": [{"on_deny": "Never"}]}}}));
    for (arguments, rule, message) in [
        (r#"{"cents": 901}"#, "small", "`args.cents` must be at most `900`."),
        (r#"{"cents": 801}"#, "refund/1", "Far too large"),
        (r#"{"cents": 701}"#, "refund/2", "Add a note"),
        (r#"{"cents": 701, "note": ""}"#, "refund/3", "The policy does not allow this call."),
        (
            r#"{"cents": "1"}"#,
            "small",
            "`args.cents` must be at most `900`. \
             `args.cents` has the wrong type or can be read in two ways.",
        ),
    ] {
        assert_eq!(rules.on_call(&tool("refund", arguments)), Verdict::deny(rule, message));
    }
    assert_eq!(outcome(&rules, &tool("refund", r#"{"cents": 700, "note": ""}"#)), "allow");
    assert_eq!(rules.on_call(&tool("close", "{}")), Verdict::deny("close/0", "Never"));
}

#[test]
fn a_requirement_needs_every_condition_and_so_does_a_denial() {
    let both = json!([{"path": "args.a", "op": "eq", "value": 1}, {"path": "args.b", "op": "eq", "value": 1}]);
    let rules = load(json!({"tools": {
        "need": {"rules": [{"action": "allow", "conditions": both}]},
        "deny": {"rules": [{"action": "allow"}, {"action": "deny", "conditions": both}]},
    }}));
    assert_eq!(outcome(&rules, &tool("need", r#"{"a": 1, "b": 1}"#)), "allow");
    assert_eq!(outcome(&rules, &tool("need", r#"{"a": 1, "b": 2}"#)), "deny need/0");
    assert_eq!(outcome(&rules, &tool("deny", r#"{"a": 1, "b": 1}"#)), "deny deny/1");
    assert_eq!(outcome(&rules, &tool("deny", r#"{"a": 1, "b": 2}"#)), "allow");
}

#[test]
fn an_approval_asks_for_quota_and_loses_to_a_later_denial() {
    let rules = load(json!({"tools": {
        "mail": {"rules": [{"action": "require_approval", "approval_timeout": "10m"}]},
        "*": {"rules": [
            {"rate_limit": "5/minute"},
            {"action": "deny", "conditions": [{"path": "args.bcc", "op": "exists", "value": true}]},
        ]},
    }}));
    let asked = tool("mail", "{}");
    let reason = Reason::new("mail/0", "This call needs approval.");
    assert_eq!(
        rules.on_call(&asked),
        Verdict::Ask(Approval { reason, expires_in_seconds: Some(600) })
    );
    assert_eq!(asked.charges.borrow().len(), 1);
    let denied = tool("mail", r#"{"bcc": "x"}"#);
    assert_eq!(outcome(&rules, &denied), "deny */1");
    assert_eq!(*denied.charges.borrow(), []);
}

#[test]
fn several_rules_that_ask_are_all_named() {
    let rules = load(json!({"tools": {"mail": {"rules": [
        {"action": "require_approval", "approval_timeout": "10m", "reason": "It goes out."},
        {"action": "require_approval", "approval_timeout": "1m", "reason": "It is late."},
    ]}}}));
    let reason = Reason::new("mail/0 + mail/1", "It goes out. It is late.");
    let expected = Approval { reason, expires_in_seconds: Some(60) };
    assert_eq!(rules.on_call(&tool("mail", "{}")), Verdict::Ask(expected));
}

#[test]
fn empty_parts_and_extension_keys_are_accepted() {
    let rules = load(json!({"version": 1, "default": "DENY", "hide": null, "x-any": [1],
        "all_tools": null, "prompts": null,
        "tools": {"a": null, "b": {}, "c": {"rules": null}, "d": {"rules": []}}}));
    for name in ["a", "b", "c", "d"] {
        assert_eq!(outcome(&rules, &tool(name, "{}")), "allow");
    }
    assert_eq!(outcome(&load(json!({"tools": null})), &tool("a", "{}")), "allow");
}

#[test]
fn interests_follow_the_policy() {
    for (policy, expected) in [
        (json!({"hide": [], "tools": {"a": {}}}), Interests::empty()),
        (json!({"hide": "a"}), Interests::LISTINGS),
        (json!({"default": "deny"}), Interests::RESOURCES | Interests::PROMPTS),
        (json!({"resources": {"*": {"deny_if": [{}]}}}), Interests::RESOURCES),
        (json!({"prompts": {"a": {"deny_if": [{}]}}}), Interests::PROMPTS),
    ] {
        assert_eq!(wicket_sdk::load::<Rules>(&policy.to_string()).unwrap().1, expected);
    }
}
