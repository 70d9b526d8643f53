use http::HeaderMap;
use rustls::RootCertStore;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use wicket_base::http_client::Setup;
use wicket_base::shares::Account;
use wicket_protocol::framing::{Framing, Step};

use super::*;
use crate::upstream::http::body::Body;

const REQUEST: &str = "POST /mcp?a=1 HTTP/1.1\r\nage: 1\r\n";
const OK: &str = "HTTP/1.1 200 OK\r\n";
const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n";

struct Pair {
    client: Client,
    server: TcpListener,
    url: Uri,
}

impl Pair {
    async fn new() -> Self {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp?a=1", server.local_addr().unwrap()).parse().unwrap();
        Self { client: Client::new(Setup::new(RootCertStore::empty()).connector()), server, url }
    }

    async fn post(&self, body: &[u8]) -> Result<(u16, Bytes), Failure> {
        let given = HeaderMap::from_iter([(http::header::AGE, 1.into())]);
        let reply = self
            .client
            .send(&Method::POST, &self.url, &given.into(), &Bytes::copy_from_slice(body))
            .await?;
        Ok((reply.summary.status.as_u16(), Body::of(reply, Account::COMMON)?.whole(1 << 20).await?))
    }

    /// Gives the outcome, and the server's end of the connection unless it `closes`.
    async fn exchange(
        &self,
        reply: &str,
        closes: bool,
    ) -> (Result<Bytes, Failure>, Option<TcpStream>) {
        let serving = async {
            let mut stream = self.server.accept().await.unwrap().0;
            let expected = format!("{REQUEST}content-length: 2\r\n\r\n{{}}").into_bytes();
            let mut request = vec![0; expected.len()];
            stream.read_exact(&mut request).await.unwrap();
            assert_eq!(request, expected);
            let _ = stream.write_all(reply.as_bytes()).await;
            (!closes).then_some(stream)
        };
        let (outcome, stream) = tokio::join!(self.post(b"{}"), serving);
        (outcome.map(|(_, body)| body), stream)
    }

    fn pooled(&self) -> Option<TcpStream> {
        self.client.pools.get_or_init(Arc::default).take()
    }
}

#[tokio::test]
async fn a_connection_is_used_again_only_if_its_reply_ended_beyond_doubt() {
    let hi = "Content-Length: 2\r\n\r\nhi";
    for (reply, body, is_kept) in [
        (format!("{OK}{hi}"), "hi", true),
        (format!("{OK}content-length: 2, 2\r\n{hi}"), "hi", true),
        (format!("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\n\r\n{OK}{hi}"), "hi", true),
        ("HTTP/1.1 204 No Content\r\n\r\n".into(), "", true),
        (format!("{CHUNKED}1;a=b\r\nh\r\n1\r\ni\r\n0\r\nlate: 1\r\n\r\n"), "hi", true),
        (CHUNKED.replace("Chunked", "identity, chunked, chunked") + "0\r\n\r\n", "", true),
        (format!("{OK}{hi}{OK}{hi}"), "hi", false),
        (format!("{OK}Connection: a, Close\r\n{hi}"), "hi", false),
        (format!("HTTP/1.0 200 OK\r\n{hi}"), "hi", false),
        (CHUNKED.replace(OK, &format!("{OK}content-length: 1\r\n")) + "0\r\n\r\n", "", false),
    ] {
        let pair = Pair::new().await;
        let (outcome, _open) = pair.exchange(&reply, false).await;
        assert_eq!(outcome.unwrap(), body, "{reply}");
        assert_eq!(pair.pooled().is_some(), is_kept, "{reply}");
    }
}

#[tokio::test]
async fn a_reply_without_a_length_ends_with_its_connection() {
    let pair = Pair::new().await;
    assert_eq!(pair.exchange(&format!("{OK}\r\nhi"), true).await.0.unwrap(), "hi");
    assert!(pair.pooled().is_none());
}

