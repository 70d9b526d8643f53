use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::*;

const GATEWAY: &str = "servers: {a: {command: x, policy: p.yaml, plugins: [./x.wasm]}}";
const PATIENCE: Duration = Duration::from_secs(20);

/// Loads `live/g.yaml`, whose policy is mounted the way Kubernetes mounts a ConfigMap.
fn loaded() -> (Folder, Snapshot) {
    let folder = Folder::new();
    folder.write("live/g.yaml", GATEWAY);
    folder.write("live/x.wasm", "old");
    folder.write("live/..1/p.yaml", "v: 1");
    symlink("..1", folder.path("live/..data")).unwrap();
    symlink("..data/p.yaml", folder.path("live/p.yaml")).unwrap();
    let snapshot = snapshot(&folder, true);
    (folder, snapshot)
}

fn snapshot(folder: &Folder, loads: bool) -> Snapshot {
    let (config, snapshot) = load(&folder.sources("live/g.yaml"));
    assert_eq!(config.is_ok(), loads, "{config:?}");
    assert!(snapshot.is_current());
    snapshot
}

async fn assert_noticed(snapshot: &Snapshot) {
    assert!(!snapshot.is_current());
    timeout(PATIENCE, Watcher::new().changed(snapshot)).await.unwrap();
}

#[tokio::test]
async fn every_way_of_replacing_a_file_is_noticed() {
    let changes: [fn(&Folder); 5] = [
        |folder| drop(folder.write("live/x.wasm", "new")),
        |folder| fs::rename(folder.write("next", GATEWAY), folder.path("live/g.yaml")).unwrap(),
        |folder| {
            fs::remove_file(folder.path("live/x.wasm")).unwrap();
            folder.write("live/x.wasm", "new");
        },
        |folder| {
            folder.write("live/..2/p.yaml", "v: 2");
            symlink("..2", folder.path("live/..next")).unwrap();
            fs::rename(folder.path("live/..next"), folder.path("live/..data")).unwrap();
        },
        |folder| {
            fs::rename(folder.path("live"), folder.path("old")).unwrap();
            folder.write("live/g.yaml", GATEWAY);
        },
    ];
    let check = async |change: fn(&Folder)| {
        let (folder, snapshot) = loaded();
        change(&folder);
        assert_noticed(&snapshot).await;
    };
    futures_util::future::join_all(changes.map(check)).await;
}

#[tokio::test]
async fn a_failed_load_watches_the_file_that_was_missing() {
    let (folder, _) = loaded();
    fs::remove_file(folder.path("live/x.wasm")).unwrap();
    let snapshot = snapshot(&folder, false);
    folder.write("live/x.wasm", "new");
    assert_noticed(&snapshot).await;
}

#[tokio::test]
async fn a_rewrite_that_leaves_the_stamp_alone_is_noticed() {
    let (folder, mut snapshot) = loaded();
    folder.write("live/x.wasm", "new");
    snapshot.adopt_current_stamps();
    assert_noticed(&snapshot).await;
}

#[tokio::test]
async fn untouched_files_are_no_change_but_a_later_write_is() {
    let (folder, snapshot) = loaded();
    folder.write("live/unrelated", "x");
    let mut watcher = Watcher::new();
    // Long enough for the watcher to go over to stamps alone.
    timeout(Duration::from_millis(2600), watcher.changed(&snapshot)).await.unwrap_err();
    folder.write("live/x.wasm", "new");
    timeout(PATIENCE, watcher.changed(&snapshot)).await.unwrap();
}

#[tokio::test]
async fn a_slow_writer_is_waited_for_and_cancelling_loses_nothing() {
    let (folder, snapshot) = loaded();
    let mut file = fs::File::options().append(true).open(folder.path("live/p.yaml")).unwrap();
    let mut watcher = Watcher::new();
    let (started, mut written) = (Instant::now(), Instant::now());
    for round in 0.. {
        if round < 8 {
            written = Instant::now();
            file.write_all(b"\n# more").unwrap();
        }
        if timeout(Duration::from_millis(100), watcher.changed(&snapshot)).await.is_ok() {
            break;
        }
        assert!(started.elapsed() < PATIENCE);
    }
    assert!(written.elapsed() >= Duration::from_millis(250));
}

#[tokio::test]
async fn a_newly_named_file_must_rest_too() {
    let (folder, before) = loaded();
    let mut watcher = Watcher::new();
    folder.write("live/g.yaml", GATEWAY.replace("p.yaml", "q.yaml"));
    timeout(PATIENCE, watcher.changed(&before)).await.unwrap();

    folder.write("live/q.yaml", "half: 1");
    let half = snapshot(&folder, true);
    let finish = async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        folder.write("live/q.yaml", "half: 1\nrest: 2");
    };
    assert!(!tokio::join!(biased; finish, watcher.confirm(&half)).1);

    timeout(PATIENCE, watcher.changed(&half)).await.unwrap();
    assert!(watcher.confirm(&snapshot(&folder, true)).await);
}
