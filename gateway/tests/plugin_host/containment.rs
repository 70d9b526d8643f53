//! Plugins that misbehave.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use wicket_gateway::plugin::*;

use crate::support::*;

const ENDLESS: [&str; 4] = ["spin", "sleep", "doze", "flood-logs"];

/// Scripts that fault in any hook, each with what the fault must say.
fn misdeeds() -> Vec<(Value, &'static str)> {
    vec![
        (json!("panic"), "crashed: it panicked"),
        (json!("exit"), "exited with status 1"),
        (json!("recurse"), "overflowed its stack"),
        (json!("grow"), "memory limit of 128.0 MiB"),
        (json!("flood-handles"), "256 open handles"),
        (json!("flood-store"), "bytes stored in one hook"),
        (json!("flood-gets"), "1024 store operations"),
        (json!("flood-requests"), "HTTP request line"),
        (json!({"do": "random", "bytes": 1 << 30}), "exceeds limit 65536"),
        (json!({"do": "get", "key": "k".repeat(1025)}), "bytes in a store key"),
        (json!({"do": "swap", "value": "v", "repeat": 65_537}), "bytes in a stored value"),
    ]
}

/// For tests of the other limits, which an unoptimised host may be slow to reach.
fn unhurried(config: Value) -> Blueprint {
    let limits = PluginLimits { time: Duration::from_secs(10), ..PluginLimits::default() };
    Blueprint { limits, ..probe(config) }
}

#[track_caller]
fn assert_says(error: impl ToString, expected: &str) {
    let error = error.to_string();
    assert!(error.contains(expected) && !error.contains('\n'), "{error:?} lacks {expected:?}");
}

#[tokio::test]
async fn misdeeds_are_stopped_in_every_hook_and_the_next_call_works() {
    for (script, expected) in misdeeds() {
        let fresh = || load(unhurried(json!({"list": script, "result": script})));
        let call = call(json!({}));
        assert_says(fresh().await.unwrap().on_list(&call).await.unwrap_err(), expected);
        assert_says(fresh().await.unwrap().on_result(&call, "{}").await.unwrap_err(), expected);
        assert_says(load(probe(json!({"configure": script}))).await.unwrap_err(), expected);

        let plugin = fresh().await.unwrap();
        assert_says(run(&plugin, script.clone()).await.unwrap_err(), expected);
        assert_eq!(run(&plugin, json!("allow")).await.unwrap().verdict, Verdict::Allow);
    }
}

#[tokio::test]
async fn endless_hooks_time_out() {
    let plugin = plain_probe().await;
    for script in ENDLESS {
        assert_says(run(&plugin, json!(script)).await.unwrap_err(), "time limit of 100 ms");
        assert_eq!(run(&plugin, json!("allow")).await.unwrap().verdict, Verdict::Allow);
    }
}

#[tokio::test]
async fn an_endless_start_times_out() {
    let in_configure = ["spin", "sleep"].map(|script| probe(json!({"configure": script})));
    let in_start = blueprint(minimal_component("(func $spin (loop br 0)) (start $spin)"));
    for loaded in join_all(in_configure.into_iter().chain([in_start]).map(load)).await {
        assert_says(loaded.unwrap_err(), "time limit of 5000 ms");
    }
}

#[tokio::test]
async fn calls_flow_on_the_thread_of_a_spinning_plugin() {
    let limits = PluginLimits { time: Duration::MAX, ..PluginLimits::default() };
    let spinner = load(Blueprint { limits, ..probe(json!({})) }).await.unwrap();
    let other = plain_probe().await;
    let calls = async {
        for _ in 0..20 {
            run(&other, json!({"do": "sleep", "ms": 1})).await.unwrap();
        }
    };
    tokio::select! {
        biased;
        ended = run(&spinner, json!("spin")) => panic!("the spinner ended: {ended:?}"),
        () = calls => {}
    }
}

#[tokio::test]
async fn malformed_answers_are_faults() {
    let plugin = load(unhurried(json!({}))).await.unwrap();
    for (script, expected) in [
        (json!({"do": "charge", "window": 0}), "window of 0 seconds"),
        (json!({"do": "charge", "window": 0, "sliding": true}), "window of 0 seconds"),
        (json!({"do": "charge", "counter": ""}), "empty counter name"),
        (json!({"do": "charge", "counter": "c".repeat(1025)}), "bytes in a counter name"),
        (json!({"do": "charge", "repeat": 1000}), "bytes in a message"),
        (json!("flood-charges"), "256 charges"),
        (json!({"do": "deny", "repeat": 1000}), "bytes in a message"),
        (json!({"do": "deny", "repeat": 2_000_000}), "too much data"),
        (json!({"do": "ask", "rule": "r".repeat(1025)}), "bytes in a rule name"),
        (json!({"do": "ask", "expires": 0}), "expires in 0 seconds"),
        (json!({"do": "rewrite", "text": "[]"}), "not a JSON object"),
        (json!({"do": "rewrite", "text": "{} {}"}), "is not JSON"),
    ] {
        assert_says(run(&plugin, script).await.unwrap_err(), expected);
    }
    for (script, expected) in [
        (json!({"do": "replace", "text": "{"}), "the replacement is not JSON"),
        (json!({"do": "deny", "repeat": 1000}), "bytes in a message"),
        (json!("charge"), "`charge` during `on-result`"),
        (json!({"do": "rewrite", "with": {}}), "`set-arguments` during `on-result`"),
    ] {
        let call = call(json!({"probe_result": script}));
        assert_says(plugin.on_result(&call, "{}").await.unwrap_err(), expected);
    }
    for (script, expected) in [("read", "`arguments` during `configure`"), ("charge", "`charge`")] {
        assert_says(load(probe(json!({"configure": script}))).await.unwrap_err(), expected);
    }
}

#[tokio::test]
async fn the_memory_cap_covers_all_memories_and_tables() {
    let half = "(memory 1100)";
    load(blueprint(minimal_component(half))).await.unwrap();
    for extra in [
        &half.repeat(2),
        "(memory 1100) (table 9000000 funcref)",
        "(table 0 funcref)
         (func $grow (loop (drop (table.grow (ref.null func) (i32.const 4000000))) br 0))
         (start $grow)",
    ] {
        let error = load(blueprint(minimal_component(extra))).await.unwrap_err();
        assert_says(error, "memory limit of 128.0 MiB");
    }
}

#[tokio::test]
async fn files_environment_and_network_are_out_of_reach() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let script =
        json!({"do": "reach", "path": file.path(), "address": listener.local_addr().unwrap()});
    let plugin = load(unhurried(json!({}))).await.unwrap();
    let reached: Value = serde_json::from_str(&report(&plugin, script).await).unwrap();
    let nothing = json!({
        "environment": 0, "file": false, "tcp": false, "udp": false,
        "http": "ErrorCode::HttpRequestDenied",
    });
    assert_eq!(reached, nothing);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
