use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn each_decision_leaves_its_row() {
    let (state, time) = (Fixture::new(), this_minute());
    let charges =
        || vec![charge("wide", Window::Fixed(60), 1, 9), charge("narrow", Window::Fixed(60), 1, 1)];
    let admit = async || verdict(state.store.admit(row(time), charges()).await);
    let describe = "SELECT group_concat(concat_ws(' ', outcome, plugin, plugin_digest, rule, result, duration_us, refunded), '; ') FROM audit";

    let first = admit().await.unwrap();
    assert_eq!(state.query::<String>(describe), "allowed pending 0");
    refund(&state.store, first).await;
    let second = admit().await.unwrap();
    admit().await.unwrap_err();
    let cause = Cause { plugin: "hours".into(), digest: "def".into(), rule: "night".into() };
    state
        .store
        .record(AuditRow { outcome: Outcome::Denied, cause: Some(cause), ..row(time) })
        .await
        .unwrap();
    state.store.settle(second, "ok", Duration::from_micros(1500));
    state.store.flush().await;

    assert_eq!(
        state.query::<String>(describe),
        "allowed unreachable 0 1; allowed ok 1500 0; limited rules abc narrow/0 0; denied hours def night 0"
    );
    let call = "SELECT concat_ws(' ', time, call, grant_name, session, server, kind, name, category, argument_names) FROM audit";
    assert_eq!(
        state.query::<String>(call),
        format!(r#"{time} call local session tmux tool new_window write ["title"]"#)
    );
    assert_eq!(state.query::<[u8; 32]>("SELECT arguments_digest FROM audit"), [7; 32]);
}

#[tokio::test]
async fn a_settlement_is_written_with_no_further_call_and_on_closing() {
    let state = Fixture::new();
    let admit = async || take(&state.store, this_minute(), Window::Fixed(60), 1, 9).await.unwrap();
    let (first, second) = (admit().await, admit().await);
    state.store.settle(first, "ok", Duration::ZERO);
    eventually(|| state.count("audit WHERE result = 'ok'") == 1).await;

    state.store.settle(second, "ok", Duration::MAX);
    drop(state.store);
    assert_eq!(
        state.db.query_row("SELECT min(result), max(result) FROM audit", [], |row| row.try_into()),
        Ok(("ok".to_owned(), "ok".to_owned()))
    );
}

#[tokio::test]
async fn text_is_bounded() {
    let state = Fixture::new();
    for filler in ["é", "\0", "'\"", "a"] {
        let long = || filler.repeat(10_000);
        let mut row = AuditRow {
            name: long(),
            argument_names: vec![filler.into(); 10_000],
            ..row(this_minute())
        };
        (row.call, row.grant, row.server, row.session) =
            (long().into(), long().into(), long().into(), Some(long().into()));
        row.cause = Some(Cause { plugin: long().into(), digest: long().into(), rule: long() });
        row.argument_names[3] = long();
        state.store.record(row).await.unwrap();
    }
    for column in
        ["call", "grant_name", "session", "server", "name", "plugin", "plugin_digest", "rule"]
    {
        assert_eq!(
            state.count(&format!("audit WHERE octet_length({column}) BETWEEN 250 AND 256")),
            4,
            "{column}"
        );
    }
    assert_eq!(state.count("audit WHERE octet_length(argument_names) < 1060 AND argument_names ->> '$[#-1]' LIKE '…% more'"), 4);
}

#[tokio::test]
async fn the_oldest_rows_go_by_count_age_and_size() {
    let (state, time) = (Fixture::new(), this_minute());
    join_all((0..50).map(|call| state.store.record(row(time + call / 40 * 1440 * MINUTE)))).await;
    let span = || state.query::<String>("SELECT min(id) || '-' || max(id) FROM audit");

    assert!(!state.sweep_in(29 * 1440 * MINUTE, Retention::ON_DISK, 15));
    assert_eq!(span(), "1-50");
    for (left, more) in [("16-50", true), ("21-50", false)] {
        assert_eq!(state.sweep_in(0, Retention { rows: 30, ..Retention::ON_DISK }, 15), more);
        assert_eq!(span(), left);
    }
    state.sweep_in(30 * 1440 * MINUTE + MINUTE, Retention::ON_DISK, 100);
    assert_eq!(span(), "41-50");
    // Two steps list the rows by grant.
    for _ in 0..3 {
        assert!(state.sweep_in(0, Retention { bytes: 500, ..Retention::ON_DISK }, 4));
    }
    assert_eq!(span(), "45-50");
    assert!(!state.sweep_in(0, Retention { bytes: 500, ..Retention::ON_DISK }, 100));
    assert_eq!(span(), "49-50");
}

#[tokio::test]
async fn the_writer_sweeps_by_itself() {
    let state = Fixture::new();
    join_all((0..2500).map(|_| state.store.record(row(0)))).await;
    state.store.record(row(this_minute())).await.unwrap();
    eventually(|| state.count("audit") == 1).await;
}
