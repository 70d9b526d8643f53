use serde_json::{Value, json};
use wicket_sdk::Plugin;
use wicket_sdk::testing::FakeCall;

use crate::{load, outcome, tool};

fn in_group(group: &str) -> Value {
    json!([{"path": "caller.claims.groups", "op": "has_any", "value": [group]}])
}

fn by(claims: &str, name: &str) -> FakeCall {
    FakeCall { claims: claims.into(), ..tool(name, "{}") }
}

#[test]
fn a_tool_is_hidden_from_all_who_are_not_surely_exempt() {
    let rules = load(json!({"hide": [
        "debug",
        {"tools": ["drop_*"], "when": in_group("interns")},
        {"tools": "deploy", "unless": in_group("sre")},
    ]}));
    for (claims, shown) in [
        (r#"{"groups": ["sre"]}"#, vec!["drop_table", "deploy", "read"]),
        (r#"{"groups": []}"#, vec!["drop_table", "read"]),
        (r#"{"groups": ["interns"]}"#, vec!["read"]),
        ("{}", vec!["read"]),
        (r#"{"groups": 1}"#, vec!["read"]),
        (r#"{"groups": ["sre"], "Groups": []}"#, vec!["read"]),
    ] {
        for name in ["debug", "drop_table", "deploy", "read"] {
            assert_eq!(
                rules.on_list(&by(claims, name)),
                shown.contains(&name),
                "{name} for {claims}"
            );
            let expected = if shown.contains(&name) { "allow" } else { "deny hide" };
            assert_eq!(outcome(&rules, &by(claims, name)), expected, "{name} for {claims}");
        }
    }
}

#[test]
fn an_exemption_needs_every_element_and_at_least_one() {
    let unless = json!([{"path": "args.files.*", "op": "within", "value": "/tmp"}]);
    let rules = load(json!({"tools": {"rm": {"deny_if": [{"name": "rm", "unless": unless}]}}}));
    assert_eq!(outcome(&rules, &tool("rm", r#"{"files": ["/tmp/a", "/tmp/b"]}"#)), "allow");
    for files in [r#"["/tmp/a", "/etc"]"#, "[]", "null", r#""/tmp/a""#] {
        assert_eq!(outcome(&rules, &tool("rm", &format!(r#"{{"files": {files}}}"#))), "deny rm");
    }
}

#[test]
fn a_limit_for_some_has_a_counter_of_its_own() {
    let rules = load(json!({"tools": {"t": {"rules": [
        {"rate_limit": "100/hour"},
        {"name": "interns", "rate_limit": "5/hour", "when": in_group("interns")},
    ]}}}));
    for (claims, expected) in [
        (r#"{"groups": ["interns"]}"#, vec![("t", 100), ("t (interns)", 5)]),
        (r#"{"groups": ["staff"]}"#, vec![("t", 100)]),
    ] {
        let call = by(claims, "t");
        rules.on_call(&call);
        let charges = call.charges.borrow();
        assert_eq!(Vec::from_iter(charges.iter().map(|it| (&*it.counter, it.max))), expected);
    }
}

#[test]
fn an_empty_list_earns_no_exemption_by_negation() {
    let unless = json!([{"not": {"path": "args.files.*", "op": "glob", "value": "prod*"}}]);
    let rules = load(json!({"tools": {"rm": {"deny_if": [{"name": "rm", "unless": unless}]}}}));
    assert_eq!(outcome(&rules, &tool("rm", r#"{"files": ["test"]}"#)), "allow");
    assert_eq!(outcome(&rules, &tool("rm", r#"{"files": []}"#)), "deny rm");
}
