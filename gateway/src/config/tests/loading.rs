use std::time::Duration;

use wicket_host::{Code, Isolation, Permissions, PluginLimits, PluginSpec};

use super::*;

const GATEWAY: &str = r#"
x-common: &common {timeout: 5s}
servers:
  local:
    <<: *common
    command: [./bin/server, --port, 1.10, "$${HOME} $5 ${NESTED}"]
    cwd: work
    env: {KEY: "${TOKEN}", DEBUG: true}
    policy: policies/local.yaml
  remote:
    url: https://example.com/mcp
    headers: {Authorization: "Bearer ${TOKEN}"}
    policy: {description: "${TOKEN}"}
    plugins:
      - use: hours.wasm
        name: late
        config: {key: "${TOKEN}", n: 1.0}
        permit: {store: true}
        limits: {time: 20ms, memory: 1MiB}
plugins: [./hours.wasm]
limits: {message: 1 MiB, depth: 16, sessions: 3, session_idle: 2m}
allow_hosts: [Gateway.example.com:8443]
allow_origins: ["https://App.example.com:443/"]
"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("policies/local.yaml", "description: ${TOKEN}");
    folder.write("hours.wasm", "code");
    folder
}

#[test]
fn every_key_of_a_gateway_file_is_read() {
    let folder = folder();
    let config = folder.load(GATEWAY).unwrap();
    let [local, remote] = &config.servers[..] else { panic!("{config:?}") };

    let program = folder.path("bin/server").display().to_string();
    let expected = StdioConfig {
        command: vec![program, "--port".into(), "1.10".into(), "${HOME} $5 ${TOKEN}".into()],
        cwd: Some(folder.path("work")),
        inherit_env: false,
        sandbox: None,
        env: vec![("DEBUG".into(), "true".into()), ("KEY".into(), "hunter2".into())],
        share: false,
        max_processes: DEFAULT_MAX_PROCESSES,
        idle: DEFAULT_IDLE,
    };
    assert_eq!((&*local.name, &local.upstream), ("local", &UpstreamConfig::Stdio(expected)));
    assert_eq!((local.timeout.as_secs(), remote.timeout.as_secs()), (5, 600));
    for server in [local, remote] {
        let policy = &server.policy.as_ref().unwrap().spec;
        assert_eq!((&*policy.name, &policy.code), ("rules", &Code::BuiltIn("rules")));
        assert_eq!(policy.config, r#"{"description":"${TOKEN}"}"#);
    }

    let UpstreamConfig::Http(http) = &remote.upstream else { panic!("{remote:?}") };
    assert_eq!(http.url, "https://example.com/mcp");
    assert_eq!(http.headers["authorization"], "Bearer hunter2");
    assert!(http.headers["authorization"].is_sensitive());

    let late = PluginSpec {
        name: "late".into(),
        code: Code::Component("code".into()),
        config: r#"{"key":"hunter2","n":1.0}"#.into(),
        secrets: remote.plugins[0].spec.secrets.clone(),
        permissions: Permissions { store: true, ..Permissions::default() },
        isolation: Isolation::Pooled,
        mode: Default::default(),
        limits: PluginLimits { time: Duration::from_millis(20), memory: 1_048_576 },
    };
    assert_eq!(remote.plugins[0].spec, late);
    assert!(!late.secrets.conceal(&late.config).contains("hunter2"));
    let (permissions, limits) = Default::default();
    assert_eq!(
        config.plugins[0].spec,
        PluginSpec {
            name: "hours".into(),
            config: "{}".into(),
            permissions,
            limits,
            secrets: Default::default(),
            ..late
        }
    );
    assert_eq!(
        config.limits,
        Limits {
            message: 1_048_576,
            depth: 16,
            sessions: 3,
            sessions_per_grant: None,
            session_idle: Duration::from_secs(120),
            ..Limits::default()
        }
    );
    assert_eq!(config.allow_hosts, ["gateway.example.com:8443"]);
    assert_eq!(config.allow_origins, ["https://app.example.com"]);
}

#[test]
fn flags_beat_the_file() {
    let folder = folder();
    folder.write(
        "g.yaml",
        "servers: {a: {command: x, timeout: 1s}}\nlimits: {depth: 1}\nallow_hosts: [a]",
    );
    let sources = Sources {
        plugins: vec![folder.path("hours.wasm").display().to_string(), "rules".into()],
        timeout: Some(Duration::from_secs(9)),
        message_limit: Some(8),
        depth_limit: Some(7),
        allow_hosts: vec!["B".into()],
        allow_origins: vec!["http://c".into()],
        ..folder.sources("g.yaml")
    };
    let config = load(&sources).0.unwrap();
    assert_eq!(
        (config.servers[0].timeout.as_secs(), config.limits.message, config.limits.depth),
        (9, 8, 7)
    );
    assert_eq!(
        (config.allow_hosts, config.allow_origins),
        (vec!["b".into()], vec!["http://c".into()])
    );
    assert_eq!(
        config.plugins.iter().map(|plugin| &*plugin.spec.name).collect::<Vec<_>>(),
        ["hours", "rules"]
    );
}

#[test]
fn a_policy_needs_an_upstream_and_a_gateway_file_refuses_one() {
    let folder = folder();
    folder.write("g.yaml", "servers: {a: {command: x, policy: {}}}");
    let error = |sources: &Sources| load(sources).0.unwrap_err().to_string();
    let upstream = Some(stdio(&["mcp-tmux", "-v"]));
    let policy = folder.sources("policies/local.yaml");
    assert!(error(&policy).contains("no server to stand in front of"));
    assert!(
        error(&Sources { upstream: upstream.clone(), ..folder.sources("g.yaml") })
            .contains("names its own servers")
    );
    assert!(
        error(&Sources { upstream: upstream.clone(), ..Sources::default() })
            .contains("neither a policy nor a plugin")
    );

    let alone = load_policy_alone(&policy).unwrap();
    assert_eq!((alone.servers.len(), &*alone.plugins[0].spec.name), (0, "rules"));

    let sources = Sources { upstream, ..policy };
    let config = load(&sources).0.unwrap();
    assert_eq!(config.servers[0].name, "server-021bc4afdb96");
    assert!(config.servers[0].policy.is_some() && config.plugins.is_empty());
    assert_eq!(
        load(&Sources { name: Some("tmux".into()), ..sources.clone() }).0.unwrap().servers[0].name,
        "tmux"
    );
    assert!(error(&Sources { name: Some("a_".into()), ..sources }).contains("for --name"));
}

#[test]
fn paths_are_relative_to_the_file_as_named() {
    let folder = Folder::new();
    let target = folder.write("elsewhere/g.yaml", "servers: {a: {command: x, policy: p.yaml}}");
    std::os::unix::fs::symlink(target, folder.path("g.yaml")).unwrap();
    folder.write("elsewhere/p.yaml", "beside: target");
    folder.write("p.yaml", "beside: link");
    let server = load(&folder.sources("g.yaml")).0.unwrap().servers.remove(0);
    assert_eq!(server.policy.unwrap().spec.config, r#"{"beside":"link"}"#);
    let UpstreamConfig::Stdio(stdio) = server.upstream else { panic!("not stdio") };
    assert_eq!((stdio.command, stdio.cwd), (vec!["x".into()], Some(folder.path(""))));
}
