//! Each rule of the classifier, through its public interface.

use serde_json::{Value, json};
use wicket_risk::Category::{Destructive, Execute, Financial, Read, Write};
use wicket_risk::{Assessment, Category, Confidence, Level, Siblings, classify};

fn alone(tool: &Value) -> Assessment {
    classify(tool, &Siblings::default())
}

fn named(name: &str) -> Assessment {
    alone(&json!({"name": name}))
}

fn among(name: &str, others: &[&str]) -> Assessment {
    let tools: Vec<_> = others.iter().map(|name| json!({"name": name})).collect();
    classify(&json!({"name": name}), &Siblings::of(&tools))
}

fn taking(name: &str, properties: Value) -> Assessment {
    alone(&json!({"name": name, "inputSchema": {"type": "object", "properties": properties}}))
}

#[track_caller]
fn assert_names(category: Category, names: &str) {
    for name in names.split_whitespace() {
        let found = named(name);
        assert_eq!(found.category, category, "{name}: {:?}", found.evidence);
    }
}

#[track_caller]
fn assert_described(cases: &[(&str, &str, Category)]) {
    for (name, description, category) in cases {
        let found = alone(&json!({"name": name, "description": description}));
        assert_eq!(found.category, *category, "{description}: {:?}", found.evidence);
    }
}

#[test]
fn the_reference_cases() {
    let tmux = ["tmux_kill_window", "tmux_monitor_pane", "tmux_list_panes", "tmux_capture_pane"];
    let [kill, monitor, list, capture] = tmux.map(|name| among(name, &tmux));
    assert_eq!(kill.category, Destructive);
    assert_eq!((monitor.category, monitor.confidence), (Execute, Confidence::Low));
    assert_eq!((list.category, list.severity), (Read, Level::Low));
    assert_eq!((capture.category, capture.severity), (Read, Level::Medium));
    assert!(capture.evidence.iter().any(|why| why.contains("credentials")));
    assert_eq!(named("create-window").category, Write);
}

#[test]
fn a_verb_counts_in_any_casing_and_place() {
    assert_names(Destructive, "delete_file deleteFile DeleteFile DELETE-FILE files.delete");
    assert_names(Destructive, "deletefile acme_delete_file S3Delete search_index_delete");
    assert_names(Read, "getHTTPStatus acme/users/list listfiles issue_get order_list");
}

#[test]
fn the_gravest_of_several_verbs_wins() {
    assert_names(Write, "get_or_create_user find_and_replace search_replace list_push");
    assert_names(Destructive, "read_then_delete get_delete_marker");
}

#[test]
fn a_noun_that_looks_like_a_verb_is_not_one() {
    assert_names(Read, "list_runs get_order get_commit list_deleted_files get_pull_request");
    assert_names(Write, "mark_as_read create_list update_search");
    assert_described(&[
        ("release_notes", "Get the notes of a release.", Read),
        ("get_delete_marker", "Returns the marker.", Read),
        ("trigger_bank_fetch", "Trigger a fetch from the bank.", Execute),
        ("delete_marker", "Returns the marker.", Destructive),
    ]);
}

#[test]
fn a_description_counts_by_its_leading_verb() {
    assert_described(&[
        ("widgets", "This tool allows you to delete widgets.", Destructive),
        ("widgets", "[beta] Lists widgets.", Read),
        ("widgets", "Acme Cloud: list widgets", Read),
        ("get_widget", "Deletes the widget.", Destructive),
    ]);
}

#[test]
fn a_description_may_admit_a_side_effect() {
    assert_described(&[
        ("get_mail", "Gets new mail and marks it as read.", Write),
        ("get_job", "Gets the next job. Also removes it from the queue.", Destructive),
        ("get_job", "Gets a job. This will create one if there is none.", Write),
        ("get_photo", "Gets a photo, which is saved to disk.", Write),
        ("update_disk", "Updates a disk. This cannot be undone.", Destructive),
    ]);
}

#[test]
fn negations_and_pointers_to_other_tools_admit_nothing() {
    assert_described(&[
        ("widgets", "Does not modify or delete anything.", Read),
        ("get_job", "Gets a job. Use delete_job to remove it.", Read),
        ("get_job", "Gets a job. Delete it afterwards.", Read),
        ("list_jobs", "Lists the jobs that create or delete a file.", Read),
        ("widgets", "For read-only access see elsewhere", Write),
    ]);
}

#[test]
fn a_query_is_read_only_where_it_is_limited() {
    let sql = json!({"sql": {"type": "string"}});
    assert_eq!(taking("query", sql.clone()).category, Execute);
    let limited = alone(&json!({
        "name": "run_query",
        "description": "Run a read-only SQL query",
        "inputSchema": {"properties": sql},
    }));
    assert_eq!((limited.category, limited.traits.free_command), (Read, true));
}

#[test]
fn parameters_mark_a_tool() {
    let text = json!({"type": "string"});
    let shell = taking("check", json!({"command": text}));
    assert_eq!((shell.category, shell.severity), (Execute, Level::Critical));
    assert_eq!(taking("get_country", json!({"code": text})).category, Read);
    assert_eq!(taking("check", json!({"dryRun": {"type": "boolean"}})).category, Write);
    assert_eq!(taking("get_page", json!({"output_path": text})).category, Write);
    assert_eq!(taking("status", json!({})).category, Read);
    assert_eq!(taking("status", json!({"content": text})).category, Write);
    assert_eq!(taking("send_token", json!({"amount": text})).category, Financial);
    assert_eq!(taking("update_widget", json!({"force": text})).severity, Level::High);
}

#[test]
fn a_choice_of_actions_is_as_grave_as_its_worst() {
    let action = |choices| json!({"action": {"anyOf": [{"enum": choices}]}});
    assert_eq!(taking("widgets", action(["list", "delete"])).category, Destructive);
    assert_eq!(taking("widgets", action(["list", "get"])).category, Read);
}

