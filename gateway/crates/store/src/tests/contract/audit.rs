use super::*;
use crate::PluginVerdict;
use crate::audit::{Event, Keep};

on_both_stores!(
    a_row_keeps_all_that_it_was_given,
    each_decision_leaves_its_row,
    a_settlement_needs_no_further_call,
    text_and_values_are_bounded,
    each_filter_selects_its_rows,
    pages_cover_the_log_both_ways,
    the_chart_counts_calls,
    definitions_are_kept,
    the_oldest_rows_go_by_size,
    the_oldest_rows_go_by_age,
    a_flood_pushes_out_its_own_rows,
);

async fn a_row_keeps_all_that_it_was_given(state: State) {
    let (store, began) = (&state.store, now());
    let given =
        |verdict| PluginVerdict { plugin: "rules".into(), in_shadow: false, verdict, rule: None };
    let call = AuditRow {
        arguments: Some(r#"{"n":18446744073709551615,"list":[]}"#.into()),
        given_arguments: Some(r#"{"n":"\u0000é"}"#.into()),
        claims: Some("{}".into()),
        definition_digest: Some([255; 32]),
        is_completion: true,
        verdicts: vec![given("allow")],
        ..row(began)
    };
    let charges = vec![charge("calls", SLIDING, 2, u64::MAX)];
    let mut receipt = verdict(store.admit(call, charges).await).unwrap();
    receipt.reviews = vec![given("rewrite")];
    store.settle(receipt, "ok", Duration::from_micros(1500));

    let [entry] = search(store, Filter::default()).await.try_into().unwrap();
    assert!((began..=now()).contains(&entry.time.0.cast_unsigned()));
    let said = |it| json!({"plugin": "rules", "mode": "enforce", "verdict": it, "rule": null});
    let charged = json!({
        "plugin": "rules", "rule": "calls/0", "counter": "calls", "scope": "global",
        "window": "sliding", "seconds": 3600, "amount": 2, "max": u64::MAX,
    });
    let expected = json!({
        "call": "call", "grant": "local", "session": "session", "server": "tmux",
        "kind": "tool", "name": "new_window", "tool": "new_window", "category": "write",
        "outcome": "allowed", "verdicts": [said("allow"), said("rewrite")], "charges": [charged],
        "standing": false,
        "refunded": false, "repeated": false, "completion": true, "result": "ok", "duration_ms": 1.5,
        "definition_digest": "ff".repeat(32), "arguments_digest": "07".repeat(32),
        "argument_names": ["title"], "arguments": {"n": u64::MAX, "list": []},
        "given_arguments": {"n": "\0é"}, "claims": {}, "id": entry.id, "time": entry.time,
    });
    let mut found = json!(entry);
    assert_eq!(json!(store.audit_entry(entry.id).await.unwrap()), found);
    assert!(store.audit_entry(entry.id + 1).await.unwrap().is_none());
    found.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    assert_eq!(found, expected);
}

async fn each_decision_leaves_its_row(state: State) {
    let store = &state.store;
    let first = take(store, SLIDING, 1, 1).await.unwrap();
    take(store, SLIDING, 1, 1).await.unwrap_err();
    refund(store, first).await;
    take(store, SLIDING, 1, 1).await.unwrap();
    store.record(denied("night")).await.unwrap();
    let detail = Some("line 1".into());
    let event = Event { kind: "reload", outcome: "failed", detail, ..Event::default() };
    store.note(event).await.unwrap();
    let expected = json!([
        ["allowed", null, null, "unreachable", true, null],
        ["limited", "abc", "calls/0", null, false, null],
        ["allowed", null, null, "pending", false, null],
        ["denied", "def", "night", null, false, null],
        ["failed", null, null, null, false, "line 1"],
    ]);
    let members = ["outcome", "plugin_digest", "rule", "result", "refunded", "detail"];
    assert_eq!(log(store, &members).await, expected);
    let entries = search(store, Filter::default()).await;
    assert_eq!(entries[0].refunded_after, Some(entries[1].id));
    assert!(entries[1].charges.is_empty());
}

async fn a_settlement_needs_no_further_call(state: State) {
    let (store, other) = (&state.store, state.open(""));
    let result = async || {
        let page = store.search_audit(Filter::default(), Seek::NEWEST, 1).await.unwrap();
        page.entries[0].result.clone().unwrap()
    };
    other.settle(take(&other, SLIDING, 1, 9).await.unwrap(), "ok", Duration::ZERO);
    eventually(async || result().await == "ok").await;
    other.settle(take(&other, SLIDING, 1, 9).await.unwrap(), "lost", Duration::MAX);
    other.flush().await;
    assert_eq!(result().await, "lost");
}

async fn text_and_values_are_bounded(state: State) {
    let long = "é\0\"".repeat(5000);
    let call = AuditRow {
        name: long.clone(),
        argument_names: vec!["name".into(); 10_000],
        arguments: Some(format!("\"{}\"", "x".repeat(1 << 20)).into()),
        claims: Some("{".into()),
        ..denied(&long)
    };
    state.store.record(call).await.unwrap();
    let named = Filter { name: Some(long.clone()), rule: Some(long), ..Filter::default() };
    let [entry] = search(&state.store, named).await.try_into().unwrap();
    assert!((250..=256).contains(&entry.name.len()));
    assert!(entry.argument_names.last().unwrap().ends_with(" more"));
    let omitted = json!([entry.arguments_omitted, entry.claims_omitted]);
    assert_eq!(omitted, json!(["too_large", "not_json"]));
}

async fn each_filter_selects_its_rows(state: State) {
    let store = &state.store;
    let odd = || Some("odd".to_owned());
    let (plain, any) = (|| denied("night"), Filter::default);
    let cases = [
        (AuditRow { session: Some("odd".into()), ..plain() }, Filter { session: odd(), ..any() }),
        (AuditRow { approval: odd(), ..plain() }, Filter { approval: odd(), ..any() }),
        (denied("odd"), Filter { rule: odd(), ..any() }),
        (AuditRow { name: "odd".into(), ..plain() }, Filter { name: odd(), ..any() }),
        (AuditRow { grant: "odd".into(), ..plain() }, Filter { grant: odd(), ..any() }),
        (AuditRow { server: "odd".into(), ..plain() }, Filter { server: odd(), ..any() }),
        (AuditRow { kind: "prompt", ..plain() }, Filter { kind: Some("prompt".into()), ..any() }),
    ];
    for (call, _) in &cases {
        store.record(call.clone()).await.unwrap();
    }
    let ids = async |filter| search(store, filter).await.iter().map(|it| it.id).collect::<Vec<_>>();
    let all = ids(any()).await;
    for ((_, filter), id) in cases.into_iter().zip(&all) {
        assert_eq!(ids(filter).await, [*id]);
    }
    assert!(ids(Filter { grant: odd(), server: odd(), ..any() }).await.is_empty());
    assert_eq!(ids(Filter { after: Some(all[4]), ..any() }).await, all[5..]);

    let edge = now() + 1;
    eventually(async || now() >= edge).await;
    store.record(plain()).await.unwrap();
    assert_eq!(ids(Filter { until: Some(edge), ..any() }).await, all);
    assert_eq!(ids(Filter { since: Some(edge), ..any() }).await.len(), 1);
}

async fn pages_cover_the_log_both_ways(state: State) {
    let store = &state.store;
    for _ in 0..12 {
        let rule = |n| if n % 50 == 0 { "rare" } else { "usual" };
        let written = join_all((0..100).map(|n| store.record(denied(rule(n))))).await;
        written.into_iter().for_each(Result::unwrap);
    }
    let all = search(store, Filter::default()).await;
    assert!(all.len() == 1200 && all.is_sorted_by(|a, b| a.id < b.id));
    let rare = all.iter().filter(|it| it.rule.as_deref() == Some("rare"));
    let mut expected: Vec<_> = rare.map(|it| it.id).collect();
    for start in [Seek::OLDEST, Seek::NEWEST] {
        let (mut ids, mut next) = (Vec::new(), Some(start));
        while let Some(seek) = next {
            let filter = Filter { rule: Some("rare".into()), ..Filter::default() };
            let page = store.search_audit(filter, seek, 7).await.unwrap();
            assert!(page.entries.len() <= 7 && page.newest == all[1199].id);
            ids.extend(page.entries.iter().map(|it| it.id));
            next = page.next;
        }
        assert_eq!(ids, expected);
        expected.reverse();
    }
}

async fn the_chart_counts_calls(state: State) {
    let (store, since) = (&state.store, now() - 3_600_000);
    join_all((0..300).map(|_| take(store, SLIDING, 1, 280))).await;
    store.record(AuditRow { server: "shop".into(), ..denied("night") }).await.unwrap();
    store.record(AuditRow { grant: "ci".into(), ..denied("night") }).await.unwrap();
    store.note(Event { kind: "reload", outcome: "failed", ..Event::default() }).await.unwrap();
    for (server, grant, expected) in [
        (None, None, [280, 20, 2, 0]),
        (Some("shop"), None, [0, 0, 1, 0]),
        (Some("tmux"), Some("local"), [280, 20, 0, 0]),
    ] {
        let chart = store.chart_audit(since, server, grant).await.unwrap();
        assert_eq!(chart.bucket_seconds, 60);
        let sums = chart.buckets.iter().fold([0; 4], |[allowed, limited, denied, failed], it| {
            [allowed + it.allowed, limited + it.limited, denied + it.denied, failed + it.failed]
        });
        assert_eq!(sums, expected);
    }
}

async fn definitions_are_kept(state: State) {
    let store = &state.store;
    let defined = |n: u8| AuditRow {
        definition_digest: Some([n; 32]),
        definition: Some(format!("version {n}").into()),
        ..row(now())
    };
    verdict(store.admit(defined(1), Vec::new()).await).unwrap();
    store.record(AuditRow { outcome: Outcome::Denied, ..defined(2) }).await.unwrap();
    assert_eq!(store.definition(&"02".repeat(32)).await.unwrap().as_deref(), Some("version 2"));
    assert_eq!(store.definition(&"03".repeat(32)).await.unwrap(), None);
    let first = store.first_definitions().await.unwrap();
    assert_eq!(json!(first), json!([["tmux", "tool", "version 1"]]));
}

async fn the_oldest_rows_go_by_size(state: State) {
    let store = &state.store;
    let keep = Keep { file: Some("a.yaml".into()), max_age: None, max_size: Some(64 << 10) };
    store.keep_audit(keep).await.unwrap();
    let running = take(store, SLIDING, 1, 1).await.unwrap();
    let arguments = || Some(format!("\"{}\"", "x".repeat(1000)).into());
    for _ in 0..5 {
        let call = || AuditRow { arguments: arguments(), ..denied("night") };
        join_all((0..100).map(|_| store.record(call()))).await;
    }
    store.record(denied("last")).await.unwrap();
    eventually(async || search(store, Filter::default()).await.len() <= 64).await;
    refund(store, running).await;
    let left = search(store, Filter::default()).await;
    assert!(left.len() > 20 && left.iter().all(|it| it.outcome == "denied"));
    assert_eq!(left.last().unwrap().rule.as_deref(), Some("last"));
    assert!(store.status().await.unwrap().audit.size <= 64 << 10);
    take(store, SLIDING, 1, 1).await.unwrap();
}

async fn the_oldest_rows_go_by_age(state: State) {
    let (store, max_age) = (&state.store, Some(Duration::from_secs(1)));
    store.record(denied("old")).await.unwrap();
    let old = search(store, Filter::default()).await[0].id;
    store.keep_audit(Keep { file: Some("a.yaml".into()), max_age, max_size: None }).await.unwrap();
    eventually(async || search(store, Filter::default()).await.is_empty()).await;
    store.record(denied("new")).await.unwrap();
    assert!(store.search_audit(Filter::default(), Seek::NEWEST, 1).await.unwrap().newest > old);
}

async fn a_flood_pushes_out_its_own_rows(state: State) {
    let (store, max_size) = (&state.store, 256 << 10);
    let keep = |max_age| Keep { file: Some("a.yaml".into()), max_age, max_size: Some(max_size) };
    store.keep_audit(keep(None)).await.unwrap();
    let of = |grant: &str| Filter { grant: Some(grant.into()), ..Filter::default() };
    let add = async |grant: &str, rows| {
        let one = |_| store.record(AuditRow { grant: grant.into(), ..denied("night") });
        assert!(join_all((0..rows).map(one)).await.iter().all(Result::is_ok));
    };
    let settled = || eventually(async || store.status().await.unwrap().audit.size <= max_size);
    let running = take(store, SLIDING, 1, 1).await.unwrap();
    for _ in 0..5 {
        add("quiet", 2).await;
        add("flood", 1000).await;
    }
    settled().await;
    store.settle(running, "ok", Duration::ZERO);

    let all = search(store, Filter::default()).await;
    assert_eq!(all[0].result.as_deref(), Some("ok"));
    assert_eq!(search(store, of("quiet")).await.len(), 10);
    let flood = search(store, of("flood")).await;
    assert!((300..1500).contains(&flood.len()) && flood[0].id > 3000, "{}", flood.len());
    let (mut backwards, mut next) = (Vec::new(), Some(Seek::NEWEST));
    while let Some(seek) = next {
        let page = store.search_audit(Filter::default(), seek, 7).await.unwrap();
        backwards.extend(page.entries.iter().map(|it| it.id));
        next = page.next;
    }
    assert!(all.iter().map(|it| it.id).rev().eq(backwards));
    for (grant, rows) in [("quiet", 10), ("flood", flood.len())] {
        let chart = json!(store.chart_audit(now() - 600_000, None, Some(grant)).await.unwrap());
        let denied = |bucket: &Value| bucket["denied"].as_u64().unwrap() as usize;
        assert_eq!(chart["buckets"].as_array().unwrap().iter().map(denied).sum::<usize>(), rows);
    }

    // Once it has most, a grant loses the rows that had outlived the others'.
    add("quiet", 3000).await;
    settled().await;
    assert!(search(store, of("quiet")).await[0].id > flood[0].id);
    assert!(search(store, of("flood")).await.len() > 20);
    store.keep_audit(keep(Some(Duration::from_secs(1)))).await.unwrap();
    eventually(async || search(store, Filter::default()).await.is_empty()).await;
    assert_eq!(store.status().await.unwrap().audit.size, 0);
}
