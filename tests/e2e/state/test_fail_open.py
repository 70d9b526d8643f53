"""A store that is away: failing closed, and what `--state-fail-mode open` does and does not skip."""

import json
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest

from harness import post, rename_over, tool_call, wait_until
from harness.approvals import Operator
from harness.audit import audit, lines
from harness.grants import Grants, GrantSession, GrantStateless
from harness.sockets import probe_status

pytest_plugins = ["harness.redis"]

OPEN = ["--state-fail-mode", "open"]
ONCE = {"name": "pace", "rate_limit": {"max": 1, "window": 600, "scope": "server"}}
RULES = {"echo": ONCE, "wipe": {"action": "deny"}, "pay": {"action": "require_approval"}}


@pytest.fixture
def launch(start, folder, server):
    def launch(*flags, plugins=()):
        policy = {"tools": {tool: {"rules": [rule]} for tool, rule in RULES.items()}}
        entry = server.entry | {"policy": policy, "plugins": plugins}
        rename_over(folder / "gateway.json", json.dumps({"servers": {"shop": entry}, "approvals": {"hold": 0}}))
        return start(folder / "gateway.json", *flags)

    return launch


@pytest.fixture
def on_redis(redis, monkeypatch):
    monkeypatch.setenv("WICKET_STATE_DSN", redis.dsn)
    return redis


@pytest.fixture(params=["killed", "stalled", "locked"])
def outage(request, tmp_path):
    """A block in which Redis is killed or stalled, or SQLite is locked."""
    redis = None if request.param == "locked" else request.getfixturevalue("on_redis")

    @contextmanager
    def outage():
        if not redis:
            with closing(sqlite3.connect(tmp_path / "state/state.db")) as database:
                database.execute("BEGIN IMMEDIATE")
                yield
            return
        begin, end = (redis.kill, redis.start) if request.param == "killed" else (redis.stall, redis.resume)
        begin()
        yield
        end()

    return outage


@pytest.fixture
def grants(tmp_path):
    return Grants(tmp_path / "state")


def verdict(reply):
    """`store` for either way of saying that the store is away."""
    if reply.status != 200:
        return "store" if reply.status == 503 and "The grants cannot be read" in str(reply.raw) else reply.status
    return "store" if reply.outcome == "failed" and reply.decision["rule"] == "store" else reply.outcome


def test_closed_denies_with_the_reason_and_resumes(outage, launch, grants, server):
    gateway = launch("--allow-anonymous")
    clients = [GrantStateless(gateway.url, grants.create("ci")), gateway.stateless()]
    assert [client.call("secret").outcome for client in clients] == ["ran", "ran"]
    with outage():
        for client in clients * 2:
            reply = client.call("echo")
            assert verdict(reply) == "store" and any(it in str(reply.raw) for it in ["Redis", "locked"]), reply
        assert [probe_status(gateway.url, path) for path in ("/healthz", "/readyz")] == [200, 503]
    wait_until(lambda: probe_status(gateway.url, "/readyz") == 200, "readiness")
    for client in clients:
        wait_until(lambda it=client: verdict(it.call("secret")) == "ran", "service to resume")
    assert set(server.calls()) == {"secret"}
    assert not (gateway.state / "audit.jsonl").exists()


def test_open_skips_quota_and_nothing_else(outage, launch, grants, server):
    token, revoked = grants.create("ci", policy="hide: [secret]"), grants.create("gone")
    grants.revoke("gone")
    gateway = launch(*OPEN)
    client, path = GrantSession(gateway.url, token), gateway.state / "audit.jsonl"
    assert client.outcomes("echo", 2) == ["ran", "limited"]
    assert client.call("pay").outcome == "pending"
    Operator(gateway.state).approve()
    assert lines(path) == []

    with outage():
        assert client.outcomes("echo", 3) == ["ran"] * 3
        assert [verdict(client.call(tool)) for tool in ["wipe", "secret", "pay"]] == ["denied", "denied", "store"]
        for stranger in [revoked, token[:-1] + ("0" if token[-1] != "0" else "1")]:
            assert GrantStateless(gateway.url, stranger).call("echo").status in (401, 503)
        assert post(gateway.url, tool_call("echo")).status == 401
        assert probe_status(gateway.url, "/readyz") == 200
        assert server.calls() == ["echo"] * 4
        wait_until(lambda: len(lines(path)) == 9, "a line for each call")
        assert [(row["name"], row["outcome"], row["result"]) for row in lines(path)] == [
            *[("echo", "allowed", "pending"), ("echo", "allowed", "ok")] * 3,
            ("wipe", "denied", None),
            ("secret", "denied", None),
            ("pay", "failed", None),
        ]
        assert all(row["grant"] == "ci" and not row["stored"] and not row["charges"] for row in lines(path))

    wait_until(lambda: client.call("echo").outcome == "limited", "quota to count again")
    assert client.call("pay").outcome == "ran"
    assert audit(gateway.state, "--tool", "pay")[-1]["outcome"] == "allowed"


def test_open_denies_what_it_cannot_write_down(on_redis, launch, server, tmp_path):
    path = tmp_path / "collected.jsonl"
    client = launch(*OPEN, "--audit-file", path).session()
    path.unlink()
    path.mkdir()
    on_redis.kill()
    refused = client.call("echo")
    assert verdict(refused) == "store" and "audit file" in refused.text and str(path) not in refused.text
    assert server.calls() == []
    path.rmdir()
    assert client.call("echo").outcome == "ran"
    assert "pending" in [row["result"] for row in lines(path)]


def test_open_skips_neither_a_plugins_keys_nor_an_unread_policy(on_redis, launch, grants, server):
    plain, limited = grants.create("plain"), grants.create("limited", policy="hide: [echo]")
    gateway = launch(*OPEN, plugins=[{"use": "pin"}])
    client = GrantSession(gateway.url, plain)
    assert client.call("secret").outcome == "ran"
    on_redis.kill()
    assert client.call("secret").outcome != "ran"
    assert GrantStateless(gateway.url, limited).call("echo").status == 503
    assert server.calls() == ["secret"]


def test_open_trusts_a_grant_for_a_minute(on_redis, launch, grants):
    gateway = launch(*OPEN)
    client = GrantSession(gateway.url, grants.create("ci"))
    on_redis.kill()
    began = time.monotonic()
    while (outcome := verdict(client.call("echo"))) == "ran":
        assert (last_asked := time.monotonic()) < began + 90
        time.sleep(0.5)
    assert outcome == "store" and last_asked < began + 65 and time.monotonic() > began + 55
    on_redis.start()
    wait_until(lambda: verdict(GrantStateless(gateway.url, client.token).call("secret")) == "ran", "service to resume")


@pytest.mark.parametrize("flags", [[], OPEN], ids=["closed", "open"])
def test_a_store_that_lost_changes_is_read_afresh(on_redis, launch, grants, flags):
    gateway = launch(*flags)
    old = GrantStateless(gateway.url, grants.create("old"))
    assert old.call("secret").outcome == "ran"
    with gateway.logs("the store has lost changes"):
        on_redis.command("FLUSHALL")
    new = GrantStateless(gateway.url, grants.create("new"))
    assert (verdict(old.call("secret")), verdict(new.call("secret"))) == (401, "ran")
