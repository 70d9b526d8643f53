"""What the audit log records, how it is searched, and how long it is kept."""

import hashlib
import json
import random
import resource
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from harness import WICKET, Process, rename_over, wait_until, wicket
from harness.audit import audit, output, status

POLICY = """
tools:
  wipe: {rules: [{name: never, action: deny}]}
  echo: {rules: [{name: pace, rate_limit: {max: 2, window: 600}}]}
"""
DAY = 86_400_000


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def configure(folder, server):
    """Writes a gateway file with the `audit` settings given."""
    (folder / "policy.yaml").write_text("default: allow")

    def configure(name="gateway.json", **settings):
        servers = {"main": server.entry | {"policy": "policy.yaml"}}
        rename_over(folder / name, json.dumps({"servers": servers, "audit": settings}))
        return folder / name

    return configure


def settled(state):
    def read():
        rows = audit(state)
        return all(row["result"] != "pending" for row in rows) and rows

    return wait_until(read, "the calls' results")


def plant(state, rows):
    """Adds rows of (time, name, grant, outcome), which no test could wait for or make one by one."""
    audit(state)
    with closing(sqlite3.connect(state / "state.db", timeout=30)) as database, database:
        database.executemany(
            "INSERT INTO audit (time, name, grant_name, outcome, call, kind, server, rule)"
            " VALUES (?, ?, ?, ?, 'call', 'tool', 'main', 'planted')",
            rows,
        )


def now():
    return int(time.time() * 1000)


def names(state, *flags):
    return [row["name"] for row in audit(state, "--kind", "tool", *flags)]


def test_a_row_for_every_decision(serve, state):
    session = serve(POLICY, "--name", "main").session()
    session.call("echo", password="hunter2")
    assert session.outcomes("echo", 2) == ["ran", "limited"]
    session.call("wipe")
    first, _, limited, denied = settled(state)

    expected = {"grant": "local", "server": "main", "tool": "echo", "outcome": "allowed", "result": "ok"}
    assert {key: first[key] for key in expected} == expected
    assert abs(datetime.fromisoformat(first["time"]).timestamp() - time.time()) < 60
    assert first["duration_ms"] > 0 and first["refunded"] is False
    assert first["session"] and first["session"] == denied["session"]
    [charge] = first["charges"]
    assert (charge["plugin"], charge["amount"], charge["max"], charge["seconds"]) == ("rules", 1, 2, 600)
    assert first["definition_digest"] == limited["definition_digest"] != denied["definition_digest"]
    assert len(first["definition_digest"]) == 64
    assert (limited["outcome"], limited["rule"], limited["charges"]) == ("limited", charge["rule"], [])
    assert (denied["outcome"], denied["plugin"], denied["rule"]) == ("denied", "rules", "never")
    assert denied["plugin_digest"] == status(state)["instances"][0]["plugins"][0]["digest"]
    assert denied["result"] is None

    assert (first["argument_names"], first["arguments"], first["claims"]) == (["password"], None, None)
    assert first["arguments_omitted"] == "not_recorded"
    assert first["arguments_digest"] != limited["arguments_digest"] == hashlib.sha256(b"{}").hexdigest()
    assert not any(b"hunter2" in file.read_bytes() for file in state.glob("state.db*"))


def test_results_and_refunds(serve, server, state):
    server.listen()
    session = serve().session()
    for member in [
        '"result": {"content": [], "isError": false, "structuredContent": {"isError": true}}',
        '"result": {"content": [], "isError": true}',
        '"error": {"code": -32603, "message": "broke"}',
        '"error": {"code": -32602, "message": "refused"}',
    ]:
        session.call("reply", member=member)
    server.stop()
    session.call("echo")
    ends = [(row["result"], row["refunded"]) for row in settled(state)]
    assert ends == [("ok", False), ("tool_error", False), ("error", False), ("error", False), ("unsent", True)]


def test_values_are_whole_or_said_to_be_left_out(serve, state):
    session = serve("default: allow", "--audit-values").session()
    whole = {"text": "x" * 1_000_000, "number": 12345678901234567890123}
    session.call("echo", **whole)
    session.call("echo", text="x" * 1_100_000)
    kept, left_out = audit(state)
    assert (kept["arguments"], kept["arguments_omitted"], kept["claims_omitted"]) == (whole, None, "not_recorded")
    assert (left_out["arguments"], left_out["arguments_omitted"]) == (None, "too_large")


def test_reloads_are_recorded_and_change_what_is(start, configure, state):
    gateway = start(configure())
    session = gateway.session()
    session.call("echo", word="before")
    with gateway.reloads():
        configure(values=True, claims=True)
    with gateway.logs("reload failed"):
        configure(max_age="soon")
    session.call("echo", word="after")
    before, good, bad, after = audit(state)
    assert (before["arguments"], after["arguments"], after["claims"]) == (None, {"word": "after"}, {})
    assert (good["kind"], good["outcome"], good["name"]) == ("reload", "reloaded", str(gateway.config))
    assert bad["outcome"] == "failed" and "max_age" in bad["detail"]
    assert audit(state, "--kind", "reload") == [good, bad]


