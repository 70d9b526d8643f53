//! Compiled code, on disk and in memory.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;
use wicket_host::*;

use crate::support::*;

/// Loads and calls a plugin whose bytes are its own for each `tag`.
async fn load_tagged(host: &Host, tag: &str) -> Plugin {
    record_log();
    let wasm = minimal_component(&format!("(data \"{tag}\")"));
    let plugin = host.load(spec(wasm), Arc::new(Keys::default())).await.unwrap();
    assert_eq!(run(&plugin, json!({})).await.unwrap().verdict, Verdict::Allow);
    plugin
}

fn compilations(plugin: &Plugin) -> usize {
    logged(plugin.digest()).iter().filter(|line| line.contains("compiling a plugin")).count()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn a_restart_compiles_only_what_it_cannot_trust() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("cache");
    let restart = async || {
        compilations(&load_tagged(&Host::new(Some(folder.clone())).unwrap(), "restart").await)
    };
    assert_eq!([restart().await, restart().await], [1, 1]);

    let [entry] = entries(&folder).try_into().unwrap();
    let mut damaged = fs::read(&entry).unwrap();
    let middle = damaged.len() / 2;
    damaged[middle] ^= 1;
    fs::write(&entry, damaged).unwrap();
    assert_eq!([restart().await, restart().await], [2, 2]);
    fs::write(&entry, "").unwrap();
    assert_eq!([restart().await, restart().await], [3, 3]);
    fs::set_permissions(&entry, Permissions::from_mode(0o666)).unwrap();
    assert_eq!([restart().await, restart().await], [4, 4]);
}

#[tokio::test]
async fn a_folder_open_to_others_is_not_used() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o770)).unwrap();
    load_tagged(&Host::new(Some(folder.path().into())).unwrap(), "open").await;
    assert_eq!(entries(folder.path()), [] as [PathBuf; 0]);
}

#[tokio::test]
async fn an_unwritable_cache_is_only_a_warning() {
    record_log();
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("file"), "").unwrap();
    load_tagged(&Host::new(Some(home.path().join("file/under-a-file"))).unwrap(), "a").await;
    assert!(logged("under-a-file")[0].contains("WARN"));

    let host = Host::new(Some(home.path().join("deleted-cache"))).unwrap();
    fs::remove_dir(home.path().join("deleted-cache")).unwrap();
    load_tagged(&host, "b").await;
    assert!(logged("deleted-cache")[0].contains("WARN"));
}

#[tokio::test]
async fn the_same_bytes_compile_once() {
    let host = Host::new(None).unwrap();
    drop(join_all((0..8).map(|_| load_tagged(&host, "once"))).await);
    assert_eq!(compilations(&load_tagged(&host, "once").await), 1);
}

#[tokio::test]
async fn swaps_keep_what_is_in_use_and_let_go_of_the_rest() {
    let home = tempfile::tempdir().unwrap();
    let on_disk = Host::new(Some(home.path().join("cache"))).unwrap();
    for swap in 0..140 {
        load_tagged(&on_disk, &format!("disk {swap}")).await;
    }
    assert_eq!(entries(&home.path().join("cache")).len(), 128);

    let host = Host::new(None).unwrap();
    let _in_use = load_tagged(&host, "in use").await;
    for swap in 0..10 {
        load_tagged(&host, &format!("memory {swap}")).await;
    }
    assert_eq!(compilations(&load_tagged(&host, "in use").await), 1);
    assert_eq!(compilations(&load_tagged(&host, "memory 0").await), 2);
}
