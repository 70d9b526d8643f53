use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::*;
use crate::sqlite::database::{Database, number};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn assert_refused_and_untouched(dir: &Path, reason: &str) {
    let file = dir.join("state.db");
    let before = fs::read(&file).unwrap();
    let message = Store::open(dir, "").err().unwrap().to_string();
    assert!(message.contains(reason) && message.contains("state.db"), "{message}");
    assert!(fs::read(&file).unwrap() == before);
}

#[test]
fn the_folder_and_its_files_are_private() {
    let root = TempDir::new().unwrap();
    let (new, empty) = (root.path().join("a/b"), root.path().join("empty"));
    fs::create_dir(&empty).unwrap();
    for dir in [root.path(), &empty] {
        fs::set_permissions(dir, Permissions::from_mode(0o755)).unwrap();
    }
    for (dir, expected) in [(new.as_path(), 0o700), (&empty, 0o700), (root.path(), 0o755)] {
        let _store = Store::open(dir, "").unwrap();
        assert_eq!(mode(dir), expected);
        assert_eq!(
            ["state.db", "state.db-wal", "state.db-shm"].map(|name| mode(&dir.join(name))),
            [0o600; 3]
        );
    }
    fs::set_permissions(new.join("state.db"), Permissions::from_mode(0o644)).unwrap();
    Store::open(&new, "").unwrap();
    assert_eq!(mode(&new.join("state.db")), 0o600);
}

#[tokio::test]
async fn counts_outlive_a_restart_and_prefixes_share_none() {
    let (dir, time) = (TempDir::new().unwrap(), this_minute());
    for fits in [true, false] {
        for prefix in ["", "a", "A", "%41", "../a", "a?mode=memory"] {
            let store = Store::open(dir.path(), prefix).unwrap();
            assert_eq!(
                take(&store, time, Window::Sliding(60), 1, 1).await.is_ok(),
                fits,
                "{prefix}"
            );
        }
    }
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 6);
    assert!(matches!(
        Store::open(dir.path(), &"a".repeat(65)),
        Err(StoreError::PrefixTooLong { .. })
    ));
}

#[tokio::test]
async fn a_newer_schema_is_refused_while_running_and_on_opening() {
    let Fixture { store, db, dir } = Fixture::new();
    db.pragma_update(None, "user_version", 99).unwrap();
    assert!(matches!(store.record(row(0)).await, Err(StoreError::NewerSchema { found: 99, .. })));
    drop((store, db));
    assert_refused_and_untouched(dir.path(), "schema version 99");
}

#[test]
fn damaged_and_foreign_files_are_refused() {
    let Fixture { store, db, dir } = Fixture::new();
    drop((store, db));
    let file = dir.path().join("state.db");
    let whole = fs::read(&file).unwrap();
    for content in [&whole[..whole.len() / 2], "not a database\n".repeat(100).as_bytes()] {
        fs::write(&file, content).unwrap();
        assert_refused_and_untouched(dir.path(), "corrupt");
    }
    fs::remove_file(&file).unwrap();
    Connection::open(&file).unwrap().execute_batch("CREATE TABLE notes (text)").unwrap();
    assert_refused_and_untouched(dir.path(), "another program's database");
    assert!(matches!(Store::open(&file, ""), Err(StoreError::Open { .. })));
}

#[test]
fn migrations_run_once_and_wholly_or_not_at_all() {
    let dir = TempDir::new().unwrap();
    let open = |migrations: &[&str]| {
        Database::prepare(Connection::open(dir.path().join("db")).unwrap(), migrations)
    };
    let (first, second) =
        ("CREATE TABLE t (n); INSERT INTO t VALUES (1)", "UPDATE t SET n = n + 10");
    open(&[first]).unwrap();
    assert!(open(&[first, second, "not SQL"]).is_err());
    for _ in 0..2 {
        assert_eq!(
            open(&[first, second]).unwrap().write(|db| number(db, "SELECT n FROM t")).unwrap(),
            11
        );
    }
}
