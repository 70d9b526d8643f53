"""The HTTP front: sessions, who may connect, and how large a message may be."""

import json
from urllib.parse import urlsplit

import pytest

from harness import initialize, is_running, message, post, tool_call, wait_until

MIB = 1 << 20


def test_a_request_needs_a_live_session(serve, server):
    session = serve().session()
    assert session.post(tool_call("pay"), {"Mcp-Session-Id": None}).status == 400
    assert session.post(tool_call("pay"), {"Mcp-Session-Id": "made-up"}).status == 404
    assert session.post(tool_call("pay"), {"MCP-Protocol-Version": "1999-01-01"}).status == 400
    assert session.call("echo").outcome == "ran"
    assert session.close().status in (200, 204)
    assert session.call("pay").status == 404
    assert server.calls() == ["echo"]


@pytest.mark.parametrize("version", ["2025-03-26", "2025-06-18", "2025-11-25"])
def test_each_session_based_revision_is_served(serve, version):
    session = serve().session(version)
    assert session.server["protocolVersion"] == version
    assert session.request("ping").result == {}
    assert session.call("echo").text == "ran echo"


def test_a_child_ends_with_its_session_or_with_the_gateway(serve, server):
    gateway = serve()
    first, second = gateway.session(), gateway.session()
    first_child, second_child = (each.pid for each in server.received("initialize"))
    first.close()
    wait_until(lambda: not is_running(first_child), "the closed session's server to end")
    with second.stream():
        assert second.call("echo").outcome == "ran"
        assert gateway.stop() == 0
    wait_until(lambda: not is_running(second_child), "the other server to end")


def test_foreign_hosts_and_origins_are_refused(serve, server):
    session = serve().session()
    port = urlsplit(session.url).port
    for host in ["evil.example", f"evil.example:{port}", f"localhost.evil.example:{port}", "127.0.0.1.evil.example"]:
        assert session.post(tool_call("pay"), {"Host": host}).status == 403, host
    for origin in ["http://evil.example", "null", "http://localhost.evil.example", "http://localhost@evil.example"]:
        for verb, body in [("POST", tool_call("pay")), ("GET", None), ("DELETE", None)]:
            assert session.post(body, {"Origin": origin}, verb).status == 403, (verb, origin)
    assert post(session.url, initialize(), {"Origin": "http://evil.example"}).status == 403
    assert (server.calls(), len(server.received("initialize"))) == ([], 1)

    for headers in [{"Host": f"localhost:{port}"}, {"Host": f"[::1]:{port}"}, {"Origin": "http://localhost:3000"}]:
        assert session.post(tool_call("echo"), headers).outcome == "ran", headers


def test_hosts_and_origins_can_be_allowed(serve):
    session = serve("default: allow", "--allow-host", "mcp.example", "--allow-origin", "https://app.example").session()
    assert session.post(tool_call("echo"), {"Host": "mcp.example", "Origin": "https://app.example"}).outcome == "ran"
    assert session.post(tool_call("echo"), {"Host": "other.mcp.example"}).status == 403
    assert session.post(tool_call("echo"), {"Origin": "http://app.example"}).status == 403


def test_a_token_that_is_presented_is_checked(serve, server):
    reply = serve().session().post(tool_call("echo"), {"Authorization": "Bearer made-up"})
    assert reply.status == 401
    assert reply.headers["WWW-Authenticate"].startswith("Bearer")
    assert server.calls() == []


def test_an_unknown_method_does_not_reach_the_server(serve, server):
    session = serve().session()
    for method in ["tools/run", "Tools/Call", "tools/call ", "tools/call\0"]:
        assert session.post(message(method, {"name": "wipe"})).error["code"] == -32601
        assert server.received(method) == []
    assert server.calls() == []


def call_of_size(size):
    call = tool_call("echo", padding="")
    call["params"]["arguments"]["padding"] = "x" * (size - len(json.dumps(call)))
    return json.dumps(call).encode()


def call_of_depth(depth):
    # The envelope, `params` and `arguments` are three levels.
    return json.dumps(tool_call("echo", deep="HERE")).replace('"HERE"', "[" * (depth - 3) + "]" * (depth - 3))


@pytest.mark.parametrize(("flags", "limit"), [([], 32 * MIB), (["--max-message-size", "64KiB"], 64 << 10)])
def test_size_limit(serve, server, flags, limit):
    session = serve("default: allow", *flags).session()
    too_large = call_of_size(limit + 1)
    with_length, chunked = too_large, iter([too_large[:limit], too_large[limit:]])
    for body in (with_length, chunked):
        reply = session.post(body)
        assert (reply.status, reply.json["id"]) == (200, json.loads(too_large)["id"])
        assert any(size in reply.error["message"] for size in ("MiB", "KiB", str(limit)))
    assert session.post(too_large, {"Mcp-Session-Id": None}).status == 413
    assert session.post(call_of_size(limit)).text == "ran echo"
    assert server.calls() == ["echo"]


@pytest.mark.parametrize(("flags", "limit"), [([], 128), (["--max-depth", "10"], 10), (["--max-depth", "300"], 300)])
def test_depth_limit(serve, server, flags, limit):
    session = serve("tools: {echo: {deny_if: [{conditions: [{path: args.n, op: eq, value: 1}]}]}}", *flags).session()
    for depth in (limit + 1, 1_000_000):
        reply = session.post(call_of_depth(depth))
        assert reply.status == 200
        assert str(limit) in reply.error["message"]
    assert session.post(call_of_depth(limit)).text == "ran echo"
    assert server.calls() == ["echo"]


def test_a_session_does_not_keep_a_huge_initialize(serve):
    request = initialize()
    request["params"]["clientInfo"]["name"] = "x" * MIB
    assert "at most 256" in post(serve().url, request).error["message"]


def test_off_loopback_a_caller_needs_a_token_unless_anonymous_ones_are_allowed(serve):
    for flags, status in [([], 401), (["--allow-anonymous"], 200)]:
        url = serve("default: allow", "--bind", "0.0.0.0", *flags).url.replace("0.0.0.0", "127.0.0.1")
        assert post(url, initialize()).status == status
