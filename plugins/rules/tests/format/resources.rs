use serde_json::json;
use wicket_sdk::testing::FakeCall;

use crate::{load, outcome};

#[track_caller]
fn check_denial(key: &str, denied: &[&str], allowed: &[&str]) {
    let rules = load(json!({"resources": {key: {"deny_if": [{"name": "r"}]}}}));
    for (uris, expected) in [(denied, "deny r"), (allowed, "allow")] {
        for uri in uris {
            assert_eq!(outcome(&rules, &FakeCall::resource(uri)), expected, "{uri}");
        }
    }
}

#[track_caller]
fn check_listing(key: &str, listed: &[&str], unlisted: &[&str]) {
    let rules = load(json!({"default": "deny", "resources": {key: {}}}));
    for (uris, expected) in [(listed, "allow"), (unlisted, "deny default")] {
        for uri in uris {
            assert_eq!(outcome(&rules, &FakeCall::resource(uri)), expected, "{uri}");
        }
    }
}

#[test]
fn a_denial_holds_for_every_spelling_of_a_uri() {
    let spellings = [
        "file:///etc/key",
        "FILE:///ETC/key",
        "file:/etc/key",
        "file://localhost/etc/key",
        "file://elsewhere/etc/key",
        "file:////etc//key",
        "file:///pub/../etc/./key",
        "file:///pub/%2e%2E/etc/key",
        "file:///pub/..%2fetc/key",
        "file:///pub/%252e%252e/etc/key",
        "file:///%65tc/k%65y",
        r"file:///pub\..\etc\key",
        "file:///etc/key?x=1",
        "file:///etc/key#top",
        "file:///etc/key/",
        "file:///pub?/../etc/key",
        "file:///etc//../key",
        " file:///etc/k\ney",
    ];
    check_denial("file:///etc/key", &spellings, &["file:///etc/keys", "file:///etc/../key"]);
    check_denial("file:///etc/*", &spellings, &["file:///etcetera", "file:///etc/../pub"]);
    check_denial("*.env", &["file:///a/.env?x", "s3://b/.%45NV"], &["file:///a/.envy"]);
    check_denial(
        "https://Example.com/a%20b",
        &["https://u@EXAMPLE.com.:443/a b", "https:example.com/a%20b"],
        &["https://example.com:8443/a%20b"],
    );
}

#[test]
fn a_uri_is_listed_only_if_every_reading_is() {
    check_listing(
        "file:///pub/*",
        &["file:///pub/a", "FILE:///pub/a/../b", "file:///p%75b/a%20b?x", "file:///pub/.a\nb"],
        &["file:///PUB/a", "file:///pub/../a", "file:///pub/..%5Ca", "file:///pub/a?/../../b"],
    );
    check_listing("file:///*.md", &["file:///a/b.md"], &["file:///key?.md", "file:///key#.md"]);
    check_listing("notes://pub/*", &["notes://PUB/a"], &["notes://pub/../own/a"]);
    check_listing("db://t?id=*", &["db://t?id=1"], &["db://t", "db://txid=1"]);
    check_listing(
        "https://*.example.com/*",
        &["https://a.example.com/b", "https://a.example.com"],
        &["https://evil.test/.example.com/", "https://a.example.com@evil.test/"],
    );
    check_listing("*", &[], &["file:///a"]);
    check_listing("**", &["file:///a", "https://example.com/", "urn:a:b"], &[]);
}

#[test]
fn a_uri_that_cannot_be_judged_is_denied() {
    let rules = load(json!({"resources": {"file:///key": {"deny_if": [{}]}}}));
    assert_eq!(outcome(&rules, &FakeCall::resource("file:///key%00.md")), "deny uri");
    assert_eq!(outcome(&rules, &FakeCall::resource(&"a".repeat(16_385))), "deny uri");
}
