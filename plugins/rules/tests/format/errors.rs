use serde_json::{Value, json};
use wicket_rules::Rules;

fn error(policy: &str) -> String {
    wicket_sdk::load::<Rules>(policy).err().unwrap_or_else(|| panic!("{policy} was accepted"))
}

/// Compares the first line of each error, after `prefix`.
#[track_caller]
fn check(wrap: fn(Value) -> Value, prefix: &str, cases: &[(Value, &str)]) {
    for (part, expected) in cases {
        let error = error(&wrap(part.clone()).to_string());
        assert_eq!(error.lines().next().unwrap(), format!("{prefix}{expected}"));
    }
}

fn in_rule(rule: Value) -> Value {
    json!({"tools": {"t": {"rules": [rule]}}})
}

#[test]
fn errors_point_and_suggest() {
    assert_eq!(
        error(r#"{"tools": {"a/b: ~": {"rules": [{"acton": "deny"}]}}}"#),
        "/tools/a~1b: ~0/rules/0/acton: unknown key `acton`\nhelp: did you mean `action`?"
    );
    assert_eq!(
        error(r#"{"default": "block"}"#),
        "/default: unknown default `block`\nhelp: expected one of `allow`, `deny`"
    );
    assert_eq!(error(r#"{"hide": [], "hide": []}"#), "/hide: repeated key `hide`");
    for empty in ["null", "{}", r#"{"x-a": 1}"#] {
        assert_eq!(
            error(empty),
            "the policy is empty\nhelp: to allow every call, write `default: allow`"
        );
    }
}

#[test]
fn faults_of_the_document() {
    let cases = [
        (json!([]), "expected a mapping, found a list"),
        (json!({"version": 2}), "/version: unknown version `2`"),
        (json!({"default": null}), "/default: expected text, found nothing"),
        (json!({"hide": "a, b"}), "/hide: `a, b` could be one name or several"),
        (json!({"categories": {"reed": {}}}), "/categories/reed: unknown category `reed`"),
        (json!({"tools": {"t": "deny"}}), "/tools/t: expected a mapping, found text"),
        (json!({"tools": {"t": {"action": "deny"}}}), "/tools/t/action: unknown key `action`"),
        (json!({"tools": {"t": {"x-a": 1}}}), "/tools/t/x-a: unknown key `x-a`"),
        (json!({"all_tools": {"require": [{}]}}), "/all_tools/require/0: this rule does nothing"),
        (
            json!({"all_tools": {"limits": [{"max": 1}]}}),
            "/all_tools/limits/0: `window` is missing",
        ),
        (json!({"resources": {"a:{id}": {}}}), "/resources/a:{id}: a URI template matches no URI"),
        (
            json!({"all_tools": {"limits": [
                {"max": 9, "window": "day"}, {"max": 9, "window": "day", "increment_from": "args.n"}]}}),
            "/all_tools/limits/1: this limit shares its counter with one that counts something else",
        ),
    ];
    check(|policy| policy, "", &cases);
}

#[test]
fn names_with_a_slip_are_refused_wherever_they_stand() {
    let space = "starts or ends with a space\nhelp: did you mean";
    for (name, fault) in [
        ("a, b", "could be one name"),
        ("a,b", "could be one name"),
        ("late ", space),
        (" *", space),
        ("a\u{a0}", space),
    ] {
        for policy in
            [json!({"tools": {name: {}}}), json!({"prompts": {name: {}}}), json!({"hide": [name]})]
        {
            let error = error(&policy.to_string());
            assert!(error.contains(&format!("`{name}` {fault}")), "{error}");
        }
    }
    assert!(error(r#"{"resources": {"a://b ": {}}}"#).contains(space));
    assert!(error(r#"{"resources": {"a://b, a://c": {}}}"#).contains("one URI or several"));
    let rules = crate::load(json!({"default": "deny", "tools": {"a?b": {}, "Get page": {}},
        "resources": {"geo:1,2": {}}}));
    for name in ["a,b", "Get page"] {
        assert_eq!(crate::outcome(&rules, &crate::tool(name, "{}")), "allow");
    }
}

#[test]
fn a_value_left_empty_gets_a_suggestion() {
    let time = "write a length of time such as `60`, `90s` or `10m`";
    for (policy, help) in [
        (json!({"default": null}), "write one of `allow`, `deny`"),
        (json!({"version": null}), "the only version is 1"),
        (in_rule(json!({"scope": null})), "write one of `session`, `grant`, `server`, `global`"),
        (in_rule(json!({"rate_limit": {"max": 1, "window": null}})), time),
        (in_rule(json!({"action": "require_approval", "approval_timeout": null})), time),
    ] {
        let error = error(&policy.to_string());
        assert!(error.ends_with(&format!("found nothing\nhelp: {help}")), "{error}");
    }
}

#[test]
fn faults_of_a_rule() {
    let state = json!({"counter": "c", "window": "day"});
    let bound = |path, op| json!([{"path": path, "op": op, "value": 5}]);
    let cases = [
        (json!(null), ": expected a mapping, found nothing"),
        (json!({"name": "n", "conditions": []}), ": this rule does nothing"),
        (
            json!({"action": "deny", "on_deny": "a", "reason": "b"}),
            "/reason: give `on_deny` or `reason`, not both",
        ),
        (
            json!({"action": "deny", "rate_limit": "1/s"}),
            "/rate_limit: a rule that denies has no calls to count",
        ),
        (
            json!({"action": "allow", "scope": "grant"}),
            "/scope: `scope` needs a `rate_limit` or `state`",
        ),
        (
            json!({"approval_timeout": 5}),
            "/approval_timeout: `approval_timeout` needs `action: require_approval`",
        ),
        (json!({"state": state}), "/state: nothing bounds this counter"),
        (
            json!({"conditions": bound("state.t.c", "lte")}),
            "/conditions/0/path: `state.t.c` is not counted by this rule",
        ),
        (
            json!({"state": state, "conditions": bound("state.u.c", "lte")}),
            "/conditions/0/path: `state.u.c` is not this rule's counter",
        ),
        (
            json!({"state": state, "conditions": bound("state.t.c", "gt")}),
            "/conditions/0/op: `state.t.c` takes only `lte` or `lt`",
        ),
    ];
    check(in_rule, "/tools/t/rules/0", &cases);
}

#[test]
fn faults_of_a_limit() {
    let cases = [
        (json!(5), ": a rate limit needs a count and a window"),
        (json!("0/minute"), ": a limit must be at least 1"),
        (json!("5/week"), ": unknown window `week`"),
        (json!("5/M"), ": `M` could be minutes or months"),
        (json!({"max": -1, "window": 1}), "/max: `-1` is negative"),
        (json!({"max": 1.5, "window": 1}), "/max: `1.5` is not a whole number"),
        (
            json!({"max": 1, "window": 0}),
            "/window: `0` is not a whole number of seconds from 1 to 4294967295",
        ),
        (
            json!({"max": 1, "window": 1, "increment": 2}),
            "/increment: one call would exceed the limit of 1",
        ),
        (
            json!({"max": 1, "window": 1, "increment_from": "args.a.*"}),
            "/increment_from: `increment_from` must lead to one number",
        ),
    ];
    check(|rate| in_rule(json!({"rate_limit": rate})), "/tools/t/rules/0/rate_limit", &cases);
}

#[test]
fn faults_of_a_condition() {
    let on = |path: &str| json!({"path": path, "op": "eq", "value": 1});
    let with = |op: &str, value: Value| json!({"path": "args.x", "op": op, "value": value});
    let cases = [
        (on("arg.x"), "path: unknown path root `arg`"),
        (on("args"), "path: `args` names no argument or claim"),
        (on("args..x"), "path: `args..x` has an empty step or a stray space"),
        (on("args.x[0]"), "path: `args.x[0]` has a subscript"),
        (on("caller.name"), "path: `caller.name` is not known of a caller"),
        (with("le", json!(1)), "op: unknown operator `le`"),
        (with("in", json!("a")), "value: expected a list, found text"),
        (with("in", json!([])), "value: the list is empty, so no value is in it"),
        (with("eq", json!([1])), "value: expected text, a number or a boolean, found a list"),
        (with("lt", json!("5")), "value: expected a number, found text"),
        (with("regex", json!("(")), "value: invalid regex: unclosed group"),
        (with("exists", json!("no")), "value: unknown value `no`"),
        (with("within", json!("/a/*")), "value: `within` takes no wildcards"),
    ];
    let wrap = |condition| in_rule(json!({"conditions": [condition]}));
    check(wrap, "/tools/t/rules/0/conditions/0/", &cases);
}

#[test]
fn a_negated_operator_is_never_told_its_opposite() {
    for (op, help) in [
        ("not_contains", "to negate, write `not: {path: …, op: contains, value: …}`"),
        ("does_not_contain", "to negate, write `not: {path: …, op: contains, value: …}`"),
        ("notregex", "to negate, write `not: {path: …, op: regex, value: …}`"),
        ("not_within", "to negate, write `not: {path: …, op: within, value: …}`"),
        ("has_none", "to negate, write `not: {path: …, op: has_any, value: …}`"),
        ("not_exists", "write `op: exists, value: false`"),
        ("nin", "did you mean `not_in`?"),
        ("not_eq", "did you mean `neq`?"),
    ] {
        let rule = json!({"conditions": [{"path": "args.x", "op": op, "value": 1}]});
        assert_eq!(error(&in_rule(rule).to_string()).split_once("help: ").unwrap().1, help);
    }
}

#[test]
fn forms_that_could_not_work_are_refused() {
    let on = |path: &str, op: &str, value: Value| json!({"conditions": [{"path": path, "op": op, "value": value}]});
    let exists = json!({"path": "args.x", "op": "exists"});
    for (rule, expected) in [
        (json!({"action": "deny", "unless": []}), "the list has no conditions"),
        (json!({"action": "allow", "when": [exists]}), "put `unless` on the rule"),
        (json!({"conditions": [{"any_of": []}]}), "the list has no conditions"),
        (json!({"conditions": [{"not": [exists]}]}), "expected one condition"),
        (json!({"conditions": [{"not": exists, "path": "args.y"}]}), "cannot stand beside"),
        (
            json!({"conditions": [{"path": "args.x", "op": "regex", "value_from": "args.y"}]}),
            "cannot take",
        ),
        (on("args.x", "lte", json!("args.total")), "write `value_from: args.total`"),
        (on("args.x", "glob", json!("*.{js,ts}")), "list several patterns"),
        (on("args.x", "runs_only", json!(["make; ls"])), "is not one plain command"),
        (on("args.x", "runs_only", json!(["git *"])), "is not one plain command"),
        (on("time.hour", "gte", json!("9:00")), "this is not an hour"),
        (on("time.weekday", "in", json!([0, 1])), "this is not a weekday"),
        (on("time.date", "lt", json!("31.12.2026")), "this is not a date"),
        (on("tool.category", "eq", json!("delete")), "unknown category"),
        (
            json!({"rate_limit": {"max": 10001, "window": 60, "distinct": "args.x"}}),
            "at most 10000",
        ),
    ] {
        let error = error(&in_rule(rule).to_string());
        assert!(error.contains(expected), "{error}");
    }
    assert!(error(r#"{"timezone": "Berlin"}"#).ends_with("did you mean `Europe/Berlin`?"));
    let hide = json!({"hide": [{"tools": "t", "when": [exists]}]});
    assert!(error(&hide.to_string()).contains("a list of tools has no arguments"));
}
