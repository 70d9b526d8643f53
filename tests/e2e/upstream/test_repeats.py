"""Which calls are sent a second time, and what the agent is told of one that may have acted."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import accept, tool_call
from harness.approvals import Operator
from harness.audit import audit
from harness.authority import CLIENT_ID, CLIENT_SECRET, Authority

ONCE = {"rate_limit": {"max": 1, "window": 600, "scope": "server"}}
POLICY = {
    "tools": {
        "pay": {"rules": [ONCE]},
        "wipe": {"rules": [ONCE]},
        "secret": {"rules": [ONCE, {"action": "require_approval"}]},
    }
}
# Financial, destructive, approved, and unknown to the server's list.
SENT_ONCE = ["pay", "wipe", "secret", "unlisted"]
REFUSALS = {"401": {"http_status": 401}, "404": {"http_status": 404, "ends_session": True}}


@pytest.fixture
def guard(start, gateway_file, server):
    """Starts a gateway before a server of some kind that wants OAuth."""
    authorities = []

    def guard(kind):
        authority = Authority(server.be(kind).url)
        authorities.append(authority)
        oauth = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "token_url": f"{authority.origin}/token"}
        return start(gateway_file(api={"url": authority.url, "oauth": oauth, "policy": POLICY})), authority

    yield guard
    for authority in authorities:
        authority.stop()


def call(gateway, client, tool, **arguments):
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(client.call, tool, **arguments)
        if tool == "secret":
            Operator(gateway.state).approve()
        return reply.result()


def ends(gateway):
    gateway.stop()
    rows = audit(gateway.state, "--outcome", "allowed")
    return [(row["result"], row["refunded"], row.get("repeated", False)) for row in rows if row["call"]]


@pytest.mark.parametrize(
    ("kind", "refusal"),
    [
        ("session-http", "401"),
        ("session-sse", "401"),
        ("stateless-http", "401"),
        ("session-http", "404"),
        ("session-sse", "404"),
    ],
)
def test_a_refused_call_that_matters_is_not_repeated_nor_refunded(guard, server, kind, refusal):
    gateway, _ = guard(kind)
    client = gateway.session()
    for tool in SENT_ONCE:
        assert "may have acted" in call(gateway, client, tool, **REFUSALS[refusal]).error["message"]
    assert client.call("pay").outcome == "limited"
    assert client.call("echo").text == "ran echo"
    assert server.calls() == [*SENT_ONCE, "echo"]
    assert ends(gateway) == [("lost", False, False)] * len(SENT_ONCE) + [("ok", False, False)]


@pytest.mark.parametrize("refusal", REFUSALS)
def test_another_call_is_repeated_once_and_its_row_says_so(guard, server, connect, refusal):
    gateway, _ = guard("session-http")
    assert "may have acted" in connect(gateway.url).call("echo", **REFUSALS[refusal]).error["message"]
    assert server.calls() == ["echo"] * 2
    assert ends(gateway) == [("lost", False, True)]


def test_a_call_has_one_repeat_whatever_the_causes(guard, server):
    gateway, _ = guard("session-http")
    reply = gateway.session().call("echo", http_status=401, ends_session=True)
    assert "no longer knows the session" in reply.error["message"]
    assert server.calls() == ["echo"] * 2
    assert ends(gateway) == [("lost", False, True)]


def test_a_401_to_a_gateway_without_a_token_is_not_refunded(serve, server):
    server.listen()
    client = serve(json.dumps(POLICY)).session()
    assert "may have acted" in client.call("pay", http_status=401).error["message"]
    assert client.call("pay").outcome == "limited"


@pytest.mark.parametrize("kind", ["session-http", "session-sse", "stateless-http"])
def test_a_restart_or_a_dead_token_fails_no_call(guard, server, kind):
    gateway, authority = guard(kind)
    client = gateway.session()
    client.tools()
    for tool, mishap in [("pay", server.restart), ("wipe", authority.access_tokens.clear), ("secret", server.restart)]:
        mishap()
        assert call(gateway, client, tool).text == f"ran {tool}"
    assert server.calls() == ["pay", "wipe", "secret"]
    assert ends(gateway) == [("ok", False, False)] * 3


def test_a_session_that_ended_a_moment_ago_on_an_open_connection_fails_no_call(serve, server, connect):
    server.listen()
    client = connect(serve().url)
    for _ in range(3):
        assert client.call("echo", ends_session=True).text == "ran echo"
        assert client.call("pay").text == "ran pay"
    assert server.calls() == ["echo", "pay"] * 3


def test_a_server_that_ignores_pings_still_gets_its_calls(serve, server):
    server.configure(ignores=["ping"]).listen()
    assert serve().session().outcomes("pay", 2) == ["ran"] * 2


def test_a_call_that_matters_is_not_repeated_with_other_headers(serve, server, connect):
    server.be("stateless-http")
    client = connect(serve().url)
    mismatch = '"error":{"code":-32020,"message":"Bad headers"}'
    assert "may have acted" in client.call("reply", member=mismatch).error["message"]
    schema = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
    client.call("grow", name="pay", inputSchema=schema, quietly=True)
    assert "may have acted" in client.call("pay", region="eu").error["message"]
    assert server.calls() == ["reply", "reply", "grow", "pay"]
    assert client.post(tool_call("pay", region="eu"), {"Mcp-Param-Region": "eu"}).text == "ran pay"


def test_after_a_visit_to_a_url_a_call_is_repeated_once_and_then_judged_anew(serve, server):
    visit = {"mode": "url", "message": "Log in", "url": "https://example.com/", "elicitationId": "1"}
    error = {"code": -32042, "message": "Log in first", "data": {"elicitations": [visit]}}
    client = serve(json.dumps({"tools": {"reply": {"rules": [ONCE]}}})).stateless()
    assert client.converse(tool_call("reply", member=f'"error":{json.dumps(error)}'), accept).outcome == "limited"
    assert server.calls() == ["reply"] * 2


@pytest.mark.usefixtures("each_transport")
def test_every_failure_after_sending_says_that_the_tool_may_have_acted(serve, tmp_path):
    client = serve("default: allow", "--timeout", "2s").session()
    for reply in [client.call("hold", until=str(tmp_path / "never")), client.call("crash")]:
        assert reply.error["message"].endswith(". The tool may have acted")
