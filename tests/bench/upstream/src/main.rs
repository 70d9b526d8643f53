//! An MCP server that costs almost nothing, so that the benchmark measures what stands before it.
//! It listens on loopback, on the port in its argument or a free one, and names it on standard error.
//! A certificate and a key after the port make that HTTPS, and `stdio` in its place uses no port.
//! With `?padding=N` in its URL, it adds that many bytes to the result of a call. With
//! `least=N`, it refuses a call of fewer bytes.

use std::borrow::Cow;
use std::error::Error;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::net::Ipv4Addr;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// The gateway's default limit on a message.
const MAX_BODY_BYTES: usize = 32 << 20;

// The members that 2026-07-28 added to results are ignored by clients of earlier revisions.
const INITIALIZE: &str = r#""result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}"#;
const DISCOVER: &str = r#""result":{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"ttlMs":3600000,"cacheScope":"public"}"#;
const LIST: &str = r#""result":{"resultType":"complete","tools":[{"name":"search","inputSchema":{"type":"object","properties":{"query":{"type":"string"},"context":{"type":"string"}}}}],"ttlMs":3600000,"cacheScope":"public"}"#;
const CALL: &str =
    r#""result":{"resultType":"complete","content":[{"type":"text","text":"3 documents found"}]}"#;
const PING: &str = r#""result":{}"#;
const CUT_SHORT: &str = r#""error":{"code":-32602,"message":"The call is cut short"}"#;
const UNKNOWN: &str = r#""error":{"code":-32601,"message":"Method not found"}"#;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Cow<'a, str>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (port, tls) = match &arguments[..] {
        [mode] if mode == "stdio" => return Ok(serve_stdio()?),
        [port, certificate, key] => (port.parse()?, Some(acceptor(certificate, key)?)),
        [port] => (port.parse()?, None),
        _ => (0, None),
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    eprintln!("listening on {scheme}://{}/mcp", listener.local_addr()?);
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let (http, tls, service) = (http1::Builder::new(), tls.clone(), service_fn(answer));
        tokio::spawn(async move {
            match tls {
                Some(tls) => {
                    let stream = TokioIo::new(tls.accept(stream).await.ok()?);
                    http.serve_connection(stream, service).await.ok()
                }
                None => http.serve_connection(TokioIo::new(stream), service).await.ok(),
            }
        });
    }
}

fn acceptor(certificate: &str, key: &str) -> Result<TlsAcceptor, Box<dyn Error>> {
    let chain = vec![CertificateDer::from_pem_file(certificate)?];
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    Ok(Arc::new(config.with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?).into())
}

fn serve_stdio() -> io::Result<()> {
    let (mut input, mut output) = (BufReader::new(io::stdin()), BufWriter::new(io::stdout()));
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        if let Ok(Envelope { id: Some(id), method }) = serde_json::from_str(&line) {
            writeln!(output, "{}", reply(id, member_for(&method)))?;
        }
        line.clear();
        if input.buffer().is_empty() {
            output.flush()?;
        }
    }
    Ok(())
}

fn member_for(method: &str) -> &'static str {
    match method {
        "tools/call" => CALL,
        "tools/list" => LIST,
        "initialize" => INITIALIZE,
        "server/discover" => DISCOVER,
        "ping" => PING,
        _ => UNKNOWN,
    }
}

fn reply(id: &RawValue, member: &str) -> String {
    [r#"{"jsonrpc":"2.0","id":"#, id.get(), ",", member, "}"].concat()
}

async fn answer(
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>, Box<dyn Error + Send + Sync>> {
    if request.method() != Method::POST {
        return Ok(empty(StatusCode::METHOD_NOT_ALLOWED));
    }
    let query = request.uri().query().unwrap_or_default();
    let option =
        |name| query.split('&').find_map(|it| it.strip_prefix(name)?.parse::<usize>().ok());
    let (padding, least) = (option("padding="), option("least="));
    let body = Limited::new(request.into_body(), MAX_BODY_BYTES).collect().await?.to_bytes();
    let Ok(Envelope { id, method }) = serde_json::from_slice(&body) else {
        return Ok(empty(StatusCode::BAD_REQUEST));
    };
    let Some(id) = id else { return Ok(empty(StatusCode::ACCEPTED)) };
    let member = match &*method {
        "tools/call" if least.is_some_and(|least| body.len() < least) => CUT_SHORT,
        method => member_for(method),
    };
    let member = match padding.filter(|_| member == CALL) {
        Some(bytes) => Cow::Owned(padded_call(bytes)),
        None => Cow::Borrowed(member),
    };
    let mut response = Response::new(Full::from(reply(id, &member)));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(response)
}

fn padded_call(bytes: usize) -> String {
    let padding = "x".repeat(bytes.min(MAX_BODY_BYTES));
    [&CALL[..CALL.len() - 1], r#","structuredContent":{"padding":""#, &padding, r#""}}"#].concat()
}

fn empty(status: StatusCode) -> Response<Full<Bytes>> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}
