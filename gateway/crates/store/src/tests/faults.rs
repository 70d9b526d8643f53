use super::*;
use crate::sqlite::database::Database;

const WINDOW: Window = Window::Sliding(60);

#[tokio::test]
async fn a_locked_database_fails_calls_until_it_is_free() {
    let (state, time) = (Fixture::new(), this_minute());
    let earlier = take(&state.store, time, WINDOW, 1, 2).await.unwrap();
    state.db.execute_batch("BEGIN IMMEDIATE").unwrap();
    state.store.settle(earlier, "ok", Duration::ZERO);
    let error =
        state.store.admit(row(time), vec![charge("calls", WINDOW, 1, 2)]).await.unwrap_err();
    assert_eq!(error.to_string(), "the state database is locked by another process");

    state.db.execute_batch("COMMIT").unwrap();
    take(&state.store, time, WINDOW, 1, 2).await.unwrap();
    assert_eq!(state.query::<String>("SELECT group_concat(result) FROM audit"), "ok,pending");
}

#[tokio::test]
async fn after_an_outage_a_call_waits_for_the_lock_again() {
    let (state, time) = (Fixture::new(), this_minute());
    let admit = || state.store.admit(row(time), Vec::new());
    state.db.execute_batch("BEGIN IMMEDIATE").unwrap();
    admit().await.unwrap_err();
    state.db.execute_batch("COMMIT").unwrap();
    admit().await.unwrap();

    state.db.execute_batch("BEGIN IMMEDIATE").unwrap();
    let release = async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        state.db.execute_batch("COMMIT").unwrap();
    };
    tokio::join!(admit(), release).0.unwrap();
}

#[tokio::test]
async fn history_entries_from_an_outage_are_written_once_it_ends() {
    let state = Fixture::new();
    let append = async |entry: &str| {
        state
            .store
            .append("local", "plugin", "k".into(), entry.into(), Duration::MAX)
            .await
            .unwrap();
    };
    state.db.execute_batch("BEGIN IMMEDIATE").unwrap();
    append("before").await;
    eventually(|| matches!(state.store.obstacle(), Some(StoreError::Locked))).await;
    append("during").await;
    assert_eq!(state.count("history_entries"), 0);

    // No further request prompts the write.
    state.db.execute_batch("COMMIT").unwrap();
    eventually(|| state.count("history_entries") == 2).await;
    assert_eq!(state.store.history("plugin", "k".into()).await.unwrap(), ["before", "during"]);
}

#[tokio::test]
async fn a_full_database_fails_calls_and_takes_no_quota_for_them() {
    let (state, time) = (Fixture::new(), this_minute());
    state.db.execute_batch("CREATE TABLE ballast AS SELECT zeroblob(1000000)").unwrap();
    let connection = Connection::open(state.dir.path().join("state.db")).unwrap();
    connection
        .pragma_update(None, "max_page_count", state.query::<i64>("PRAGMA page_count"))
        .unwrap();
    let database = Database::prepare(connection, crate::sqlite::database::MIGRATIONS).unwrap();
    let store = Store::start(database, Retention::ON_DISK).unwrap();

    let mut admitted = 0;
    let error = loop {
        match store.admit(row(time), vec![charge("calls", WINDOW, 1, 1000)]).await {
            Ok(admission) => admitted += verdict(Ok(admission)).map(|_| 1).unwrap(),
            Err(error) => break error,
        }
    };
    assert_eq!(error.to_string(), "the disk that holds the state database is full");
    assert_eq!(state.count("audit"), admitted as i64);

    state.db.execute_batch("DROP TABLE ballast").unwrap();
    take(&store, time, WINDOW, 1000 - admitted, 1000).await.unwrap();
    take(&store, time, WINDOW, 1, 1000).await.unwrap_err();
}

#[tokio::test]
async fn a_call_abandoned_in_flight_is_refunded() {
    let (state, time) = (Fixture::new(), this_minute());
    state.db.execute_batch("BEGIN IMMEDIATE").unwrap();
    abandon(take(&state.store, time, WINDOW, 1, 1));
    state.db.execute_batch("COMMIT").unwrap();
    eventually(|| state.count("audit WHERE result = 'cancelled' AND refunded") == 1).await;
    take(&state.store, time, WINDOW, 1, 1).await.unwrap();
}

#[tokio::test]
async fn what_must_not_be_lost_is_committed_with_a_sync() {
    use crate::approvals::Decision;
    use crate::logins::{Login, LoginKey};

    let state = Fixture::new();
    state.db.execute_batch("CREATE TABLE commits (what, is_synced)").unwrap();
    for (table, change) in
        [("grants", "INSERT"), ("approvals", "UPDATE"), ("logins", "UPDATE"), ("audit", "INSERT")]
    {
        let trigger = format!(
            "CREATE TRIGGER {table}_seen AFTER {change} ON {table} BEGIN
             INSERT INTO commits SELECT '{table}', synchronous = 2 FROM pragma_synchronous; END"
        );
        state.db.execute_batch(&trigger).unwrap();
    }
    let pending = r#"INSERT INTO approvals (id, fingerprint, state, created, expires, grant_name, server, name, call, kind, category, coverage)
        VALUES ('a', x'00', 'pending', 0, 1e15, '', '', '', '', '', '', '{"asks": [], "arguments_digest": ""}')"#;
    state.db.execute_batch(pending).unwrap();
    let login: Login = serde_json::from_value(serde_json::json!({
        "revision": "1", "issued": {"access_token": "a"}, "client_id": "c",
        "endpoint": {"url": "", "resource": "", "wants_secret_in_body": false},
    }))
    .unwrap();
    let (store, key) = (&state.store, LoginKey::new("shop", &http::Uri::from_static("/")));
    let decision =
        Decision { approves: true, approver: "ann".into(), reason: None, standing: None };

    store.revoke_grant("oauth:kim".into(), "ann".into()).await.unwrap();
    store.decide("a".into(), decision).await.unwrap().unwrap();
    store.log_in(&key, login.clone(), "ann".into()).await.unwrap();
    store.return_login(&key, "1", &login).await.unwrap();
    assert_eq!(
        (state.count("commits WHERE what != 'audit'"), state.count("commits WHERE NOT is_synced")),
        (3, 0)
    );
    store.record(row(this_minute())).await.unwrap();
    assert_eq!(state.count("commits WHERE NOT is_synced"), 1);
}
