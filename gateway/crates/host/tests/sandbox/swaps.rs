//! What is left behind by plugins that have been replaced.

use std::process::{self, Command};
use std::sync::Arc;
use std::{env, fs};

use serde_json::json;
use wicket_host::*;

use crate::support::*;

const ALONE: &str = "WICKET_TEST_ALONE";

fn resident_kib() -> usize {
    let ps = Command::new("ps").args(["-o", "rss=", "-p", &process::id().to_string()]).output();
    String::from_utf8(ps.unwrap().stdout).unwrap().trim().parse().unwrap()
}

fn open_files() -> usize {
    fs::read_dir("/dev/fd").unwrap().count()
}

#[tokio::test]
async fn memory_and_open_files_are_level_after_500_swaps() {
    // Both figures belong to the process, so the test runs again in one of its own.
    if env::var_os(ALONE).is_none() {
        let mut alone = Command::new(env::current_exe().unwrap());
        let output =
            alone.args(["after_500_swaps", "--nocapture"]).env(ALONE, "1").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && printed.contains("1 passed"), "{output:?}");
        return println!("{printed}");
    }
    let home = tempfile::tempdir().unwrap();
    let host = Host::new(Some(home.path().join("cache"))).unwrap();
    let mut levels = Vec::new();
    for swap in 0..=550 {
        // Each has bytes of its own, and 60 kB of data that would show if it stayed.
        let data = format!("(data (i32.const 2048) \"{swap}{}\")", "x".repeat(60_000));
        let plugin = host.load(spec(minimal_component(&data)), Arc::new(Keys::default()));
        assert_eq!(run(&plugin.await.unwrap(), json!({})).await.unwrap().verdict, Verdict::Allow);
        if swap % 500 == 50 {
            levels.push((open_files(), resident_kib()));
        }
    }
    println!("open files and resident KiB, before and after: {levels:?}");
    let [(files, kib), (files_after, kib_after)] = levels.try_into().unwrap();
    assert_eq!(files_after, files);
    assert!(kib_after < kib + (12 << 10), "{kib} KiB grew to {kib_after} KiB");
}