#[tokio::test]
async fn a_broken_reply_is_a_failure_after_which_the_call_may_have_run() {
    let long = "a".repeat(70_000);
    for (reply, words) in [
        (String::new(), "closed the connection"),
        (format!("{OK}content-length: 3\r\n\r\nhi"), "closed the connection"),
        (format!("{CHUNKED}2\r\nhi\r\n"), "closed the connection"),
        ("SSH-2.0\r\n\r\n".into(), "not valid HTTP"),
        ("HTTP/1.1 101 Switching\r\n\r\n".into(), "upgrade"),
        (format!("{OK}content-length: 1\r\ncontent-length: 2\r\n\r\nhi"), "Content-Length"),
        (format!("{OK}content-length: +2\r\n\r\nhi"), "Content-Length"),
        (format!("{OK}transfer-encoding: gzip, chunked\r\n\r\n"), "transfer coding"),
        (format!("{OK}a: {long}\r\n\r\n"), "its head is over"),
        (format!("{CHUNKED}\r\n\r\n"), "without a size"),
        (format!("{CHUNKED}10000000000000000\r\n"), "without a size"),
        (format!("{CHUNKED}1\r\nhi\r\n0\r\n\r\n"), "longer than its size"),
        (format!("{CHUNKED}2\nhi\n0\n\n"), "CRLF"),
        (format!("{CHUNKED}0\r\n{}", "a: b\r\n".repeat(129)), "too many trailers"),
        (format!("{CHUNKED}1;{long}"), "a line of over"),
    ] {
        let pair = Pair::new().await;
        let failure = pair.exchange(&reply, true).await.0.unwrap_err();
        assert!(failure.to_string().contains(words), "{reply:.80}: {failure}");
        assert!(!failure.never_left() && pair.pooled().is_none(), "{reply:.80}");
    }
}

#[tokio::test]
async fn a_connection_on_which_the_server_spoke_or_hung_up_is_not_used() {
    for unasked in ["", OK] {
        let pair = Pair::new().await;
        let (_, stream) = pair.exchange(&format!("{OK}content-length: 0\r\n\r\n"), false).await;
        let (ours, mut theirs) = (pair.pooled().unwrap(), stream.unwrap());
        theirs.write_all(unasked.as_bytes()).await.unwrap();
        let _open = (!unasked.is_empty()).then_some(theirs);
        ours.peek(&mut [0]).await.unwrap();
        pair.client.pools.get_or_init(Arc::default).put(ours);
        assert!(pair.pooled().is_none(), "{unasked:?}");
    }
}

#[tokio::test]
async fn a_server_may_answer_before_it_has_read_the_request() {
    let large = vec![b' '; 32 << 20];
    for (status, reads_on) in [(413, false), (413, true), (200, false), (200, true)] {
        let pair = Pair::new().await;
        let serving = async {
            let mut stream = pair.server.accept().await.unwrap().0;
            let head = format!("HTTP/1.1 {status} X\r\ncontent-length: 2\r\n\r\n");
            stream.write_all(head.as_bytes()).await.unwrap();
            if reads_on {
                let head = format!("{REQUEST}content-length: {}\r\n\r\n", large.len());
                stream.read_exact(&mut vec![0; head.len() + large.len()]).await.unwrap();
            }
            stream.write_all(b"hi").await.unwrap();
            stream
        };
        let (outcome, _open) = tokio::join!(pair.post(&large), serving);
        assert_eq!(outcome.unwrap(), (status, "hi".into()));
        assert_eq!(pair.pooled().is_some(), reads_on);
    }
}

#[test]
fn chunks_are_read_however_they_are_cut() {
    let transport = b"5;x\r\nhello\r\nA\r\n0\r\n\r\nworld\r\n0\r\nlate: 1\r\n\r\n";
    for size in 1..=transport.len() {
        let (mut framing, mut unread, mut body) = (Framing::ChunkSize, Bytes::new(), Vec::new());
        for piece in transport.chunks(size) {
            unread = [&unread[..], piece].concat().into();
            while let Step::Data(data) = framing.step(&mut unread).unwrap() {
                body.extend(data);
            }
        }
        assert_eq!((framing, &body[..]), (Framing::Length(0), &b"hello0\r\n\r\nworld"[..]));
        assert!(unread.is_empty());
    }
}
