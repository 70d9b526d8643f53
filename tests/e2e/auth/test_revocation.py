"""What becomes of a caller's requests and sessions when its token, grant or issuer changes."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from harness import initialize, post, rename_over, tool_call, wait_until, wicket
from harness.approvals import Operator
from harness.grants import Grants, GrantSession, GrantStateless, bearer
from harness.issuer import AUDIENCE, Issuer, Key
from harness.wire import exchange, messages


@pytest.fixture
def grants(tmp_path):
    return Grants(tmp_path / "state")


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def write(folder, server, issuer):
    """Writes a gateway file with the servers `main` and `other`. Keywords go into `oauth`."""
    server.be("session-http")

    def write(policy="default: allow", limits=None, **changes):
        rename_over(folder / "policy.yaml", policy)
        servers = {name: server.entry | {"policy": "policy.yaml"} for name in ("main", "other")}
        oauth = {"issuer": issuer.url, "audience": AUDIENCE} | changes
        rename_over(folder / "gateway.json", json.dumps({"servers": servers, "oauth": oauth, "limits": limits or {}}))
        return folder / "gateway.json"

    return write


@contextmanager
def dispatched(client, server, gate):
    """The future reply to a call that has reached the server, and ends once `gate` exists."""
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(client.post, tool_call("hold", until=str(gate)) | {"id": "mine"})
        try:
            wait_until(server.calls, "the call")
            yield reply
        finally:
            gate.touch()


@contextmanager
def sse(gateway, token):
    """An initialized HTTP+SSE session with `main`: where to post, and its events."""
    with exchange("GET", gateway.url_of("main").removesuffix("mcp") + "sse", None, bearer(token)) as stream:
        events = messages(stream)
        address = gateway.url.removesuffix("/mcp") + next(events).decode()
        assert post(address, initialize("2024-11-05"), bearer(token)).status == 202
        assert "result" in json.loads(next(events))
        yield address, events


def test_a_body_must_come_while_its_token_lasts_and_in_time(start, write, issuer, server):
    url = start(write()).url_of("main")

    def status_without_body(token):
        with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request("POST", urlsplit(url).path, "{", bearer(token) | {"Content-Length": "100"})
            return connection.getresponse().status

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(status_without_body, [issuer.token(exp=int(time.time()) + 3), issuer.token()])) == [
            401,
            408,
        ]


@pytest.mark.parametrize("connect", [GrantSession, GrantStateless])
@pytest.mark.parametrize("change", ["rotation", "reload"])
def test_a_dispatched_call_outlasts(start, write, issuer, grants, server, tmp_path, connect, change):
    gateway = start(write())
    client = connect(gateway.url_of("main"), grants.create("ci") if change == "rotation" else issuer.token())
    with dispatched(client, server, tmp_path / "gate") as reply:
        if change == "rotation":
            grants.rotate("ci")
        else:
            with gateway.reloads():
                write(audience="new")
        wait_until(lambda: client.request("tools/list").status == 401, "the token's end")
    assert reply.result().outcome == "ran"
    assert (server.calls(), server.cancelled()) == (["hold"], [])


def test_a_dispatched_call_outlasts_a_rotation_over_sse(start, write, grants, server, tmp_path):
    gateway, token = start(write()), grants.create("ci")
    with sse(gateway, token) as (address, events):
        post(address, tool_call("hold", until=str(tmp_path / "gate")), bearer(token))
        wait_until(server.calls, "the call")
        new = grants.rotate("ci")
        wait_until(lambda: post(address, tool_call("echo"), bearer(token)).status == 401, "the token's end")
        wait_until(lambda: post(address, tool_call("echo"), bearer(new)).status == 404, "the session's end")
        (tmp_path / "gate").touch()
        assert all("result" in json.loads(event) for event in list(events) or [b"{}"])


@pytest.mark.parametrize("connect", [GrantSession, GrantStateless])
@pytest.mark.parametrize("name", ["ci", "oauth:kim"])
def test_revoking_cancels_a_dispatched_call_and_says_so(start, write, issuer, grants, server, tmp_path, connect, name):
    url = start(write()).url_of("main")
    client = connect(url, grants.create(name) if name == "ci" else issuer.token(sub="kim"))
    with dispatched(client, server, tmp_path / "gate") as reply:
        grants.revoke(name)
        assert reply.result().status == 200 and "may have acted" in reply.result().error["message"]
        assert json.loads(reply.result().raw[-1])["id"] == "mine"
        wait_until(server.cancelled, "the cancellation")
    assert client.call("echo").status == 401
    assert connect(url, issuer.token(sub="lee")).call("echo").outcome == "ran"


def test_a_revoked_subject_loses_its_streams_and_stays_out(start, write, issuer, grants):
    gateway = start(write())
    with GrantSession(gateway.url, issuer.token(sub="kim")).stream() as events:
        grants.revoke("oauth:kim")
        assert list(events) == []
    gateway.stop()
    assert post(start(write()).url, initialize(), bearer(issuer.token(sub="kim"))).status == 401
    assert grants.by_name()["oauth:kim"]["status"] == "revoked"
    assert "no grant" in grants.refusal("revoke", "oauth:")


def test_an_sse_stream_takes_messages_only_at_its_own_endpoint(start, write, issuer, server):
    with sse(start(write()), issuer.token()) as (address, _):
        assert post(address.replace("/main/", "/other/"), tool_call("wipe"), bearer(issuer.token())).status == 404
    assert server.calls() == []


def test_a_held_call_ends_with_the_key_of_its_token(start, write, issuer, server):
    issuer.keys.append(Key("second"))
    gateway = start(write("tools: {wipe: {rules: [{action: require_approval}]}}", jwks_refresh="1s"))
    old, kept = map(issuer.token, issuer.keys)
    with sse(gateway, kept) as (address, events):
        post(address, tool_call("wipe"), bearer(old))
        wait_until(lambda: json.loads(wicket("approvals", "list", "--json", "--state-dir", gateway.state).stdout), "it")
        del issuer.keys[0]
        told = json.loads(next(events))["error"]["message"]
    assert "access ended" in told and "did not run" in told
    assert server.calls() == []


@pytest.mark.parametrize("connect", [GrantSession, GrantStateless])
def test_a_held_call_whose_grant_ends_is_told_that_it_did_not_run(start, write, grants, server, connect):
    gateway = start(write("tools: {wipe: {rules: [{action: require_approval}]}}"))
    client = connect(gateway.url_of("main"), grants.create("ci"))
    with ThreadPoolExecutor() as pool:
        held = pool.submit(client.call, "wipe")
        Operator(gateway.state).next_request()
        grants.revoke("ci")
        told = held.result().error["message"]
    assert "did not run" in told and "may have acted" not in told
    assert server.calls() == []


def test_a_reload_keeps_the_keys_of_the_same_issuer_and_no_session_of_another(start, write, issuer):
    gateway = start(write())
    session = GrantSession(gateway.url_of("main"), issuer.token())
    issuer.down = True
    with gateway.reloads():
        write(jwks_refresh="4m")
    assert session.call("echo").outcome == "ran"
    with Issuer() as other:
        with gateway.reloads():
            write(issuer=other.url)
        session.token = other.token()
        assert session.call("echo").status == 404


@pytest.mark.parametrize("limits", [{"sessions": 8}, {"sessions_per_grant": 2}])
def test_one_grant_cannot_take_every_session(start, write, grants, limits):
    url = start(write(limits=limits), "--allow-anonymous").url_of("main")
    greedy = bearer(grants.create("greedy"))
    assert all(post(url, initialize(), headers).result for headers in [greedy, greedy, {}, {}, {}])
    refused = post(url, initialize(), greedy)
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    assert "grant's limit of 2" in refused.error["message"]
    assert GrantSession(url, grants.create("modest")).call("echo").outcome == "ran"
