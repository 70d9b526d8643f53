//! A lone call, committed without the writer's thread.

use std::sync::Arc;

use tokio::sync::oneshot::{self, Receiver};

use super::*;
use crate::store::sqlite::committer::Committer;
use crate::store::sqlite::database::Database;
use crate::store::sqlite::queue::{Job, Queue};

fn without_a_thread(state: &Fixture) -> (Committer, Arc<Queue>) {
    let (database, queue) =
        (Database::open(state.dir.path(), "").unwrap(), Arc::<Queue>::default());
    (Committer::new(database, None, queue.clone()).unwrap(), queue)
}

fn call(queue: &Queue) -> Receiver<Result<Admission, StoreError>> {
    let (reply, answer) = oneshot::channel();
    let charges = vec![charge("calls", Window::Sliding(60), 1, 1)];
    queue.push(Job::Admit { row: row(this_minute()), charges, reply }).unwrap();
    answer
}

#[test]
fn is_stored_and_counted_before_it_is_answered() {
    let state = Fixture::new();
    let (mut committer, queue) = without_a_thread(&state);
    for (rows, is_allowed) in [(1, true), (2, false)] {
        let mut answer = call(&queue);
        committer.commit_lone_call();
        assert_eq!(state.count("audit"), rows);
        assert_eq!(verdict(answer.try_recv().unwrap()).is_ok(), is_allowed);
    }
}

#[test]
fn is_left_for_the_writer_while_another_process_has_the_lock() {
    let state = Fixture::new();
    let (mut committer, queue) = without_a_thread(&state);
    state.db.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut answer = call(&queue);
    committer.commit_lone_call();
    assert!(answer.try_recv().is_err() && !queue.is_failing());
    assert_eq!(queue.depth(), 1);
}

#[test]
fn does_not_overtake_an_earlier_job() {
    let state = Fixture::new();
    let (mut committer, queue) = without_a_thread(&state);
    queue.push(Job::Flush { reply: oneshot::channel().0 }).unwrap();
    let _answer = call(&queue);
    committer.commit_lone_call();
    assert_eq!((queue.depth(), state.count("audit")), (2, 0));
}

#[test]
fn is_told_when_its_commit_fails() {
    let state = Fixture::new();
    let (mut committer, queue) = without_a_thread(&state);
    let refuse =
        "CREATE TRIGGER refuse BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'no'); END";
    state.db.execute_batch(refuse).unwrap();
    let mut answer = call(&queue);
    committer.commit_lone_call();
    assert!(matches!(answer.try_recv(), Ok(Err(StoreError::Database(_)))));
    assert!(queue.is_failing());
    assert_eq!(state.count("counters"), 0);
}
