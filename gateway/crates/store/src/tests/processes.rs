//! Real processes on one folder. Each child is this test binary, running the same test.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use futures_util::future::join_all;

use super::*;

const CHILD_DIR: &str = "WICKET_TEST_STATE_DIR";
const ADMITTED: &str = "admitted";

/// In a child: waits for the parent to close standard input, then opens the store.
fn child_store() -> Option<Store> {
    let dir = PathBuf::from(std::env::var_os(CHILD_DIR)?);
    std::io::stdin().read_line(&mut String::new()).unwrap();
    Some(Store::open(&dir, "").unwrap())
}

fn spawn(test: &str, dir: &TempDir) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args([&format!("tests::processes::{test}"), "--exact", "--nocapture"])
        .env(CHILD_DIR, dir.path());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

/// Lets the child start, and yields once for each call that it was allowed.
fn admissions(child: &mut Child) -> impl Iterator<Item = String> + use<> {
    child.stdin.take();
    BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .filter(|line| line.ends_with(ADMITTED))
}

async fn call_concurrently(store: &Store, max: u64) {
    let call = async |_| {
        let charges = [Window::Sliding(3600), Window::Fixed(u32::MAX)]
            .map(|window| charge("calls", window, 1, max));
        if verdict(store.admit(row(crate::clock::now() as u64), charges.into()).await).is_ok() {
            println!("{ADMITTED}");
        }
    };
    join_all((0..5).map(call)).await;
}

#[tokio::test]
async fn share_a_limit_exactly() {
    if let Some(store) = child_store() {
        for _ in 0..40 {
            call_concurrently(&store, 500).await;
        }
        return;
    }
    let dir = TempDir::new().unwrap();
    let mut children: Vec<_> = (0..6).map(|_| spawn("share_a_limit_exactly", &dir)).collect();
    let admitted: Vec<_> = children.iter_mut().map(admissions).collect();
    assert_eq!(admitted.into_iter().flatten().count(), 500);
    assert!(children.iter_mut().all(|child| child.wait().unwrap().success()));
    let db = Connection::open(dir.path().join("state.db")).unwrap();
    let outcomes = "SELECT sum(outcome = 'allowed'), sum(outcome = 'limited') FROM audit";
    assert_eq!(db.query_row(outcomes, [], |row| row.try_into()), Ok((500, 700)));
}

#[tokio::test]
async fn share_members_exactly() {
    if let Some(store) = child_store() {
        for number in (0..50).map(|it| u64::from(std::process::id()) * 50 + it) {
            let time = crate::clock::now() as u64;
            if use_members(&store, time, Window::Sliding(3600), [number], 120).await.is_ok() {
                println!("{ADMITTED}");
            }
        }
        return;
    }
    let dir = TempDir::new().unwrap();
    let mut children: Vec<_> = (0..4).map(|_| spawn("share_members_exactly", &dir)).collect();
    let admitted: Vec<_> = children.iter_mut().map(admissions).collect();
    assert_eq!(admitted.into_iter().flatten().count(), 120);
    assert!(children.iter_mut().all(|child| child.wait().unwrap().success()));
}

#[tokio::test]
async fn lose_nothing_when_killed() {
    if let Some(store) = child_store() {
        loop {
            call_concurrently(&store, u64::MAX).await;
        }
    }
    let dir = TempDir::new().unwrap();
    for round in 1..=10 {
        let rows = || {
            Connection::open(dir.path().join("state.db"))?.query_row(
                "SELECT count(*) FROM audit",
                [],
                |row| row.get::<_, u32>(0),
            )
        };
        let before = if round == 1 { 0 } else { rows().unwrap() };
        let mut child = spawn("lose_nothing_when_killed", &dir);
        let mut admitted = admissions(&mut child);
        assert_eq!(admitted.by_ref().take(round * 17).count(), round * 17);
        child.kill().unwrap();
        child.wait().unwrap();

        let (store, after) = (Store::open(dir.path(), "").unwrap(), rows().unwrap());
        assert!((after - before) as usize >= round * 17 + admitted.count());
        for window in [Window::Sliding(3600), Window::Fixed(u32::MAX)] {
            // A charge of nothing passes if, and only if, the counter holds no more than its limit.
            let holds_at_most = async |max: u32| {
                take(&store, crate::clock::now() as u64, window, 0, max.into()).await.is_ok()
            };
            // The four probes of each earlier round left rows too.
            let charged = after - (round as u32 - 1) * 4;
            assert!(holds_at_most(charged).await && !holds_at_most(charged - 1).await);
        }
    }
}
