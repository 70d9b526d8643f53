use crate::config::values::*;

#[track_caller]
fn assert_all_refused<T>(parse: fn(&str) -> Result<T, String>, texts: &[&str]) {
    for text in texts {
        assert!(parse(text).is_err(), "{text:?} was accepted");
    }
}

#[test]
fn sizes_and_durations() {
    assert_eq!(
        ["64", "2kB", "1.5 KiB", "32mib"].map(|text| parse_size(text).unwrap()),
        [64, 2000, 1536, 33_554_432]
    );
    assert_all_refused(parse_size, &["", "0", "-1", "5GiB", "1 cow", "99999999999999999999999"]);
    assert_eq!(
        ["100ms", "1.5s", "1m 5s"].map(|text| parse_duration(text).unwrap().as_millis()),
        [100, 1500, 65_000]
    );
    assert_all_refused(parse_duration, &["", "30", "0s", "-1s", "1M", "999999999999y"]);
}

#[test]
fn headers_and_urls() {
    let (name, value) = parse_header("X-Key:  a: b ").unwrap();
    assert_eq!(
        (name.as_str(), value.to_str().unwrap(), value.is_sensitive()),
        ("x-key", "a: b", true)
    );
    assert_all_refused(
        parse_header,
        &["a", ": a", "a b: c", "a: b\r\nc: d", "HOST: a", "Mcp-Session-Id: 1", "Mcp-Param-A: 1"],
    );
    assert_eq!(parse_url("HTTP://[::1]:81/a b?c#d").unwrap(), "http://[::1]:81/a%20b?c");
    assert_all_refused(
        parse_url,
        &["", "localhost:3000", "/mcp", "ws://a", "http://a:b@c", "http://a:99999"],
    );
}

#[test]
fn hosts_origins_and_names() {
    assert_eq!(
        ["A.b", "a:1", "[::1]:2"].map(|text| parse_host(text).unwrap()),
        ["a.b", "a:1", "[::1]:2"]
    );
    assert_all_refused(
        parse_host,
        &["", "*", "*.a", "a,b", "http://a", "a/b", "a:", "a:x", "u@a", ":80"],
    );
    assert_eq!(parse_origin("vscode-webview://abc").unwrap(), "vscode-webview://abc");
    assert_all_refused(
        parse_origin,
        &["*", "null", "a", "://a", "http://", "http://a/b", "http://*.a"],
    );
    assert_eq!(parse_server_name("_a-B_9").unwrap(), "_a-B_9");
    assert_all_refused(parse_server_name, &["", "a__b", "a_", "a.b", "é", &"a".repeat(33)]);
}
