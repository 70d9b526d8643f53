use super::*;
use crate::front::http::tls::tests::issue;

/// A file whose third line is `keys`.
fn file(upstream: &str, keys: &str) -> String {
    format!("servers:\n  a: {{policy: {{}}, {upstream},\n    {keys}}}")
}

fn with_command(keys: &str) -> String {
    file("command: [x]", keys)
}

fn with_url(keys: &str) -> String {
    file("url: 'https://127.0.0.1/'", keys)
}

#[test]
fn process_settings_are_read() {
    for (keys, expected) in [
        ("", (false, 256, 1800)),
        ("share: true, idle: 5s", (true, 256, 5)),
        ("share: false, max_processes: 3", (false, 3, 1800)),
    ] {
        let config = Folder::new().load(with_command(keys)).unwrap();
        let UpstreamConfig::Stdio(it) = &config.servers[0].upstream else { panic!("{config:?}") };
        assert_eq!((it.share, it.max_processes, it.idle.as_secs()), expected);
    }
}

#[test]
fn the_transport_is_detected_unless_named() {
    for (keys, expected) in [
        ("", None),
        ("transport: http", Some(HttpTransport::Streamable)),
        ("transport: sse", Some(HttpTransport::Sse)),
    ] {
        let config = Folder::new().load(with_url(keys)).unwrap();
        let UpstreamConfig::Http(it) = &config.servers[0].upstream else { panic!("{config:?}") };
        assert_eq!(it.transport, expected);
    }
}

#[test]
fn wrong_settings_are_refused() {
    assert_refused(&[
        (&with_command("max_processes: 2, share: true"), (3, 5), "one process"),
        (&with_command("max_processes: 0"), (3, 20), "from 1"),
        (&with_command("transport: sse"), (3, 5), "with a `url`"),
        (&with_command("ca: ca.pem"), (3, 5), "with a `url`"),
        (&with_url("share: true"), (3, 5), "with a `command`"),
        (&with_url("idle: 1s"), (3, 5), "with a `command`"),
        (&with_url("max_processes: 1"), (3, 5), "with a `command`"),
        (&with_url("transport: stdio"), (3, 16), "http or sse"),
        (&with_url("ca: absent.pem"), (3, 9), "cannot read"),
        (&with_url("ca: wicket.yaml"), (3, 9), "holds no certificate"),
        (&file("url: 'http://127.0.0.1/'", "ca: ca.pem"), (3, 5), "https"),
        (&with_url("allow_methods: [tools/call]"), (3, 21), "own checks"),
        (&with_url("allow_methods: [Tool\u{17f}/Call]"), (3, 21), "own checks"),
        (&with_url("allow_methods: [logging/setlevel]"), (3, 21), "own checks"),
        (&with_url("allow_methods: ['tools/call ']"), (3, 21), "exact name"),
        (&with_url("allow_methods: [acme/*]"), (3, 21), "exact name"),
    ]);
}

#[test]
fn allowed_methods_come_from_the_file_or_the_flag() {
    let folder = Folder::new();
    let config = folder.load(with_url("allow_methods: [acme/Reindex]")).unwrap();
    assert_eq!(config.servers[0].allow_methods, ["acme/Reindex"]);
    let with_flag = |name: &str| {
        load(&Sources { allow_methods: vec![name.into()], ..folder.sources("wicket.yaml") }).0
    };
    assert_eq!(with_flag("acme/other").unwrap().servers[0].allow_methods, ["acme/other"]);
    assert!(with_flag("TOOLS/CALL").unwrap_err().to_string().contains("--allow-method"));
}

#[test]
fn a_ca_file_is_read_checked_and_watched() {
    let folder = Folder::new();
    let (cert, _) = issue(folder.0.path(), "ca");
    folder.write("wicket.yaml", with_url("ca: ca.pem"));
    let (config, snapshot) = load(&folder.sources("wicket.yaml"));
    let UpstreamConfig::Http(http) = config.unwrap().servers.remove(0).upstream else { panic!() };
    assert_eq!(http.ca, load_ca(&cert).unwrap());
    assert!(snapshot.is_current());
    folder.write("ca.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    assert!(!snapshot.is_current());
    assert!(load_ca(&cert).unwrap_err().to_string().contains("not valid X.509"));
}
