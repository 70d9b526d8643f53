use serde_json::{Value, json};
use wicket_sdk::Category;
use wicket_sdk::testing::FakeCall;

use crate::conditions::Reading::{self, Doubtful, Fails, Holds};
use crate::conditions::check_x;
use crate::{load, outcome, tool};

pub fn reading(condition: &Value, zone: &str, call: &FakeCall) -> Reading {
    let allows = |list: &str| {
        let entry = json!({list: [{"conditions": [condition]}]});
        outcome(&load(json!({"timezone": zone, "all_tools": entry})), call) == "allow"
    };
    match (allows("require"), allows("deny_if")) {
        (true, false) => Holds,
        (false, true) => Fails,
        (false, false) => Doubtful,
        (true, true) => Reading::Vacuous,
    }
}

#[test]
fn has_any_and_has_all_look_for_whole_elements() {
    let not_lists = [r#""a""#, r#""[\"a\"]""#, "{}", "1", r#"[["a"]]"#];
    let others = ["[]", r#"["ab", "A"]"#];
    check_x("has_any", r#"["a", "b"]"#, &[r#"["c", "b"]"#, r#"["a", null]"#], &others, &not_lists);
    check_x(
        "has_all",
        r#"["a", "b"]"#,
        &[r#"["b", "c", "a"]"#],
        &[r#"["a", "a"]"#, "[]"],
        &not_lists,
    );
    let condition = json!({"path": "caller.claims.g", "op": "has_any", "value": ["sre", "oncall"]});
    for (claim, expected) in [
        (json!(["dev", "oncall"]), Holds),
        (json!("dev sre"), Holds),
        (json!("dev,sre"), Holds),
        (json!(["sre-interns"]), Fails),
        (json!("sre-interns"), Fails),
        (json!({"sre": true}), Doubtful),
        (json!(r#"["sre"]"#), Doubtful),
        (json!("dev;sre"), Doubtful),
    ] {
        let call = FakeCall { claims: json!({"g": claim}).to_string(), ..tool("t", "{}") };
        assert_eq!(reading(&condition, "UTC", &call), expected, "{claim}");
    }
}

#[test]
fn a_glob_matches_the_whole_text() {
    check_x(
        "glob",
        r#"["feature/*", "v?"]"#,
        &[r#""feature/a""#, r#""feature/a/b\nc""#, r#""v1""#],
        &[r#""my-feature/a""#, r#""v10""#, r#""""#],
        &[r#""Feature/a""#, r#""feature/../main""#, r#""feature/%2e%2e/x""#, "1", r#""[\"v1\"]""#],
    );
    let respelled = [
        r#""//etc/a""#,
        r#""//etc/""#,
        r#""/./etc/a""#,
        r#""a/.env/.""#,
        r#""a/%2eenv""#,
        r#""a\\.env""#,
    ];
    check_x("glob", r#"["/etc/*", "**/.env"]"#, &[r#"".env""#], &[r#""etc/a""#], &respelled);
    let rust = [r#""src/a.rs""#, r#""src/a/b/c.rs""#];
    check_x("glob", r#""src/**/*.rs""#, &rust, &[r#""src.rs""#, r#""src/a.rsx""#], &[]);
}

#[test]
fn value_from_compares_two_parts_of_a_call() {
    for (op, x, y, expected) in [
        ("lte", json!(5), json!(5), Holds),
        ("lte", json!(6), json!(5), Fails),
        ("lte", json!(5), json!("9"), Doubtful),
        ("lte", json!(5), json!(null), Doubtful),
        ("lte", json!(null), json!(5), Fails),
        ("neq", json!("a"), json!(null), Doubtful),
        ("neq", json!("a"), json!("null"), Doubtful),
        ("eq", json!("[WIP] a"), json!("[WIP] a"), Holds),
        ("eq", json!("a"), json!(["a"]), Doubtful),
        ("in", json!("a"), json!(["b", "a"]), Holds),
        ("not_in", json!("a"), json!([]), Doubtful),
        ("has_all", json!(["a"]), json!([]), Doubtful),
        ("contains", json!("a"), json!(""), Doubtful),
        ("within", json!("/home/a/b"), json!("/home/a"), Holds),
        ("within", json!("/home/ab"), json!("/home/a"), Fails),
        ("lt", json!("2026-12-31"), json!("2027-01-01"), Holds),
        ("lt", json!("2026-02-30"), json!("2027-01-01"), Doubtful),
    ] {
        let condition = json!({"path": "args.x", "op": op, "value_from": "args.y"});
        let call = tool("t", &json!({"x": x, "y": y}).to_string());
        assert_eq!(reading(&condition, "UTC", &call), expected, "{x} {op} {y}");
    }
}

#[test]
fn paths_lead_to_the_server_and_the_tool() {
    let call = |name| FakeCall { category: Category::Write, ..tool(name, "{}") };
    for (path, op, value, name, expected) in [
        ("server.name", "eq", json!("server"), "t", Holds),
        ("tool.category", "in", json!(["read", "Write"]), "t", Holds),
        ("tool.category", "eq", json!("read"), "t", Fails),
        ("tool.name", "eq", json!("getUser"), "getUser", Holds),
        ("tool.name", "eq", json!("getUser"), "GETUSER", Doubtful),
        ("tool.name", "neq", json!("getUser"), "getuser", Doubtful),
        ("tool.name", "regex", json!("^getU"), "GETUSER", Doubtful),
        ("tool.name", "regex", json!("^getU"), "getUser", Holds),
        ("tool.name", "glob", json!("get*"), "put", Fails),
    ] {
        let condition = json!({"path": path, "op": op, "value": value});
        assert_eq!(reading(&condition, "UTC", &call(name)), expected, "{condition} for {name}");
    }
}

#[test]
fn time_follows_the_zone_across_daylight_saving() {
    for (zone, instant, hour, weekday, date) in [
        ("UTC", "2027-01-03T23:59:59Z", 23, "sun", "2027-01-03"),
        ("Europe/Berlin", "2027-01-03T23:00:00Z", 0, "Monday", "2027-01-04"),
        ("Europe/Berlin", "2027-03-28T00:59:59Z", 1, "7", "2027-03-28"),
        ("Europe/Berlin", "2027-03-28T01:00:00Z", 3, "sun", "2027-03-28"),
        ("Europe/Berlin", "2027-10-31T00:30:00Z", 2, "sun", "2027-10-31"),
        ("Europe/Berlin", "2027-10-31T01:30:00Z", 2, "sun", "2027-10-31"),
        ("America/New_York", "2045-07-01T03:00:00Z", 23, "fri", "2045-06-30"),
        ("australia/lord_howe", "2027-01-01T00:00:00Z", 11, "fri", "2027-01-01"),
        ("Asia/Kolkata", "2027-01-01T18:30:00Z", 0, "sat", "2027-01-02"),
    ] {
        let time = humantime::parse_rfc3339(instant).unwrap();
        let time = time.duration_since(std::time::UNIX_EPOCH).unwrap().as_millis() as u64;
        let condition = json!({"all_of": [
            {"path": "time.hour", "op": "eq", "value": hour},
            {"path": "time.weekday", "op": "eq", "value": weekday},
            {"path": "time.date", "op": "eq", "value": date},
            {"path": "time.date", "op": "gte", "value": "2027-01-01"},
        ]});
        let call = FakeCall { time, ..tool("t", "{}") };
        assert_eq!(reading(&condition, zone, &call), Holds, "{instant} in {zone}");
    }
}

#[test]
fn value_from_reads_a_claim_as_a_set() {
    for (op, x, expected) in [
        ("in", "a", Holds),
        ("not_in", "a b", Fails),
        ("not_in", "c", Holds),
        ("eq", "a", Doubtful),
        ("neq", "a", Doubtful),
    ] {
        let condition = json!({"path": "args.x", "op": op, "value_from": "caller.claims.teams"});
        let call = tool("t", &json!({"x": x}).to_string());
        let call = FakeCall { claims: r#"{"teams": "a b"}"#.into(), ..call };
        assert_eq!(reading(&condition, "UTC", &call), expected, "{x} {op}");
    }
}
