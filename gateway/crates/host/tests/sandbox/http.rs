//! `wasi:http`, against servers on loopback.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use wicket_host::*;

use crate::support::*;

struct Mock {
    address: String,
    connections: Arc<AtomicUsize>,
}

impl Mock {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let connections = Arc::new(AtomicUsize::new(0));
        let count = connections.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                count.fetch_add(1, SeqCst);
                let server = hyper::server::conn::http1::Builder::new();
                tokio::spawn(server.serve_connection(TokioIo::new(stream), service_fn(respond)));
            }
        });
        Self { address, connections }
    }

    fn step(&self, name: &str, path: &str) -> Value {
        json!({"do": name, "address": self.address, "path": path})
    }
}

async fn respond(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    let query = head.uri.query().unwrap_or_default();
    let mut response = Response::builder();
    let mut text = format!("{} {} {:?} {body:?}", head.method, head.uri, head.headers["host"]);
    match head.uri.path() {
        "/redirect" => response = response.status(307).header("location", query),
        "/bytes" => text = "x".repeat(query.parse().unwrap()),
        "/wait" => tokio::time::sleep(Duration::from_millis(query.parse().unwrap())).await,
        _ => {}
    }
    Ok(response.body(text.into()).unwrap())
}

fn permitted(host: &str, config: Value) -> PluginSpec {
    let permissions = Permissions { http: vec![host.parse().unwrap()], ..Permissions::default() };
    PluginSpec { permissions, ..probe(config) }
}

async fn unhurried(host: &str) -> Plugin {
    let limits = PluginLimits { time: Duration::from_secs(10), ..PluginLimits::default() };
    load(PluginSpec { limits, ..permitted(host, json!({})) }).await.unwrap()
}

async fn fetch(plugin: &Plugin, step: Value) -> Value {
    let report = report(plugin, step).await;
    serde_json::from_str(&report).expect(&report)
}

#[tokio::test]
async fn a_listed_host_is_reached_over_one_connection() {
    let mock = Mock::start().await;
    let plugin = unhurried(&mock.address).await;
    let post = json!({
        "do": "fetch", "address": mock.address, "method": "POST", "path": "/a?b", "body": "c",
    });
    let body = format!(r#"POST /a?b "{}" b"c""#, mock.address);
    for _ in 0..20 {
        assert_eq!(fetch(&plugin, post.clone()).await, json!({"status": 200, "body": body}));
    }
    assert_eq!(mock.connections.load(SeqCst), 1);
}

#[tokio::test]
async fn no_request_reaches_an_unlisted_host() {
    record_log();
    let (listed, unlisted) = (Mock::start().await, Mock::start().await);
    let plugin = unhurried(&listed.address).await;
    let (good, bad) = (&listed.address, &unlisted.address);
    for mut step in [
        json!({"address": bad}),
        json!({"address": bad, "tls": true}),
        json!({"address": bad, "method": "POST", "body": "x"}),
        json!({"address": format!("{good}@{bad}")}),
        json!({"address": format!("{bad}@{good}")}),
        json!({"address": good.replace("127.0.0.1", "localhost")}),
        json!({"address": good, "method": "CONNECT"}),
        json!({"address": good, "path": format!("http://{bad}/")}),
        json!({"address": good, "headers": {"Host": bad}}),
        json!({"address": bad, "headers": {"host": good}}),
    ] {
        step["do"] = "fetch".into();
        let refusal = report(&plugin, step.clone()).await;
        let refusals = ["HttpRequestDenied", "HeaderError::Forbidden", "invalid path"];
        assert!(refusals.iter().any(|words| refusal.contains(words)), "{step}: {refusal}");
    }
    let in_configure = permitted(good, json!({"configure": unlisted.step("fetch", "/")}));
    assert_says(load(in_configure).await.unwrap_err(), "HttpRequestDenied");
    assert_eq!(listed.connections.load(SeqCst), 0);

    let redirect = listed.step("fetch", &format!("/redirect?http://{bad}/"));
    assert_eq!(fetch(&plugin, redirect).await["status"], 307);
    assert_eq!(unlisted.connections.load(SeqCst), 0);
    assert_eq!(logged(&format!("add `permit: {{http: [{bad}]}}`")).len(), 4);
}

#[tokio::test]
async fn a_host_has_one_spelling_and_by_default_one_port() {
    let mock = Mock::start().await;
    let name = mock.address.replace("127.0.0.1", "localhost");
    let step = json!({"do": "fetch", "address": name.to_uppercase()});
    let response = fetch(&unhurried(&name).await, step.clone()).await;
    assert_says(response["body"].as_str().unwrap(), &name);
    assert_says(report(&unhurried("localhost").await, step).await, "HttpRequestDenied");
}

#[tokio::test]
async fn bodies_and_requests_are_bounded() {
    let mock = Mock::start().await;
    let plugin = unhurried(&mock.address).await;
    let upload = json!({"do": "fetch", "address": mock.address, "body": "xx", "repeat": 524_289});
    assert_says(report(&plugin, upload).await, "HttpRequestBodySize");
    assert_eq!(mock.connections.load(SeqCst), 0);
    let download = mock.step("fetch", "/bytes?1048577");
    assert_says(report(&plugin, download).await, "HttpResponseBodySize");

    let flood = mock.step("flood-fetches", "/");
    assert_says(run(&plugin, flood.clone()).await.unwrap_err(), "16 HTTP requests");
    let in_configure = permitted(&mock.address, json!({"configure": flood}));
    assert_says(load(in_configure).await.unwrap_err(), "16 HTTP requests");
}

#[tokio::test]
async fn an_instance_that_hoards_responses_is_replaced() {
    let mock = Mock::start().await;
    let plugin = unhurried(&mock.address).await;
    let script = json!([mock.step("hoard", "/bytes?1048576"), "count"]);
    for count in (1..=17).chain([1]) {
        assert_eq!(report(&plugin, script.clone()).await, count.to_string());
    }
}

#[tokio::test]
async fn waiting_for_a_response_has_its_own_limit() {
    let mock = Mock::start().await;
    let plugin = load(permitted(&mock.address, json!({}))).await.unwrap();
    assert_eq!(fetch(&plugin, mock.step("fetch", "/wait?300")).await["status"], 200);

    let mut endless = mock.step("fetch", "/wait?3600000");
    let fault = run(&plugin, endless.clone()).await;
    assert_eq!(fault, Err(Fault::WaitTimeout(Duration::from_secs(5))));
    endless["ms"] = 10.into();
    assert_says(report(&plugin, endless).await, "ConnectionReadTimeout");

    // A request buys no time to sleep once it has ended, and never any to run.
    for (path, then) in [("/", "sleep"), ("/wait?3600000", "spin")] {
        let fault = run(&plugin, json!([mock.step("send", path), then])).await;
        assert!(matches!(fault, Err(Fault::Timeout(_))), "{fault:?}");
    }
}

#[tokio::test]
async fn a_request_ends_with_its_hook() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let plugin = unhurried(&address).await;
    let script = json!([{"do": "send", "address": address}, {"do": "sleep", "ms": 200}]);
    run(&plugin, script).await.unwrap();
    let closed = async { listener.accept().await.unwrap().0.read_to_end(&mut Vec::new()).await };
    tokio::time::timeout(Duration::from_secs(30), closed).await.unwrap().unwrap();
}