def test_text_from_an_agent_stays_text(serve, state):
    name = "a\x1b[2J\n\u202e\x9b' OR 1=1 --"
    session = serve("default: deny", "--audit-values").session()
    session.call(name, **{name: name})
    session.call("other")
    [row] = audit(state, "--tool", name)
    assert (row["tool"], row["arguments"]) == (name, {name: name})
    for flags, lines in [((), 3), (("--json",), 2)]:
        shown = output(state, "audit", *flags)
        assert shown.count("\n") == lines and not set(shown) & set("\x1b\u202e\x9b")


def test_searches_agree_with_a_plain_scan(serve, state):
    chance, start = random.Random(1), now() - DAY
    rows = [
        (
            start + number * 1000 + chance.randrange(-300_000, 300_000),
            "rare" if number in (0, 254, 255, 1407, 2999) else f"tool{chance.randrange(4)}",
            f"grant{number % 2}",
            "denied" if number % 2 else "allowed",
        )
        for number in range(3000)
    ]
    plant(state, rows)
    middle = datetime.fromtimestamp((start // 1000) + 1500, UTC)
    edge = middle.timestamp() * 1000
    searches = {
        (): lambda *_: True,
        ("--tool", "rare"): lambda _, name, *__: name == "rare",
        ("--tool", "tool1", "--grant", "grant1"): lambda *row: row[1:3] == ("tool1", "grant1"),
        ("--grant", "grant0", "--outcome", "denied"): lambda *_: False,
        ("--server", "main", "--rule", "planted", "--since", middle.isoformat()): lambda at, *_: at >= edge,
        ("--until", middle.isoformat(), "--since", "2d"): lambda at, *_: at < edge,
        ("--session", "none"): lambda *_: False,
        ("--approval", "none"): lambda *_: False,
    }
    serve()
    with closing(sqlite3.connect(state / "state.db")) as database:
        wait_until(lambda: database.execute("SELECT count(*) FROM audit_blocks").fetchone() == (11,), "the index")
    for flags, matches in searches.items():
        expected = [number for number, row in enumerate(rows, 1) if matches(*row)]
        assert [row["id"] for row in audit(state, *flags)] == expected, flags
        for limit in (3, 2100):
            assert [row["id"] for row in audit(state, *flags, "--limit", str(limit))] == expected[-limit:], flags
    assert audit(state, "--limit", "0") == []
    assert [(rule["rule"], rule["denied"]) for rule in status(state)["denials"]] == [
        ("planted", sum(row[3] == "denied" and row[0] // 3_600_000 >= now() // 3_600_000 - 24 for row in rows))
    ]


def test_follow_prints_what_was_and_what_comes(serve, state):
    session = serve(POLICY).session()
    session.call("wipe", first=1)
    follower = Process([WICKET, "audit", "--follow", "--json", "--outcome", "denied", "--state-dir", state])
    try:
        follower.wait_for("first")
        session.call("echo")
        for _ in range(260):
            session.call("wipe")
        session.call("wipe", last=1)
        follower.wait_for("last")
    finally:
        follower.stop()
    rows = [json.loads(line) for line in follower.log.splitlines()]
    assert len(rows) == 262 and rows == audit(state, "--session", rows[0]["session"], "--rule", "never")


def test_a_bad_time_is_explained(state):
    done = wicket("audit", "--since", "yesterday", "--state-dir", state)
    assert done.returncode == 2 and "such as 24h" in done.stderr


def test_the_longest_retention_holds_until_its_file_changes(start, configure, state):
    start(configure("long.json", max_age="90d")).stop()
    plant(state, [(now() - days * DAY, f"{days} days", "local", "allowed") for days in (100, 60, 1)])
    other = start(configure())
    wait_until(lambda: names(state) != ["100 days", "60 days", "1 days"], "a sweep")
    assert names(state) == ["60 days", "1 days"]
    other.stop()

    gateway = start(configure("long.json", max_age="90d"))
    with gateway.reloads():
        configure("long.json", max_age="1s")
    wait_until(lambda: audit(state) == [], "the shorter retention")
    gateway.session().call("echo")
    # Three planted rows and the reload have had their ids.
    assert [row["id"] for row in audit(state)] == [5]


def test_the_oldest_rows_go_when_the_log_is_too_large(start, configure, state):
    session = start(configure(values=True, max_size="1MB")).session()
    for number in range(15):
        session.call("echo", number=number, text="x" * 100_000)
    wait_until(lambda: status(state)["audit"]["size"] <= 1_000_000, "a sweep")
    assert [row["arguments"]["number"] for row in audit(state)] == list(range(6, 15))


def test_a_call_that_cannot_be_recorded_is_denied_and_service_resumes(serve, server, state):
    server.listen()
    gateway = serve(POLICY)
    session = gateway.session()
    assert session.call("echo").outcome == "ran"
    limits = resource.prlimit(gateway.popen.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(gateway.popen.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    for _ in range(3):
        reply = session.call("echo")
        assert reply.outcome == "failed"
        assert "could not be recorded" in reply.text and "disk is full" in reply.text
    assert server.calls() == ["echo"]

    resource.prlimit(gateway.popen.pid, resource.RLIMIT_FSIZE, limits)
    assert session.outcomes("echo", 2) == ["ran", "limited"]
    assert [row["result"] for row in settled(state)] == ["ok", "ok", None]
