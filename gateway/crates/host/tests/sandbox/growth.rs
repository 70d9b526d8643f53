//! How a plugin gets more instances.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use wicket_host::*;

use crate::support::*;

/// Each start of an instance logs `NAME begins`, takes a while, runs `step`, and logs `NAME ends`.
async fn slow_to_start(name: &str, step: Value) -> Plugin {
    record_log();
    let say = |what| json!({"do": "print", "text": format!("{name} {what}\n")});
    let configure = json!([say("begins"), {"do": "sleep", "ms": 20}, step, say("ends")]);
    let limits = PluginLimits { time: Duration::from_secs(60), ..Default::default() };
    load(PluginSpec { limits, ..probe(json!({"configure": configure})) }).await.unwrap()
}

#[tokio::test]
async fn instances_start_one_at_a_time() {
    let plugin = slow_to_start("in-turn", json!({"do": "sleep", "ms": 1})).await;
    let call = call(json!({"probe": "sleep"}));
    let hooks = join_all((0..4).map(|_| plugin.on_call(&call)));
    let four_started = async {
        while logged("in-turn ends").len() < 4 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        () = four_started => {}
        _ = hooks => panic!("the hooks ended before each had an instance"),
    }
    let begins: Vec<_> = logged("in-turn ").iter().map(|line| line.contains("begins")).collect();
    assert_eq!(begins, [true, false].repeat(4));
}

#[tokio::test]
async fn hooks_that_wait_for_a_start_share_its_failure() {
    let only_once = json!({"do": "swap", "expected": null, "value": "taken"});
    let plugin = slow_to_start("once", only_once).await;
    run(&plugin, json!("panic")).await.unwrap_err();
    // More than have a turn at once.
    for answer in join_all((0..24).map(|_| run(&plugin, json!("allow")))).await {
        assert_says(answer.unwrap_err(), "refused its configuration in a new instance");
    }
    assert_eq!(logged("once begins").len(), 2);

    run(&plugin, json!("allow")).await.unwrap_err();
    assert_eq!(logged("once begins").len(), 3);
}
