use Reading::{Doubtful, Fails, Holds};
use serde_json::json;
use wicket_sdk::testing::FakeCall;
use wicket_sdk::{Plugin, Verdict};

use crate::{load, load_text, outcome, tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    /// Passes a requirement and triggers a denial.
    Holds,
    /// Fails a requirement and triggers nothing.
    Fails,
    /// Fails a requirement and triggers a denial.
    Doubtful,
    /// Passes a requirement and triggers nothing.
    Vacuous,
}

/// Tries the condition as a requirement, a denial and an approval, with each value of `args.x`.
#[track_caller]
pub fn check(path: &str, op: &str, value: &str, cases: &[(&str, Reading)]) {
    let when = format!(r#""conditions": [{{"path": "{path}", "op": "{op}", "value": {value}}}]"#);
    let rules = load_text(&format!(
        r#"{{"tools": {{"need": {{"require": [{{{when}}}]}}, "deny": {{"deny_if": [{{{when}}}]}},
            "ask": {{"rules": [{{"action": "require_approval", {when}}}]}}}}}}"#
    ));
    for (x, expected) in cases {
        let arguments = if x.is_empty() { "{}".into() } else { format!(r#"{{"x": {x} }}"#) };
        let allows = |name| outcome(&rules, &tool(name, &arguments)) == "allow";
        let found = match (allows("need"), allows("deny")) {
            (true, false) => Holds,
            (false, true) => Fails,
            (false, false) => Doubtful,
            (true, true) => Reading::Vacuous,
        };
        assert_eq!(found, *expected, "{x} {op} {value}");
        assert_eq!(allows("ask"), allows("deny"), "{x} {op} {value}");
    }
}

#[track_caller]
pub fn check_x(op: &str, value: &str, holds: &[&str], fails: &[&str], doubtful: &[&str]) {
    let groups = [(holds, Holds), (fails, Fails), (doubtful, Doubtful), (&["", "null"], Fails)];
    for (values, reading) in groups {
        check("args.x", op, value, &values.iter().map(|x| (*x, reading)).collect::<Vec<_>>());
    }
}

#[test]
fn equality_is_by_value_for_numbers_and_by_text_otherwise() {
    let five = ["5", "5.0", "0.5e1", "500E-2", r#""5""#];
    let other = ["6", "-5", "50", r#""6""#, r#""five""#];
    let coerced = [r#""5.0""#, r#"" 5""#, r#""+5""#, r#""05""#, "true", "[5]", "{}"];
    check_x("eq", "5", &five, &other, &coerced);
    check_x("neq", "5", &other, &five, &coerced);
    check_x("eq", r#""5""#, &["5", r#""\u0035""#], &["6", r#""5.0""#], &["5.0"]);
    check_x("eq", "0", &["-0", "0.0", "0e9"], &["1"], &["1e-400", r#""""#]);
    check_x("neq", r#""main""#, &[r#""Main""#, "1", "true"], &[r#""main""#], &[r#"["main"]"#]);
}

#[test]
fn only_true_and_false_compare_with_a_boolean() {
    let coerced = [r#""True""#, "1", "0", r#""yes""#, "[true]"];
    check_x("eq", "true", &["true", r#""true""#], &["false", r#""false""#], &coerced);
    check_x("neq", "true", &["false"], &["true"], &coerced);
}

#[test]
fn membership() {
    check_x("in", r#"["a", 2]"#, &[r#""a""#, "2.0", r#""2""#], &[r#""b""#, "3"], &[r#"["a"]"#]);
    check_x("not_in", r#"["a", 2]"#, &[r#""b""#, "3"], &[r#""a""#, "2"], &["[]", r#""2.0""#]);
}

#[test]
fn ordering_needs_numbers() {
    let wrong = [r#""9999""#, r#""1""#, "true", "[1]", "{}"];
    check_x("lt", "10", &["9.99", "-11", "0.001"], &["10", "1e1", "100"], &wrong);
    check_x("lte", "10", &["10.0", "9"], &["10.01"], &wrong);
    check_x("gt", "-1.5", &["-1", "0", "2"], &["-1.5", "-2", "-15"], &wrong);
    check_x("gte", "0.05", &["0.05", "0.1"], &["0.005", "0"], &wrong);
}

#[test]
fn no_number_slips_past_a_bound() {
    check_x("lte", "9007199254740992", &["9007199254740992"], &["9007199254740993"], &[]);
    check_x(
        "eq",
        "18446744073709551617",
        &["18446744073709551617"],
        &["18446744073709551616"],
        &[],
    );
    let huge = ["1e400", "1e99999999999999999999999"];
    check_x("lte", "5000", &["-1e400", "1e-400"], &huge, &["5000.0000000000000001"]);
    check_x("gt", "5000", &huge, &["5000"], &["5000.0000000000000001"]);
    check_x("gte", "5000", &["5e3"], &["4999.999"], &["4999.99999999999999999"]);
}

#[test]
fn regex_searches_strings_unanchored() {
    check_x(
        "regex",
        r#""rm\\s+-rf""#,
        &[r#""a\nrm  -rf /""#],
        &[r#""rm""#],
        &[r#"["rm -rf"]"#, "1"],
    );
    check_x(
        "regex",
        r#""^[\\w-]+\\d\\b$""#,
        &[r#""a-1""#],
        &[r#""é1""#, r#""a٣""#, r#""a1\n""#],
        &[],
    );
    check_x("regex", r#""(?i)^\\p{L}{1,20}$""#, &[r#""Été""#], &[r#""a1""#], &[]);
}

#[test]
fn contains_finds_a_substring_or_an_element() {
    let holds = [r#""a prod b""#, r#"[null, "prod"]"#];
    check_x("contains", r#""prod""#, &holds, &[r#"["production"]"#, "[]"], &["1", r#"[["prod"]]"#]);
    check_x("contains", "5", &["[5.0]", r#""150""#], &["[15]"], &["5"]);
}

#[test]
fn exists_takes_null_for_absent() {
    check_x("exists", "true", &["0", "false", r#""""#, "[]"], &[], &[]);
    check("args.x", "exists", "false", &[("", Holds), ("null", Holds), ("0", Fails)]);
    check("args.x.y", "exists", "false", &[("{}", Holds), (r#""{\"y\": 1}""#, Doubtful)]);
}

/// Sends each text as a string.
#[track_caller]
fn check_strings(op: &str, value: &str, reading: Reading, texts: &[&str]) {
    for text in texts {
        check("args.x", op, value, &[(&json!(text).to_string(), reading)]);
    }
}

#[test]
fn a_list_inside_a_string_hides_no_element() {
    let hidden = [
        r#"["\u0061dmin"]"#,
        " \t\r\n[\"\\u0061dmin\"]\n",
        r#"[NaN, Infinity, -Infinity, 1e999, {"a": NaN}, "\"", "\u0061dmin"]"#,
        r#"["\ud800", "\u0061dmin"]"#,
    ];
    for (op, value) in [
        ("contains", r#""admin""#),
        ("eq", r#""admin""#),
        ("neq", r#""admin""#),
        ("in", r#"["admin"]"#),
        ("not_in", r#"["admin"]"#),
        ("regex", r#""^admin$""#),
    ] {
        check_strings(op, value, Doubtful, &hidden);
        check("args.x", op, value, &[(r#""\u0020\u005b\"\\u0061dmin\"]""#, Doubtful)]);
    }
    check_strings("contains", r#""admin""#, Holds, &[r#"["admin"]"#]);
    check_strings("contains", r#""admin""#, Doubtful, &[r#"["not admin"]"#]);
    check_strings("contains", r#""NaN""#, Holds, &[r#"[NaN, "NaN"]"#]);
    let not_json =
        [r#"["\u0061dmin"] x"#, r#"[-NaN, "\u0061dmin"]"#, r#"[1Infinity, "\u0061dmin"]"#];
    check_strings("contains", r#""admin""#, Fails, &not_json);
    check_strings("within", r#"".""#, Doubtful, &[r#"["/etc"]"#, r#"{"a": "/etc"}"#, "null"]);
    check_strings("within", r#"".""#, Holds, &["[id]/page.js"]);
}

#[test]
fn null_inside_a_string_may_be_absent() {
    for (op, value) in [("exists", "true"), ("exists", "false"), ("neq", r#""main""#)] {
        check_strings(op, value, Doubtful, &["null", " \tnull\r\n"]);
        check("args.x", op, value, &[(r#""\u006eul\u006C""#, Doubtful)]);
    }
    check_strings("exists", "true", Holds, &["nul", "nullable", "null x", "None", "[]", "{}"]);
    check_strings("eq", r#""main""#, Fails, &["null"]);
    // Servers look only inside whole arguments.
    check("args.x.y", "exists", "true", &[(r#"{"y": "null"}"#, Holds)]);
}

#[test]
fn a_string_that_merely_holds_json_is_judged_as_text() {
    let files =
        [r#"{"name": "a"}"#, r#"[{"name": "a"}, [], null, 1, true, "b"]"#, "[name]\na = NaN"];
    check_strings("regex", r#""name""#, Holds, &files);
    check_strings("neq", r#""""#, Holds, &files);
    for op in ["regex", "contains", "eq"] {
        check_strings(op, r#""secret""#, Fails, &files);
    }
}

#[test]
fn paths_lead_into_objects_and_lists() {
    let cases = [(r#"{"y": 1}"#, Holds), ("{}", Fails), ("null", Fails), (r#""1""#, Doubtful)];
    check("args.x.y", "eq", "1", &cases);
    check("args.x.y", "eq", "1", &[(r#"[{"y": 1}]"#, Doubtful)]);
    check("args.x.1", "eq", "1", &[("[0, 1]", Holds), ("[1]", Fails), (r#"{"1": 1}"#, Holds)]);
    check(r"args.x.a\\.b", "eq", "1", &[(r#"{"a.b": 1}"#, Holds), (r#"{"a": {"b": 1}}"#, Fails)]);
}

#[test]
fn all_elements_must_pass_and_any_one_triggers() {
    let cases = [("[1, 1]", Holds), ("[2, 3]", Fails), ("[2, 1]", Doubtful), ("1", Doubtful)];
    check("args.x.*", "eq", "1", &cases);
    check("args.x.*", "eq", "1", &[("[]", Reading::Vacuous), ("", Fails), ("[null]", Fails)]);
    check(
        "args.x.*.y.*",
        "eq",
        "1",
        &[(r#"[{"y": [1]}]"#, Holds), (r#"[{"y": [1]}, {}]"#, Doubtful)],
    );
}

#[track_caller]
fn check_within(folder: &str, reading: Reading, paths: &[&str]) {
    for path in paths {
        check(
            "args.x",
            "within",
            &json!(folder).to_string(),
            &[(&json!(path).to_string(), reading)],
        );
    }
}

#[test]
fn within_resolves_paths_as_text() {
    let inside =
        ["/srv/a", "/srv/a/", "//srv/./a/b", "/x/../srv/a/b", "/../srv/a/50%", r"/srv/a/b\c"];
    check_within("/srv/a/", Holds, &inside);
    check_within("/srv/a", Fails, &["/srv/ab", "/srv", "/srv/a/../b", "/srv/a/b/../../c"]);
    let tricks =
        [r"/srv/a/..\b", "/srv/a/%2e%2e/b", "/srv/a/.. ", "/SRV/a/b", "/srv/a/b\0", "b", "~/b"];
    check_within("/srv/a", Doubtful, &tricks);
    check_within(".", Holds, &["a", "./a/../b"]);
    check_within(".", Doubtful, &["../a", "/a", "~/a", "$HOME/a", r"C:\a", "file:///a", r"\a"]);
    check_within(r"C:\work", Holds, &[r"c:\work\a", "C:/work/a"]);
    check_within(r"C:\work", Fails, &[r"C:\work\..\a"]);
    check_x("within", r#""/""#, &[r#""/a""#], &[], &[r#"["/a"]"#]);
}

#[test]
fn conditions_read_the_caller() {
    let rules = load(json!({"all_tools": {"require": [
        {"conditions": [{"path": "caller.grant", "op": "eq", "value": "o\"ps"}]},
        {"conditions": [{"path": "caller.claims.org.roles", "op": "contains", "value": "admin"}]},
    ]}}));
    let call = |grant: &str, claims: &str| {
        outcome(&rules, &FakeCall { grant: grant.into(), claims: claims.into(), ..tool("t", "{}") })
    };
    assert_eq!(call("o\"ps", r#"{"org": {"roles": ["admin"]}}"#), "allow");
    assert_eq!(call("dev", "{}"), "deny all_tools/0");
    assert_eq!(call("o\"ps", "{}"), "deny all_tools/1");
}

#[test]
fn arguments_that_could_be_read_two_ways_are_denied_with_the_cause() {
    let rules =
        load(json!({"tools": {"t": {"rules": [{"action": "require_approval", "reason": "r",
        "conditions": [{"path": "args.task.size", "op": "gt", "value": 1}]}]}}}));
    assert_eq!(
        rules.on_call(&tool("t", r#"{"task": {"size": 0, "Size": 9}}"#)),
        Verdict::deny(
            "t/0",
            r#"The key "Size" could be taken for "size". Send only "size", once."#
        )
    );
    for arguments in [r#"{"TASK": {}}"#, r#"{"ta\u017fk": 1}"#, r#"{"tas\u212a": 1}"#, "{", "[]"] {
        assert_eq!(outcome(&rules, &tool("t", arguments)), "deny t/0", "{arguments}");
    }
    assert_eq!(outcome(&rules, &tool("t", r#"{"a": 1, "A": 2, "b": {"Task": 1}}"#)), "allow");
    assert_eq!(outcome(&rules, &tool("other", "{")), "allow");
    let deep =
        format!(r#"{{"a": {}{}, "task": {{"size": 2}}}}"#, "[".repeat(9999), "]".repeat(9999));
    assert_eq!(outcome(&rules, &tool("t", &deep)), "ask t/0");
}

/// Whether a requirement passes, and whether a denial is triggered.
fn claim_contains(path: &str, value: &str, claims: serde_json::Value) -> (bool, bool) {
    let path = format!("caller.claims.{path}");
    let rule = json!([{"conditions": [{"path": path, "op": "contains", "value": value}]}]);
    let call = FakeCall { claims: claims.to_string(), ..tool("t", "{}") };
    let allows = |list: &str| outcome(&load(json!({"all_tools": {list: rule}})), &call) == "allow";
    (allows("require"), !allows("deny_if"))
}

#[test]
fn a_claim_that_is_a_set_admits_whole_words_and_denies_parts_too() {
    let names = "groups roles role scope scp aud permissions cognito:groups memberOf group_names \
                 https://example/claims/role departments userRole";
    for name in names.split_whitespace() {
        let with = |claim| claim_contains(name, "support", json!({name: claim}));
        for set in ["support", "dev support", "support-interns,support", "a, support, b"] {
            assert_eq!(with(json!(set)), (true, true), "{name}: {set}");
        }
        for set in ["support-interns", "dev nosupport", "support:read", "support.eu", "/support"] {
            assert_eq!(with(json!(set)), (false, true), "{name}: {set}");
        }
        assert_eq!(with(json!("dev ops")), (false, false));
        assert_eq!(with(json!(["support"])), (true, true));
        assert_eq!(with(json!(["support-interns"])), (false, false));
    }
    let nested = json!({"realm": {"roles": "support-interns"}, "groups": ["support-interns"]});
    for path in ["realm.roles", "groups.*", "groups.0"] {
        assert_eq!(claim_contains(path, "support", nested.clone()), (false, true), "{path}");
    }
    assert_eq!(claim_contains("groups", "Tier 2", json!({"groups": "a,Tier 2"})), (true, true));
}

#[test]
fn other_claims_are_text() {
    for name in ["email", "iss", "sub", "name", "email_address"] {
        assert_eq!(claim_contains(name, "corp", json!({name: "ann@corp.test"})), (true, true));
    }
}

#[test]
fn a_block_list_finds_a_word_in_a_claim_that_is_a_set() {
    let blocks = [("deny_if", "eq"), ("deny_if", "in"), ("require", "neq"), ("require", "not_in")];
    for (list, op) in blocks {
        let value = if op.ends_with("in") { json!(["interns"]) } else { json!("interns") };
        let condition = json!({"path": "caller.claims.groups", "op": op, "value": value});
        let policy = load(json!({"all_tools": {list: [{"conditions": [condition]}]}}));
        let allows = |groups| {
            let call =
                FakeCall { claims: json!({"groups": groups}).to_string(), ..tool("t", "{}") };
            outcome(&policy, &call) == "allow"
        };
        assert_eq!(["staff interns", "staff ex-interns"].map(allows), [false, true], "{op}");
    }
}
