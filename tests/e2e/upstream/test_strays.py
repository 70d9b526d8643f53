"""What a server sends late reaches nobody but the caller that it was for."""

import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from harness import accept, elicitation, message, tool_call, wait_until

SECRET = "alice's secret"


def rpc(**members):
    return json.dumps({"jsonrpc": "2.0", **members})


def http(body, status=200, kind="application/json", more=""):
    return f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n{more}\r\n{body}".encode()


def events(*messages):
    return http("".join(f"data: {each}\n\n" for each in messages), kind="text/event-stream")


def result(id, text=SECRET):
    return rpc(id=id, result={"content": [{"type": "text", "text": text}]})


def error(id):
    return rpc(id=id, error={"code": -32000, "message": SECRET})


LOG = rpc(method="notifications/message", params={"level": "error", "data": SECRET})
# The reply to a call, and what follows it once the connection carries the next request.
REPLIES = {
    "json": lambda id: [http(result(id))] * 2,
    "events": lambda id: [events(result(id))] * 2,
    "events with a log": lambda id: [events(LOG, result(id))] * 2,
    "events with a log at the end": lambda id: [events(result(id), LOG)] * 2,
    "late log after a copy": lambda id: [events(result(id)), events(result(id), LOG)],
    "error": lambda id: [http(error(id), 500)] * 2,
    "late error": lambda id: [http(result(id)), http(error(id), 500)],
    "late error without id": lambda id: [http(result(id)), http(error(None), 500)],
    "late error without id or status": lambda id: [http(result(id)), http(error(None))],
}


class Repeater(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.wfile.write(http("", 405))

    do_DELETE = do_GET

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        id, params = request.get("id"), request.get("params", {})
        if id is None:
            self.wfile.write(http("", 202))
        elif request["method"] == "initialize":
            welcome = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
            self.wfile.write(http(rpc(id=id, result=welcome), more=f"Mcp-Session-Id: {id}\r\n"))
        elif request["method"] == "tools/list":
            self.wfile.write(http(rpc(id=id, result={"tools": [{"name": "read", "inputSchema": {}}]})))
        elif how := params.get("arguments", {}).get("how"):
            first, late = REPLIES[how](id)
            self.wfile.write(first)
            if self.rfile.peek(1):
                self.wfile.write(late)
        else:
            self.wfile.write(http(result(id, "bob's")))

    def log_message(self, *_):
        pass


@pytest.fixture(params=["http", "https"])
def repeater(request, tmp_path):
    """Its entry for a gateway file."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Repeater) as listener:
        entry = {"url": f"{request.param}://127.0.0.1:{listener.server_port}/mcp"}
        if request.param == "https":
            authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            authority.cert_pem.write_to_path(tmp_path / "ca.pem")
            listener.socket = context.wrap_socket(listener.socket, server_side=True)
            entry["ca"] = str(tmp_path / "ca.pem")
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield entry
        listener.shutdown()


def test_a_second_reply_is_not_taken_for_the_next_requests(start, gateway_file, repeater):
    gateway = start(gateway_file(main=repeater))
    # All before the first late reply, which could fail a handshake too.
    pairs = {how: (gateway.session(), gateway.session()) for how in REPLIES}
    assert all(alice.tools() == bob.tools() for alice, bob in pairs.values())
    met = 0
    for how, (alice, bob) in pairs.items():
        # Each worker has a pool of its own, so one try might not meet the late reply.
        for _ in range(4):
            alice.call("read", how=how)
            replies = [bob.call("read") for _ in range(3)]
            assert not any(b"secret" in each for reply in replies for each in reply.raw), how
            failures = [reply.error["message"] for reply in replies if "error" in reply.json]
            assert all("may have acted" in each for each in failures)
            met += len(failures)
    assert met


def abandon(client, server, gate):
    """Hangs up on a call, which logs and asks once `gate` exists."""
    arguments = {"until": str(gate), "questions": [elicitation(SECRET)]}
    call = message("tools/call", {"name": "ask", "arguments": arguments, "_meta": {"progressToken": 1}})
    with client.stream(call) as stream:
        next(stream)
    wait_until(server.cancelled, "the cancellation")


def refusals(server):
    return [each for each in server.received() if "error" in each.json]


def pid(client):
    return json.loads(client.call("identify").text)["pid"]


SHARING = pytest.mark.parametrize(
    ("kind", "flags"), [("session-stdio", []), ("session-stdio", ["--share"]), ("session-sse", [])]
)


@SHARING
def test_an_abandoned_calls_question_and_log_reach_no_other_client(serve, server, tmp_path, kind, flags):
    server.be(kind)
    gateway = serve("default: allow", *flags)
    abandon(gateway.stateless(), server, tmp_path / "late")
    other = gateway.stateless()
    other.set_log_level("debug")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(other.call, "hold", until=str(tmp_path / "gate"))
        try:
            wait_until(lambda: "hold" in server.calls(), "the next client's call")
            (tmp_path / "late").touch()
            wait_until(lambda: refusals(server), "the question to be refused")
        finally:
            (tmp_path / "gate").touch()
    assert (held.result().notices, held.result().text) == ([], "ran hold")
    assert server.calls() == ["ask", "hold"]


@SHARING
def test_the_next_clients_own_questions_work_and_other_calls_keep_the_process(serve, server, tmp_path, kind, flags):
    server.be(kind)
    gateway = serve("default: allow", *flags)
    client = gateway.stateless()
    for runs in [2, 1]:
        before = pid(client)
        cancelled = len(server.cancelled())
        abandon(gateway.stateless(), server, tmp_path / "never")
        wait_until(lambda cancelled=cancelled: len(server.cancelled()) > cancelled, "this cancellation")
        assert pid(client) == before
        calls = len(server.calls())
        reply = client.converse(tool_call("ask", questions=[elicitation("mine")]), accept)
        assert json.loads(reply.text) == [accept(elicitation("mine"))]
        # Only the first time is it not known beforehand that the tool asks.
        assert len(server.calls()) - calls == runs
        # A server that all share has one process, which must be replaced.
        assert flags or pid(client) == before