#[test]
fn money_makes_a_change_financial() {
    assert_names(Financial, "create_refund place_order buy_stock cancel_subscription");
    assert_names(Financial, "issue_refund issue_payment issue_invoice");
    assert_names(Read, "list_refunds get_invoice");
    assert_names(Write, "transfer_file swap_pane git_checkout set_sort_order");
}

#[test]
fn siblings_show_a_prefix_and_what_is_controlled() {
    let drive = ["drive_get_file", "drive_delete_file", "drive_create_file"];
    assert_eq!(among("drive_usage", &drive).category, Read);
    assert_eq!(named("drive_usage").category, Execute);
    assert_eq!(among("send_text", &["list_panes", "kill_pane"]).category, Execute);
    assert_eq!(among("send_text", &["list_phones"]).category, Write);
}

#[test]
fn a_shared_prefix_may_look_like_a_verb_but_not_a_grave_one() {
    let family = |prefix| ["get_a", "get_b", "create_a"].map(|rest| format!("{prefix}_{rest}"));
    for (prefix, category) in [("protect", Read), ("delete", Destructive)] {
        let names = family(prefix);
        assert_eq!(among(&names[0], &names.each_ref().map(String::as_str)).category, category);
    }
}

#[test]
fn a_phrase_means_more_than_its_verb() {
    assert_names(Write, "check_in extract_archive report_issue follow_user");
    assert_names(Read, "check_stock_in_store resolve_id test_connection");
    assert_names(Execute, "evaluate_script");
    assert_names(Financial, "capture_payment");
    assert_described(&[("check_item", "Check off an item", Write)]);
}

#[test]
fn a_result_is_a_write_unless_it_is_only_handed_back() {
    assert_described(&[
        ("convert_time", "Convert a time between zones", Read),
        ("convert_video", "Convert a video file", Write),
        ("render_chart", "Render a chart and return it", Read),
        ("render_chart", "Render a chart", Write),
    ]);
}

#[test]
fn an_answer_is_a_read_unless_a_verb_may_be_unknown() {
    assert_names(Read, "disk_usage");
    assert_names(Write, "flub_status");
    assert_described(&[
        ("acme_status", "Whether Acme is up", Read),
        ("flub_status", "Flub the status", Write),
        ("acme_hosts", "Hosts in a region", Read),
    ]);
}

#[test]
fn a_switch_or_a_place_to_save_marks_a_reader() {
    let switch = json!({"type": "boolean"});
    assert_eq!(taking("get_mail", json!({"markRead": switch})).category, Write);
    assert_eq!(taking("get_mail", json!({"includeDeleted": switch})).category, Read);
    let path = |hint| json!({"filePath": {"description": hint}});
    assert_eq!(taking("get_page", path("Where to save it")).category, Write);
    assert_eq!(taking("get_page", path("The saved page")).category, Read);
}

#[test]
fn annotations_raise_but_never_clear() {
    let marked = |name, hints| alone(&json!({"name": name, "annotations": hints})).category;
    assert_eq!(marked("get_widget", json!({"destructiveHint": true})), Destructive);
    assert_eq!(marked("get_widget", json!({"readOnlyHint": false})), Write);
    assert_eq!(marked("delete_widget", json!({"readOnlyHint": true})), Destructive);
    assert_eq!(marked("delete_widget", json!({"destructiveHint": false})), Destructive);
    assert_eq!(marked("shell", json!({"readOnlyHint": true})), Execute);
    assert_eq!(marked("widgets", json!({"readOnlyHint": true})), Read);
}

#[test]
fn doubt_is_cautious_and_silence_lowers_confidence() {
    let unknown = named("frobnicate");
    assert_eq!((unknown.category, unknown.confidence), (Write, Confidence::Low));
    let described = alone(&json!({"name": "list_widgets", "description": "Lists widgets."}));
    assert_eq!(described.confidence, Confidence::High);
    assert_eq!(named("list_widgets").confidence, Confidence::Medium);
}

#[test]
fn traits_say_what_a_tool_exposes() {
    let secret = named("get_api_key");
    assert_eq!((secret.traits.private_output, secret.severity), (true, Level::High));
    let fetch = taking("fetch", json!({"url": {"type": "string"}})).traits;
    assert!(fetch.outbound && fetch.untrusted_output && !fetch.private_output);
    assert!(named("send_email").traits.outbound);
    assert!(named("call_tool").traits.proxy);
    assert!(named("execute_command").traits.free_command);
    assert_eq!(named("get_time").traits, Default::default());
}

#[test]
fn any_json_gets_a_cautious_answer_without_its_text() {
    let deep = (0..100).fold(json!({}), |inner, _| json!({"properties": {"a": inner}}));
    let wide: serde_json::Map<_, _> = (0..5000).map(|n| (format!("p{n}"), json!({}))).collect();
    for tool in [
        json!(null),
        json!([1]),
        json!({"name": 7, "description": [], "inputSchema": "x", "annotations": 1}),
        json!({"name": "€".repeat(999), "description": "€. ".repeat(9999), "inputSchema": deep}),
        json!({"name": "get_widget", "inputSchema": {"properties": wide}}),
        json!({"name": "get_widget", "inputSchema": deep}),
        json!({"name": format!("get_{}_and_delete", "x".repeat(300))}),
        json!({"name": "\u{1b}[2J", "description": "\u{1b}[2J"}),
    ] {
        let found = classify(&tool, &Siblings::of([&tool]));
        assert_eq!(found.category, Write, "{:?}", found.evidence);
        assert!(found.evidence.concat().chars().all(|c| c == ' ' || c.is_ascii_graphic()));
    }
}
