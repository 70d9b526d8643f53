"""An HTTP server that goes away and comes back."""

import pytest

from harness import Session

pytestmark = pytest.mark.parametrize("kind", ["session-http", "session-sse", "stateless-http"])


def call_or_reconnect(client, tool):
    reply = client.call(tool)
    return Session(client.url).call(tool) if isinstance(client, Session) and reply.status == 404 else reply


def test_the_next_call_after_a_restart_works_and_runs_once(serve, server, connect, kind):
    server.be(kind)
    gateway = serve("tools: {pay: {rules: [{rate_limit: {max: 2, window: 600, scope: server}}]}}")
    client = connect(gateway.url)
    assert client.call("pay").outcome == "ran"
    server.restart()
    assert [call_or_reconnect(client, "pay").outcome for _ in range(2)] == ["ran", "limited"]


def test_a_call_while_the_server_is_down_fails_and_costs_nothing(serve, server, kind):
    server.be(kind)
    session = serve("tools: {pay: {rules: [{rate_limit: {max: 1, window: 600, scope: server}}]}}").session()
    assert session.call("echo").outcome == "ran"
    server.stop()
    assert session.call("pay").error
    server.restart()
    assert call_or_reconnect(session, "pay").outcome == "ran"
    assert server.calls().count("pay") == 1


def test_a_server_may_come_back_in_the_other_era(serve, server, connect, kind):
    server.be(kind)
    client = connect(serve().url)
    assert client.call("echo").outcome == "ran"
    server.settings |= {"era": "session" if kind == "stateless-http" else "stateless", "sse": False}
    server.restart()
    assert call_or_reconnect(client, "echo").text == "ran echo"
