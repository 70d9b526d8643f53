//! Plugins that misbehave.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};
use wicket_host::*;

use crate::support::*;

const HOOKS: [&str; 4] = ["configure", "on-list", "on-call", "on-result"];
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
fn unhurried(config: Value) -> PluginSpec {
    let limits = PluginLimits { time: Duration::from_secs(10), ..PluginLimits::default() };
    PluginSpec { limits, ..probe(config) }
}

/// Of this thread, where the plugins run. The wall clock would also count other tests.
fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap()
}

async fn fault_of(plugin: &Plugin, hook: &str, script: Value) -> Fault {
    let call = call(json!({"probe": script}));
    match hook {
        "on-list" => plugin.on_list(&call).await.unwrap_err(),
        "on-call" => plugin.on_call(&call).await.unwrap_err(),
        _ => plugin.on_result(&call, "{}").await.unwrap_err(),
    }
}

/// The error of a minimal plugin whose `hook` answers with `$answer`, a function in `extra`.
async fn error_with_answer(hook: &str, extra: &str) -> String {
    let mut text =
        include_str!("../../../../../tests/plugins/minimal.wat").replace(";; EXTRA", extra);
    let function = text.find(&format!("(func (export \"{hook}\")")).unwrap();
    let body = function + text[function..].find("i32.const").unwrap();
    text.insert_str(body, "call $answer return ");
    let loaded = load(PluginSpec {
        code: Code::Component(wat::parse_str(text).unwrap().into()),
        ..unhurried(json!({}))
    })
    .await;
    match hook {
        "configure" => loaded.unwrap_err().to_string(),
        _ => fault_of(&loaded.unwrap(), hook, Value::Null).await.to_string(),
    }
}

#[tokio::test]
async fn table_growth_is_stopped_in_every_hook() {
    let grow = "(table 0 funcref)
        (func $answer (result i32)
          (loop (drop (table.grow (ref.null func) (i32.const 9000000))) br 0) unreachable)";
    for hook in HOOKS {
        assert_says(error_with_answer(hook, grow).await, "memory limit of 128.0 MiB");
    }
}

#[tokio::test]
async fn answers_that_break_their_types_are_faults() {
    // A case, then a string's address and length. Any number is a valid answer to `on-list`.
    for (bytes, expected) in [
        (r"\09", "discriminant"),
        (r"\01\00\00\00\00\00\ff\00\01\00\00\00", "out of bounds"),
        (r"\01\00\00\00\44\00\00\00\01\00\00\00", "utf-8"),
    ] {
        let extra = format!(
            r#"(data (i32.const 32) "{bytes}") (data (i32.const 68) "\ff")
               (func $answer (result i32) i32.const 32)"#
        );
        for hook in ["configure", "on-call", "on-result"] {
            assert_says(error_with_answer(hook, &extra).await, expected);
        }
    }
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
async fn endless_hooks_are_stopped_within_twice_the_deadline() {
    for script in ENDLESS {
        let plugin = load(probe(json!({"list": script, "result": script}))).await.unwrap();
        for hook in &HOOKS[1..] {
            let before = cpu_time();
            assert_says(fault_of(&plugin, hook, json!(script)).await, "time limit of 100 ms");
            assert!(cpu_time() - before < Duration::from_millis(200), "{script} in {hook}");
            assert_eq!(run(&plugin, json!("allow")).await.unwrap().verdict, Verdict::Allow);
        }
    }
}

/// Sleeping takes no CPU time, so it is the clock that must show it. The limit is long enough for a busy machine.
#[tokio::test]
async fn sleeping_hooks_are_stopped_within_twice_the_deadline() {
    let limits = PluginLimits { time: Duration::from_secs(2), ..PluginLimits::default() };
    let plugin = load(PluginSpec { limits, ..probe(json!({})) }).await.unwrap();
    let started = std::time::Instant::now();
    assert_says(run(&plugin, json!("sleep")).await.unwrap_err(), "time limit of 2000 ms");
    assert!(started.elapsed() < 2 * limits.time);
}

#[tokio::test]
async fn floods_of_logs_in_configure_are_cut_short() {
    record_log();
    let flood = json!({"configure": {"do": "print", "text": "line\n", "repeat": 100_000}});
    load(PluginSpec { name: "chatty-start".into(), ..probe(flood) }).await.unwrap();
    assert_eq!(logged("chatty-start").len(), 100 + 1);
}

#[tokio::test]
async fn an_endless_start_times_out() {
    let in_configure = ["spin", "sleep", "doze"].map(|script| probe(json!({"configure": script})));
    let in_start = spec(minimal_component("(func $spin (loop br 0)) (start $spin)"));
    for loaded in join_all(in_configure.into_iter().chain([in_start]).map(load)).await {
        assert_says(loaded.unwrap_err(), "time limit of 5000 ms");
    }
}

#[tokio::test]
async fn calls_flow_on_the_thread_of_a_spinning_plugin() {
    let limits = PluginLimits { time: Duration::MAX, ..PluginLimits::default() };
    let spinner = load(PluginSpec { limits, ..probe(json!({})) }).await.unwrap();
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
async fn many_spinning_instances_take_one_slice_from_each_turn_of_the_event_loop() {
    let limits = PluginLimits { time: Duration::MAX, ..PluginLimits::default() };
    let spinner = Arc::new(load(PluginSpec { limits, ..probe(json!({})) }).await.unwrap());
    for _ in 0..16 {
        let spinner = spinner.clone();
        tokio::spawn(async move { run(&spinner, json!("spin")).await });
    }
    let mut turns = Vec::new();
    for _ in 0..100 {
        let before = cpu_time();
        tokio::task::yield_now().await;
        turns.push(cpu_time() - before);
    }
    turns.sort();
    // A slice is 2 ms, and one for each would be 32 ms.
    assert!(turns[25] < Duration::from_millis(16), "{turns:?}");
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
        (json!({"do": "deny", "repeat": 2_000_000}), "too much data"),
        (json!("charge"), "`charge` during `on-result`"),
        (json!({"do": "rewrite", "with": {}}), "`set-arguments` during `on-result`"),
    ] {
        let call = call(json!({"probe_result": script}));
        assert_says(plugin.on_result(&call, "{}").await.unwrap_err(), expected);
    }
    for (script, expected) in [
        (json!("read"), "`arguments` during `configure`"),
        (json!("flood-charges"), "`charge` during `configure`"),
        (json!({"do": "deny", "repeat": 2_000_000}), "too much data"),
    ] {
        assert_says(load(probe(json!({"configure": script}))).await.unwrap_err(), expected);
    }
}

#[tokio::test]
async fn the_memory_cap_covers_all_memories_and_tables() {
    let half = "(memory 1100)";
    load(spec(minimal_component(half))).await.unwrap();
    for extra in [
        &half.repeat(2),
        "(memory 1100) (table 9000000 funcref)",
        "(table 0 funcref)
         (func $grow (loop (drop (table.grow (ref.null func) (i32.const 4000000))) br 0))
         (start $grow)",
    ] {
        let error = load(spec(minimal_component(extra))).await.unwrap_err();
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
