use serde_json::{Map, json};
use wicket_sdk::testing::FakeCall;
use wicket_sdk::{Category, Plugin};

use crate::{load, outcome, tool};

#[test]
fn hidden_tools_are_unlisted_and_refused_but_denied_ones_stay_listed() {
    let rules = load(json!({"hide": ["secret", "kill-*"], "tools": {"rm": {"deny_if": [{}]}}}));
    for name in ["secret", "SECRET", "ſecret", "kill-", "\u{212a}ill-a\nb", "kill-*x"] {
        assert!(!rules.on_list(&FakeCall::tool(name)), "{name}");
        assert_eq!(outcome(&rules, &FakeCall::tool(name)), "deny hide");
    }
    for name in ["rm", "secrets", "skill-a"] {
        assert!(rules.on_list(&FakeCall::tool(name)), "{name}");
    }
    let all = load(json!({"hide": "*"}));
    assert!(!all.on_list(&FakeCall::tool("a")) && !all.on_list(&FakeCall::tool("")));
    assert!(all.on_list(&FakeCall::prompt("a")));
}

#[test]
fn listing_needs_the_exact_name_and_rules_match_any_case() {
    let rules = load(json!({"default": "deny", "all_tools": {}, "tools": {
        "*": {}, "read": {}, "get_?": {}, "git_*": {},
        "git_push": {"rules": [{"action": "deny"}]},
        "git_*Tag": {"rules": [{"action": "require_approval"}]},
    }}));
    for (name, expected) in [
        ("read", "allow"),
        ("get_a", "allow"),
        ("git_log", "allow"),
        ("Read", "deny default"),
        ("get_ab", "deny default"),
        ("GIT_log", "deny default"),
        ("other", "deny default"),
        ("git_PUSH", "deny git_push/0"),
        ("git_new_tag", "ask git_*Tag/0"),
    ] {
        assert_eq!(outcome(&rules, &FakeCall::tool(name)), expected, "{name}");
    }
}

#[test]
fn every_matching_entry_applies_from_the_most_specific() {
    let on = |key: &str| json!({"deny_if": [{"conditions": [{"path": format!("args.{key}"), "op": "exists"}]}]});
    let rules =
        load(json!({"default": "deny", "all_tools": on("e"), "categories": {"Execute": on("c")},
        "tools": {"*": on("d"), "r*": on("b"), "run": on("a")}}));
    for (arguments, expected) in [
        (r#"{"a":1,"b":1,"c":1,"d":1,"e":1}"#, "deny run/0"),
        (r#"{"b":1,"c":1,"d":1,"e":1}"#, "deny r*/0"),
        (r#"{"c":1,"d":1,"e":1}"#, "deny Execute/0"),
        (r#"{"d":1,"e":1}"#, "deny */0"),
        (r#"{"e":1}"#, "deny all_tools/0"),
    ] {
        assert_eq!(outcome(&rules, &tool("run", arguments)), expected);
    }
    let of = |category| outcome(&rules, &FakeCall { category, ..FakeCall::tool("x") });
    assert_eq!(of(Category::Execute), "allow");
    assert_eq!(of(Category::Write), "deny default");
}

#[test]
fn prompts_have_their_own_entries() {
    let rules = load(json!({"default": "deny", "all_tools": {"deny_if": [{}]}, "tools": {"t": {}},
        "categories": {"read": {}},
        "prompts": {"help-*": {}, "help-admin": {"deny_if": [{}]}}}));
    assert_eq!(outcome(&rules, &FakeCall::prompt("help-me")), "allow");
    assert_eq!(outcome(&rules, &FakeCall::prompt("help-Admin")), "deny help-admin/0");
    assert_eq!(outcome(&rules, &FakeCall::prompt("t")), "deny default");
    assert_eq!(outcome(&rules, &FakeCall::resource("file:///a")), "deny default");
}

#[test]
fn thousands_of_tools_keep_their_own_regexes() {
    let entry = |n| json!({"require": [{"conditions": [{"path": "args.x", "op": "regex", "value": format!("^{n}-.{{1,9}}$")}]}]});
    let tools: Map<_, _> = (0..5000).map(|n| (format!("t{n}"), entry(n))).collect();
    let rules = load(json!({"tools": tools}));
    for n in (0..5000).step_by(97) {
        let call =
            |value| outcome(&rules, &tool(&format!("t{n}"), &format!(r#"{{"x": "{value}-a"}}"#)));
        assert_eq!((call(n), call(n + 1)), ("allow".into(), format!("deny t{n}/0")));
    }
}

fn on_shop(name: &str) -> FakeCall {
    FakeCall { server: "shop".into(), ..tool(name, "{}") }
}

#[test]
fn a_key_may_name_the_server_too() {
    let prompt = FakeCall { kind: wicket_sdk::Kind::Prompt, ..on_shop("delete_repo") };
    let binds = |key: &str| {
        let entries = json!({key: {"rules": [{"name": "r", "action": "require_approval"}]}});
        let rules = load(json!({"tools": entries, "prompts": entries}));
        let hidden = !load(json!({"hide": [key]})).on_list(&on_shop("delete_repo"));
        let expected = if hidden { "ask r" } else { "allow" };
        assert_eq!(outcome(&rules, &on_shop("delete_repo")), expected, "{key}");
        assert_eq!(outcome(&rules, &prompt), expected, "{key}");
        hidden
    };
    for key in ["shop__delete_repo", "SHOP__delete_*", "shop__*", "*__delete_repo", "shop/del*"] {
        assert!(binds(key), "{key}");
    }
    for key in ["mail__delete_repo", "mail/*", "shop__list_*", "s*", "shop_*"] {
        assert!(!binds(key), "{key}");
    }
}

#[test]
fn a_key_with_a_server_lists_only_if_it_spells_the_server_out() {
    let listed = |key: &str| {
        outcome(&load(json!({"default": "deny", "tools": {key: {}}})), &on_shop("get")) == "allow"
    };
    assert!(listed("shop__get") && listed("shop/g*"));
    assert!(!listed("Shop__get") && !listed("shop__Get") && !listed("*__*") && !listed("s*"));
}

#[test]
fn an_entry_that_matches_two_ways_applies_once() {
    let entry = json!({"rules": [{"name": "r", "action": "require_approval"}]});
    assert_eq!(outcome(&load(json!({"tools": {"*__*": entry}})), &on_shop("a__b")), "ask r");
}
