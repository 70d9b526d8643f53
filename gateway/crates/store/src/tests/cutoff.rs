//! The time by which old state is removed, which each store works out in its own language.

use rusqlite::Connection;

use super::{RedisServer, clock_at};
use crate::clock::{GAP_DOUBTED_FOR, LONG_GAP};
use crate::sqlite::cutoff::{at, note};
use crate::sqlite::database::Database;

const DAY: i64 = super::DAY as i64;

/// The cutoff for a gateway that starts at each of `times`, on which the stores must agree.
fn cutoffs(times: &[i64]) -> Vec<i64> {
    let step = |db: &Connection, now| note(db, now).and_then(|()| at(db, now));
    let steps = |db: &Connection| times.iter().map(|now| step(db, *now)).collect();
    let in_sqlite: Vec<_> = Database::in_memory().unwrap().write(steps).unwrap();

    let server = RedisServer::start();
    let in_redis = times.iter().map(|now| {
        drop(server.open("", Some(clock_at(now.cast_unsigned()))));
        let (seen, jump): (i64, i64) = server.query(("HMGET", "wicket::meta", "seen", "jump"));
        seen - jump
    });
    assert_eq!(in_redis.collect::<Vec<_>>(), in_sqlite);
    in_sqlite
}

#[test]
fn a_jump_that_is_taken_back_moves_nothing() {
    let times = [DAY, 41 * DAY, 41 * DAY + 7000, DAY + 8000];
    assert_eq!(cutoffs(&times), [DAY, DAY, DAY + 7000, DAY + 8000]);
}

#[test]
fn a_second_start_under_the_same_wrong_clock_moves_nothing() {
    assert_eq!(cutoffs(&[DAY, 41 * DAY, 41 * DAY + 360_000]), [DAY; 3]);
}

#[test]
fn a_jump_counts_once_it_has_lasted() {
    let minutes = (0..=60).map(|minute| 41 * DAY + minute * 60_000);
    let cutoffs = cutoffs(&[DAY].into_iter().chain(minutes).collect::<Vec<_>>());
    assert_eq!(cutoffs[60..], [DAY + 59 * 60_000, 41 * DAY + GAP_DOUBTED_FOR]);
}

#[test]
fn state_that_is_used_briefly_each_day_is_a_day_behind() {
    assert_eq!(cutoffs(&[DAY, 2 * DAY, 3 * DAY, 4 * DAY]), [DAY, DAY, 2 * DAY, 3 * DAY]);
}

#[test]
fn only_a_long_gap_is_doubted() {
    let times = [DAY, DAY + LONG_GAP, DAY + 2 * LONG_GAP + 1];
    assert_eq!(cutoffs(&times), [DAY, DAY + LONG_GAP, DAY + LONG_GAP]);
}
