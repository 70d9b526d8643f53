use std::collections::{BTreeMap, HashSet};

use super::*;
use crate::PluginVerdict;
use crate::audit::Event;

on_both_stores!(a_summary_counts_what_a_search_finds);

async fn a_summary_counts_what_a_search_finds(state: State) {
    let store = &state.store;
    let call = |n: usize| AuditRow {
        server: ["shop", "ci"][n % 2].into(),
        grant: ["ci", "shop", "cid"][n % 3].into(),
        name: if n.is_multiple_of(50) { "rare".into() } else { format!("tool{}", n % 4) },
        verdicts: Vec::from_iter(n.is_multiple_of(11).then(|| PluginVerdict {
            plugin: "trial".into(),
            in_shadow: true,
            verdict: "deny",
            rule: None,
        })),
        ..row(now())
    };
    let mut running = Vec::new();
    for round in 0..10 {
        let admitted = (0..70).map(|n| store.admit(call(round * 70 + n), Vec::new()));
        running.extend(join_all(admitted).await.into_iter().map(|it| verdict(it).unwrap()));
        let stopped = (0..40).map(|n| {
            let outcome = [Outcome::Held, Outcome::Denied, Outcome::Failed, Outcome::Held][n % 4];
            let approval =
                (n % 4 != 2).then(|| format!("approval{}", n % 7 + 7 * (n % 8 / 4) * round));
            store.record(AuditRow {
                outcome,
                approval,
                cause: Some(cause("rules", "night")),
                ..call(n)
            })
        });
        join_all(stopped).await.into_iter().for_each(Result::unwrap);
        let grant = Some("ci".into());
        store
            .note(Event { kind: "grant", outcome: "created", grant, ..Event::default() })
            .await
            .unwrap();
        if round % 6 == 0 {
            let outage = Event { kind: "outage", outcome: "failed", ..Event::default() };
            store.note(outage).await.unwrap();
        }
    }
    // The endings come after their blocks have been counted once.
    compare(store).await;
    for (receipt, result) in running.into_iter().zip(RESULTS.into_iter().cycle()) {
        store.settle(receipt, result, Duration::ZERO);
    }
    store.flush().await;
    let all = compare(store).await;
    assert_eq!([all["allowed"], all["failed"], all["withheld"]], [263, 362, 88]);
}

const RESULTS: [&str; 8] =
    ["ok", "withheld", "unsent", "tool_error", "lost", "timeout", "error", "interrupted"];

const STATUSES: [&str; 5] = ["allowed", "held", "failed", "withheld", "interrupted"];

/// Holds the summaries of many filters against the rows, and gives the counts of all calls.
async fn compare(store: &Store) -> BTreeMap<String, u64> {
    let some = |text: &str| Some(text.to_owned());
    let base = || Filter { since: Some(now() - 7 * 86_400_000), ..Filter::default() };
    let (mut log, mut next) = (Vec::new(), Some(Seek::NEWEST));
    while let Some(seek) = next {
        let page = store.search_audit(Filter::default(), seek, 1000).await.unwrap();
        log.extend(page.entries);
        next = page.next;
    }
    let middle = log[500].time.0;
    type Test<'a> = &'a dyn Fn(&Entry) -> bool;
    let cases: [(Filter, Test); 10] = [
        (Filter { kind: some("outage"), ..base() }, &|it| it.kind == "outage"),
        (Filter { server: some("ci"), ..base() }, &|it| it.server == some("ci")),
        (Filter { grant: some("ci"), ..base() }, &|it| it.grant == some("ci")),
        (Filter { name: some("rare"), ..base() }, &|it| it.name == "rare"),
        (Filter { name: some("tool1"), ..base() }, &|it| it.name == "tool1"),
        (Filter { rule: some("rules"), ..base() }, &|_| false),
        (Filter { approval: some("approval1"), ..base() }, &|it| it.approval == some("approval1")),
        (Filter { shadow: true, ..base() }, &|it| !it.verdicts.is_empty()),
        (Filter { until: Some(middle.cast_unsigned()), ..base() }, &|it| it.time.0 < middle),
        (base(), &|_| true),
    ];
    let mut counted = BTreeMap::new();
    for (filter, test) in cases {
        for status in STATUSES.map(some).into_iter().chain([None]) {
            let is_wanted =
                |it: &&Entry| test(it) && status.as_deref().is_none_or(|s| s == it.status());
            let rows: Vec<_> = log.iter().filter(is_wanted).collect();
            let calls = || rows.iter().filter(|it| it.call.is_some());
            let (held, others): (Vec<&&Entry>, Vec<_>) =
                calls().partition(|it| it.outcome == "held");
            let mut waiting: HashSet<_> = held.iter().map(|it| &it.approval).collect();
            waiting.retain(|id| others.iter().all(|it| it.approval != **id));

            let filter = Filter { status: status.clone(), ..filter.clone() };
            let page = store.search_audit(filter.clone(), Seek::NEWEST, 30).await.unwrap();
            assert!(page.entries.iter().map(|it| it.id).eq(rows.iter().take(30).map(|it| it.id)));
            let summary = store.summarise_audit(filter.clone()).await.unwrap();
            assert_eq!(
                (summary.rows, summary.counted_since),
                (rows.len() as u64, None),
                "{filter:?}"
            );
            for word in ["allowed", "denied", "held", "failed", "withheld"] {
                let sum = summary.buckets.iter().map(|it| json!(it)[word].as_u64().unwrap()).sum();
                let expected = match word {
                    "held" => waiting.len(),
                    _ => others.iter().filter(|it| it.status() == word).count(),
                };
                assert_eq!(sum, expected as u64, "{word} of {filter:?}");
                counted.insert(word.to_owned(), sum);
            }
        }
    }
    counted
}
