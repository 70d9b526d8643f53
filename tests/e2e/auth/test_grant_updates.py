"""`wicket grant show` and `update`, and what an update does at running gateways."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until, wicket
from harness.approvals import Operator
from harness.audit import audit
from harness.grants import Grants, GrantSession, GrantStateless
from harness.process import PATIENCE

pytest_plugins = ["harness.redis"]


@pytest.fixture
def grants(tmp_path):
    return Grants(tmp_path / "state")


@pytest.fixture(params=["sqlite", "redis"])
def each_store(request, monkeypatch):
    if request.param == "redis":
        monkeypatch.setenv("WICKET_STATE_DSN", request.getfixturevalue("redis").dsn)


@pytest.fixture
def policy(tmp_path):
    def policy(text):
        (tmp_path / "own.yaml").write_text(text)
        return "--policy", tmp_path / "own.yaml"

    return policy


def servers_of(client):
    return {tool.split("__")[0] for tool in client.tools()}


def test_an_update_changes_what_is_given_or_nothing(each_store, grants, policy):
    def terms(grant):
        return grant["servers"], grant["expires"], grant["policy"]

    written, later = "# Not for CI.\nhide: [wipe]\n", "2999-01-01T00:00:00.000Z"
    grants.create("ci", "--server", "a", *policy(written))
    assert terms(grants.run("show", "ci")) == (["a"], None, written)
    assert "  # Not for CI.\n" in wicket("grant", "show", "ci", "--state-dir", grants.state).stdout
    assert terms(grants.run("update", "ci", "--expires", later)) == (["a"], later, written)
    assert terms(grants.run("update", "ci", "--server", "c", "--server", "b")) == (["b", "c"], later, written)

    assert "own.yaml:2" in grants.refusal("update", "ci", "--all-servers", *policy("hide: []\ndefault: maybe"))
    assert "nothing to change" in grants.refusal("update", "ci")
    assert "in the future" in grants.refusal("update", "ci", "--expires", "0s")
    assert "no grant named" in grants.refusal("update", "other", "--all-servers")
    assert terms(grants.run("show", "ci")) == (["b", "c"], later, written)

    grants.run("update", "ci", "--all-servers", "--no-policy", "--expires", "never")
    assert terms(grants.run("show", "ci")) == (None, None, None) and not grants.by_name()["ci"]["has_policy"]
    grants.revoke("ci")
    assert "is revoked" in grants.refusal("update", "ci", "--expires", "1h")
    rows = audit(grants.state, "--kind", "grant", "--outcome", "updated")
    assert len(rows) == 3 and all(row["actor"] and row["grant"] == "ci" for row in rows)
    detail = json.loads(rows[1]["detail"])
    assert (detail["before"]["servers"], detail["servers"]) == (["a"], ["b", "c"])


def test_an_update_reaches_the_open_sessions_of_every_gateway(each_store, start, gateway_file, named, grants, policy):
    config = gateway_file(a=named("a").entry, b=named("b").entry)
    token = grants.create("ci", "--server", "a")
    session, stateless = GrantSession(start(config).url, token), GrantStateless(start(config).url, token)
    with session.follow() as one, stateless.follow() as other:
        grants.run("update", "ci", "--server", "b", *policy("hide: [wipe]"))
        assert all(next(events)["method"].endswith("/list_changed") for events in (one, other))
    for client in (session, stateless):
        assert servers_of(client) == {"b"} and client.call("a__echo").error["code"] == -32602
        assert [client.call(tool).outcome for tool in ("b__echo", "b__wipe")] == ["ran", "denied"]
    grants.run("update", "ci", "--all-servers", "--no-policy")
    for client in (session, stateless):
        wait_until(lambda client=client: servers_of(client) == {"a", "b"}, "the update")
        assert client.call("b__wipe").outcome == "ran"


def test_a_held_call_and_a_client_on_stdio_go_by_the_new_policy(serve, wrap, server, grants, policy):
    token, operator = grants.create("ci"), Operator(grants.state)
    asks = "tools: {pay: {rules: [{action: require_approval}]}}"
    piped, gateway = wrap(asks, "--grant", "ci").initialize(), serve(asks)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(GrantSession(gateway.url, token).call, "pay")
        operator.next_request()
        grants.run("update", "ci", *policy("hide: [pay, wipe]"))
        operator.approve()
        assert held.result(PATIENCE).outcome == "denied"
    piped.wait_for("grant updated")
    assert piped.receive()["method"] == "notifications/tools/list_changed"
    assert piped.call("wipe").outcome == "denied" and server.calls() == []


def test_an_expiry_can_be_brought_forward_and_lifted(serve, grants):
    client = GrantStateless(serve().url, grants.create("ci"))
    grants.run("update", "ci", "--expires", "2s")
    wait_until(lambda: client.call("echo").status == 401, "the expiry")
    assert "has expired" in grants.refusal("update", "ci", "--all-servers")
    grants.run("update", "ci", "--expires", "never")
    assert client.call("echo").outcome == "ran"


def test_a_misspelt_server_is_caught_while_a_gateway_runs(start, gateway_file, server, grants):
    grants.create("early", "--server", "shpo")
    gateway = start(gateway_file(shop=server.entry))
    assert grants.run("show", "early")["unknown_servers"] == ["shpo"]
    assert 'did you mean "shop"' in grants.refusal("create", "ci", "--server", "shpo")
    made = wicket("grant", "create", "ci", "--server", "later", "--state-dir", grants.state)
    assert made.returncode == 0 and 'no running gateway has a server named "later"' in made.stderr
    assert gateway.url in made.stderr and "Authorization: Bearer" in made.stderr
    assert 'did you mean "shop"' in grants.refusal("update", "ci", "--server", "Shop")
    assert grants.run("update", "ci", "--server", "shops", "--allow-unknown-servers")["servers"] == ["shops"]
    assert grants.run("update", "early", "--server", "shop")["unknown_servers"] == []


def test_an_update_of_an_old_revision_changes_nothing(each_store, grants):
    grants.create("ci", "--server", "a")
    first = grants.run("show", "ci")["revision"]
    second = grants.run("update", "ci", "--server", "b", "--if-revision", first)["revision"]
    assert "has been changed" in grants.refusal("update", "ci", "--server", "c", "--if-revision", first)
    grants.run("rotate", "ci")
    assert "has been changed" in grants.refusal("update", "ci", "--server", "c", "--if-revision", second)
    assert grants.by_name()["ci"]["servers"] == ["b"]
