"""A session-based server that asks for roots as it starts has them before it gets a call."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, STATELESS, WICKET, Session, tool_call
from harness.audit import audit

FILESYSTEM = ROOT / "tests/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
HAS_ROOTS = {"roots": {"listChanged": True}}


@pytest.mark.parametrize("front", ["http", "stdio"])
@pytest.mark.parametrize("era", ["old", "new"])
def test_the_filesystem_server_keeps_to_the_official_clients_roots(start, folder, tmp_path, front, era):
    project, policy = tmp_path / "project", folder / "policy.yaml"
    roots = [str(project / name) for name in ["src", "docs", "src"]]
    for name in ["src", "docs"]:
        (project / name).mkdir(parents=True)
    policy.write_text("default: allow")
    upstream = ["--", ROOT / ".node/bin/node", FILESYSTEM, project]
    wrapper = [WICKET, "-c", policy, "--state-dir", tmp_path / "state", *upstream]
    target = [start(policy, *upstream).url] if front == "http" else wrapper
    client = [sys.executable, ROOT / "tests/clients/python_roots.py", era, ",".join(roots), *target]
    done = subprocess.run(client, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["allowed"] == [[root] for root in roots]
    assert (seen["revision"] == STATELESS) == (era == "new")


def giving(root):
    return lambda question: {"roots": [{"uri": root}]}


def identify(client, root):
    """A session here has no standing stream."""
    return json.loads(client.converse(tool_call("identify"), giving(root)).text)


@pytest.mark.parametrize("kind", ["session-stdio", "session-http", "session-sse"])
def test_a_server_that_is_slow_to_ask_and_to_apply_has_them_first(serve, server, connect, kind):
    server.configure(asks_for_roots=0.1, applies_roots_after=0.05).be(kind)
    gateway = serve()
    assert identify(connect(gateway.url, capabilities=HAS_ROOTS), "file:///a")["roots"] == ["file:///a"]
    gateway.stop()
    assert [row["result"] for row in gateway.audit()] == ["ok"]


@pytest.mark.parametrize("kind", ["session-stdio", "session-http"])
def test_a_restarted_server_gets_them_again(serve, server, connect, kind):
    server.configure(asks_for_roots=0).be(kind)
    client = connect(serve().url, capabilities=HAS_ROOTS)
    before = identify(client, "file:///a")
    if server.url:
        server.restart()
    else:
        assert client.converse(tool_call("crash"), giving("file:///a")).error
    after = identify(client, "file:///a")
    assert after["pid"] != before["pid"] and after["roots"] == ["file:///a"]


@pytest.mark.parametrize("follows", [True, False])
def test_stateless_clients_of_one_grant_each_get_their_own(serve, server, follows):
    server.configure(asks_for_roots=0, follows_roots=follows)
    client = serve().stateless(HAS_ROOTS)
    client.tools()
    roots = ["file:///a", "file:///b"] * 3
    with ThreadPoolExecutor() as pool:
        seen = list(pool.map(lambda root: identify(client, root), roots))
    assert [each["roots"] for each in seen] == [[root] for root in roots]
    assert len({each["pid"] for each in seen}) == 2
    assert not any(b"inputResponses" in each.body for each in server.received())


def test_a_server_that_asks_within_a_call_keeps_each_stateless_clients_apart(serve):
    client = serve().stateless(HAS_ROOTS)
    assert "file:///a" in client.converse(tool_call("roots"), giving("file:///a")).text
    first = identify(client, "file:///a")["pid"]
    assert "file:///b" in client.converse(tool_call("roots"), giving("file:///b")).text
    assert identify(client, "file:///b")["pid"] != first == identify(client, "file:///a")["pid"]


def test_a_call_waits_for_a_sessions_changed_roots(serve, server):
    server.configure(asks_for_roots=0.05)
    session = serve().session(capabilities=HAS_ROOTS)
    identify(session, "file:///a")
    session.post({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"})
    assert identify(session, "file:///b")["roots"] == ["file:///b"]


def test_a_call_does_not_run_while_its_client_keeps_its_roots_to_itself(serve, server):
    server.configure(asks_for_roots=0)
    gateway = serve("default: allow", "--timeout", "2s")
    assert "did not run" in gateway.session(capabilities=HAS_ROOTS).call("echo").error["message"]
    stateless = gateway.stateless(HAS_ROOTS)
    assert stateless.converse(tool_call("echo"), lambda question: {"roots": 1}).error["code"] == -32602
    assert server.calls() == []
    assert [row["refunded"] for row in audit(gateway.state, "--tool", "echo")] == [True]


def test_a_shared_process_that_would_keep_to_roots_takes_no_call_of_a_client_that_has_some(serve, server, connect):
    server.configure(asks_for_roots=0)
    gateway = serve("default: allow", "--share")
    assert "`share`" in connect(gateway.url, capabilities=HAS_ROOTS).call("echo").error["message"]
    assert server.calls() == []
    assert connect(gateway.url).call("echo").text == "ran echo"


@pytest.mark.parametrize("flags", [[], ["--share"]])
def test_nobody_is_asked_for_a_server_that_has_no_use_for_roots(serve, flags):
    gateway = serve("default: allow", *flags)
    for client in [gateway.stateless(HAS_ROOTS), Session(gateway.url, capabilities=HAS_ROOTS)]:
        reply = client.call("echo")
        assert (reply.notices, reply.text) == ([], "ran echo")
