//! The rules of time that only Redis has, where a call counts at the store's time and not its own.

use super::*;

const FIXED: Window = Window::Fixed(60);
const SLIDING: Window = Window::Sliding(60);

fn open(server: &RedisServer, time: u64) -> (Store, ManualClock) {
    let clock = clock_at(time);
    (server.open("", Some(clock.clone())), clock)
}

#[tokio::test]
async fn time_stands_still_after_a_short_step_back_and_not_after_a_long_one() {
    let server = RedisServer::start();
    let (store, clock) = open(&server, START + 1000);
    for window in [FIXED, SLIDING] {
        take(&store, 0, window, 1, 1).await.unwrap();
    }
    clock.set(START + 1000 - 5 * MINUTE);
    assert_eq!(take(&store, 0, FIXED, 1, 1).await.unwrap_err(), Some(MINUTE - 1000));
    assert_eq!(take(&store, 0, SLIDING, 1, 1).await.unwrap_err(), Some(MINUTE));

    let earlier = START + 999 - 5 * MINUTE;
    clock.set(earlier);
    take(&store, 0, FIXED, 1, 1).await.unwrap();
    assert_eq!(take(&store, 0, SLIDING, 1, 1).await.unwrap_err(), Some(MINUTE));
    clock.set(earlier + MINUTE);
    take(&store, 0, SLIDING, 1, 1).await.unwrap();
}

#[tokio::test]
async fn a_counter_in_constant_use_sheds_its_old_hits() {
    let server = RedisServer::start();
    let (store, clock) = open(&server, START);
    for second in 0..200 {
        clock.set(START + second * 1000);
        take(&store, 0, SLIDING, 1, 60).await.unwrap();
    }
    let [hits]: [String; 1] = server.query(("KEYS", "wicket::hits:*"));
    assert_eq!(server.query::<u64>(("ZCARD", hits)), 60);
}

#[tokio::test]
async fn nothing_is_removed_for_a_jump_until_it_has_lasted() {
    let (server, later) = (RedisServer::start(), START + 41 * DAY);
    let (store, clock) = open(&server, START);
    let ttl = Duration::from_secs(600);
    for window in [FIXED, SLIDING] {
        take(&store, 0, window, 1, 1).await.unwrap();
    }
    for (key, ttl) in [("soon", ttl), ("never", Duration::MAX)] {
        assert!(store.swap_key("p", key.into(), None, Some("v".into()), Some(ttl)).await.unwrap());
    }
    store.append("local", "p", "k".into(), "entry".into(), ttl).await.unwrap();
    // The counters with their hits, the keys, the histories and the audit's rows.
    let stored = || {
        let count = |pattern| server.query::<Vec<String>>(("KEYS", pattern)).len();
        let counters = count("wicket::counter:*") + count("wicket::hits:*");
        let (keys, rows) = (("HLEN", "wicket::keys:p"), ("XLEN", "wicket::audit"));
        [counters, server.query(keys), count("wicket::history:*"), server.query(rows)]
    };

    clock.set(later);
    // The sweep notes the time in the same step in which it removes.
    eventually(|| server.query::<u64>(("HGET", "wicket::meta", "seen")) == later).await;
    assert_eq!(stored(), [3, 2, 1, 2]);
    drop(store);

    (1..12).for_each(|step| drop(open(&server, later + step * 5 * MINUTE)));
    let _sweeping = open(&server, later + 60 * MINUTE);
    eventually(|| stored() == [0, 1, 0, 0]).await;
    assert_eq!(server.query::<Vec<String>>(("HKEYS", "wicket::keys:p")), ["never"]);
}
