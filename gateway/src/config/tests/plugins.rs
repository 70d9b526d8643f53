//! A plugin's permissions, pin and isolation.

use wicket_base::digest::sha256;
use wicket_host::{Isolation, PluginSpec};

use super::*;

fn entry(keys: &str) -> Result<PluginSpec, String> {
    let folder = Folder::new();
    folder.write("p.wasm", "code");
    let loaded = folder.load(format!("servers: {{s: {{command: [x]}}}}\nplugins: [{{{keys}}}]"));
    Ok(loaded.map_err(|error| error.to_string())?.plugins.remove(0).spec)
}

#[test]
fn hosts_a_pin_and_isolation_are_read() {
    let pin = hex::encode_upper(sha256("code"));
    let hosts = "[A.test, b.test:8443, '[::1]:80']";
    let keys = format!("use: p.wasm, sha256: {pin}, isolation: fresh, permit: {{http: {hosts}}}");
    let spec = entry(&keys).unwrap();
    let hosts: Vec<_> = spec.permissions.http.iter().map(ToString::to_string).collect();
    assert_eq!(hosts, ["a.test", "b.test:8443", "[::1]:80"]);
    assert_eq!(spec.isolation, Isolation::Fresh);
}

#[test]
fn mistakes_are_refused_with_their_remedy() {
    let (actual, other) = (hex::encode(sha256("code")), "a".repeat(64));
    for (keys, words) in [
        (&*format!("use: p.wasm, sha256: {other}"), &*format!("`sha256: {actual}`")),
        (&format!("use: rules, sha256: {other}"), "no file to pin"),
        ("use: p.wasm, sha256: abc", "64 hex digits"),
        ("use: p.wasm, sha256: null", "expected a value"),
        ("use: p.wasm, isolation: new", "pooled or fresh"),
        ("use: p.wasm, permit: {http: true}", "expected a list"),
        ("use: p.wasm, permit: {http: ['https://a.test']}", "no scheme"),
        ("use: p.wasm, permit: {http: ['*.a.test']}", "wildcard"),
    ] {
        let error = entry(keys).unwrap_err();
        assert!(error.contains(words), "{keys}: {error}");
    }
}
