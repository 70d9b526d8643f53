"""`wicket replay`: recorded calls through another configuration."""

import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import rename_over, wait_until
from harness.approvals import Operator
from harness.audit import audit
from harness.gateway import wicket
from harness.grants import Grants, GrantSession

DENY, ASK = {"action": "deny"}, {"action": "require_approval"}
SMALL = {"name": "small", "conditions": [{"path": "args.n", "op": "lte", "value": 5}]}


def limit(most):
    return {"name": "pace", "rate_limit": {"max": most, "window": 600, "scope": "server"}}


def policy(**rules):
    return {"tools": {tool: {"rules": each} for tool, each in rules.items()}}


@pytest.fixture
def write(folder, server):
    def write(policy, name="gateway.json", values=True, **entry):
        servers = {"main": server.entry | {"policy": policy} | entry}
        rename_over(
            folder / name, json.dumps({"servers": servers, "approvals": {"hold": 0}, "audit": {"values": values}})
        )
        return folder / name

    return write


@pytest.fixture
def replay(tmp_path):
    def replay(config, *flags, status):
        done = wicket("replay", "-c", config, "--state-dir", tmp_path / "state", "--json", "--fail-on-change", *flags)
        assert done.returncode == status, done
        return json.loads(done.stdout)

    return replay


def changes(report):
    return {
        (each["name"], each["before"]["outcome"], each["after"]["outcome"], each["after"]["rule"]): each["calls"]
        for each in report["changes"]
    }


def test_a_log_shows_no_change_against_its_own_configuration(start, write, replay, probe, server):
    server.listen()
    rules = policy(echo=[limit(25)], reply=[limit(3)], pay=[ASK, limit(1)], wipe=[SMALL], log=[ASK]) | {
        "hide": ["secret"]
    }
    rewriter = {"use": str(probe), "permit": {"rewrite": True}}
    rewriter["config"] = {"tools": {"large": {"do": "rewrite", "with": {"text": "x", "times": 1}}, "junk": "panic"}}
    config = write(rules, plugins=[rewriter], allow_methods=["vendor/ping"])
    gateway = start(config)
    client, operator = gateway.session(), Operator(gateway.state)
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(client.call, ["echo"] * 40))
    assert client.outcomes("pay", 2) == ["pending"] * 2
    operator.approve()
    assert client.outcomes("pay", 2) == ["ran", "limited"]
    assert client.call("log").outcome == "pending"
    operator.run("approvals", "deny", operator.next_request()["id"])
    assert client.call("log").outcome == client.call("secret").outcome == "denied"
    assert [client.call("wipe", n=n).outcome for n in (1, 9)] == ["ran", "denied"]
    assert client.call("large", text="y", times=2).text == "x"
    assert client.call("junk").outcome == "failed"
    client.call("grow", name="typed", inputSchema={"type": "object", "properties": {"path": {}}})
    assert client.call("typed", PATH="x").outcome == "denied"
    client.request("vendor/ping")
    server.stop()
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(client.call, ["reply"] * 40))
    gateway.stop()
    rows, heard = [row for row in audit(gateway.state) if row["call"]], server.calls()
    assert sum(row["refunded"] for row in rows) > 3
    before = {file: file.read_bytes() for file in gateway.state.iterdir() if file.is_file()}

    report = replay(config, status=0)
    assert (report["unchanged"], report["skipped"]) == (len(rows) - 1, {"allowed_method": 1})
    assert changes(replay(write(rules), status=3)) == {
        ("large", "allowed", "rewritten", None): 1,
        ("junk", "failed", "allowed", None): 1,
    }
    assert server.calls() == heard and all(file.read_bytes() == content for file, content in before.items())


def test_a_refund_is_made_where_it_was_made(start, write, replay, server):
    server.listen()
    config = write(policy(reply=[limit(1)]))
    gateway = start(config)
    client = gateway.session()
    client.tools()
    server.stop()
    for _ in range(3):
        client.call("reply")
    gateway.stop()
    assert replay(config, status=0)["unchanged"] == 3
    [file] = [file for file in gateway.state.iterdir() if file.read_bytes().startswith(b"SQLite")]
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("UPDATE audit SET refunded_after = id + 1")
    assert changes(replay(config, status=3)) == {("reply", "allowed", "limited", "pace"): 1}


def test_changes_are_reported_by_tool_and_rule(start, write, replay, folder):
    gateway = start(write(policy(secret=[DENY])))
    client = gateway.session()
    for tool in ["echo"] * 4 + ["pay", "secret"]:
        client.call(tool)
    client.call("wipe", n=9, note="\x1b[2J\x9b")
    candidate = folder / "next.json"
    candidate.write_text(json.dumps(policy(echo=[limit(2)], pay=[ASK], wipe=[SMALL])))
    assert changes(replay(candidate, status=3)) == {
        ("echo", "allowed", "limited", "pace"): 2,
        ("pay", "allowed", "asked", "pay/0"): 1,
        ("secret", "denied", "allowed", None): 1,
        ("wipe", "allowed", "denied", "small"): 1,
    }
    done = wicket("replay", "-c", candidate, "--state-dir", gateway.state)
    assert done.returncode == 0 and "main/wipe, 1 call: allowed -> denied (rules: small)" in done.stdout
    assert '"n": 9' in done.stdout.replace('"n":9', '"n": 9') and "\x9b" not in done.stdout
    assert replay(candidate, "--server", "other", status=4)["unchanged"] == 0

    times = [row["time"] for row in audit(gateway.state, "--tool", "echo")]
    warmed = replay(candidate, "--since", times[2], status=3)
    assert changes(warmed)["echo", "allowed", "limited", "pace"] == 2
    assert replay(candidate, "--until", times[0], status=4)["changed"] == 0

    candidate.write_text(json.dumps(policy(echo=[DENY]) | {"mode": "shadow"}))
    report = replay(candidate, status=3)
    assert list(changes(report)) == [("secret", "denied", "allowed", None)] and "in shadow" in report["notes"][0]

    strict = policy(secret=[DENY]) | {"categories": {"financial": {"rules": [DENY | {"name": "money"}]}}}
    report = replay(write(strict, "other.json", categories={"echo": "financial", "pay": "read"}), status=3)
    assert changes(report) == {("echo", "allowed", "denied", "money"): 4}


def test_what_was_not_recorded_is_not_guessed(start, write, replay):
    config = write(policy(wipe=[SMALL]) | {"all_tools": {"rules": [limit(2)]}}, values=False)
    client = start(config).session()
    assert [client.call("wipe", n=1).outcome, client.call("wipe").outcome] == ["ran", "denied"]
    assert [client.call("echo", n=1).outcome for _ in range(2)] == ["ran", "limited"]
    report = replay(config, status=4)
    [group] = report["cannot_be_judged"]
    assert (report["unchanged"], group["name"], group["calls"], group["needs"]) == (3, "wipe", 1, "arguments")
    assert "--audit-values" in group["advice"]


def test_a_grant_has_its_policy_and_no_claims(start, write, replay, tmp_path):
    token = Grants(tmp_path / "state").create("ann", policy=json.dumps(policy(echo=[limit(1)])))
    config = write(policy(pay=[{"conditions": [{"path": "caller.claims.team", "op": "eq", "value": "ops"}]}]))
    gateway = start(config)
    client = GrantSession(gateway.url, token)
    assert client.outcomes("echo", 2) + client.outcomes("pay", 1) == ["ran", "limited", "denied"]
    gateway.stop()
    assert replay(config, status=0)["unchanged"] == 3
    [file] = [file for file in gateway.state.iterdir() if file.read_bytes().startswith(b"SQLite")]
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("UPDATE audit SET grant_name = 'oauth:ann' WHERE name = 'pay'")
    assert [each["needs"] for each in replay(config, status=4)["cannot_be_judged"]] == ["claims"]


def test_no_request_is_sent_and_keys_are_scratch(start, write, replay, probe):
    counter = {"use": str(probe), "config": {"tools": {"pay": "increment"}}, "permit": {"store": True}}
    gateway = start(write({"default": "allow"}, plugins=[counter]))
    client = gateway.session()
    assert [client.call("echo").outcome, client.call("pay").text] == ["ran", "[POLICY DENIED] 1"]
    wait_until(lambda: len(audit(gateway.state, "--kind", "tool")) == 2, "both rows")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        counter["config"]["tools"]["echo"] = {"do": "fetch", "address": address}
        counter["permit"]["http"] = [address]
        report = replay(write({"default": "allow"}, "next.json", plugins=[counter]), status=4)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [(each["name"], each["needs"]) for each in report["cannot_be_judged"]] == [("echo", "http")]
    assert client.call("pay").text == "[POLICY DENIED] 2"


def test_state_that_is_not_there_is_not_made(write, tmp_path):
    done = wicket("replay", "-c", write({"default": "allow"}), "--state-dir", tmp_path / "typo")
    assert done.returncode == 1 and "typo" in done.stderr and not (tmp_path / "typo").exists()


def test_a_call_that_cannot_be_judged_still_leaves_its_mark(start, write, replay):
    flow = {"use": "flow", "config": {"private": ["secret"], "outbound": ["echo"], "action": "deny"}}
    config = write(policy(secret=[SMALL]), values=False, plugins=[flow])
    client = start(config).session()
    assert [client.call("secret", n=1).outcome, client.call("echo").outcome] == ["ran", "denied"]
    assert changes(replay(config, status=4)) == {}


def test_a_hidden_tool_of_a_server_that_is_down_is_no_change(start, write, replay, server):
    server.listen()
    config = write({"hide": ["secret"]})
    client = start(config).session()
    server.stop()
    assert client.call("secret").outcome == "denied"
    assert changes(replay(config, status=0)) == {}


def test_a_tool_that_was_refused_and_then_accepted_by_pin_is_no_change(start, write, replay):
    config = write({"default": "allow"}, plugins=["pin"])
    gateway = start(config)
    client = gateway.session()
    assert client.call("grow", name="sprout").outcome == "ran"
    assert "sprout" not in client.tools()
    assert client.call("sprout").outcome == "denied"
    Operator(gateway.state).run("pin", "accept", "main", "sprout")
    assert client.call("sprout").outcome == "ran"
    assert changes(replay(config, status=0)) == {}


def test_removing_a_category_override_is_a_change(start, write, replay):
    rules = {"categories": {"financial": {"rules": [DENY]}}}
    config = write(rules, categories={"pay": "read"})
    assert start(config).session().call("pay").outcome == "ran"
    assert replay(config, status=0)["unchanged"] == 1
    assert changes(replay(write(rules, "next.json"), status=3)) == {("pay", "allowed", "denied", "financial/0"): 1}


def test_limits_on_values_and_exemptions_are_replayed(start, write, replay, folder):
    def three(most):
        unless = [{"path": "args.n", "op": "eq", "value": 0}]
        return {"name": "few", "unless": unless, "rate_limit": {"max": most, "window": 600, "distinct": "args.n"}}

    config = write(policy(echo=[three(3)]))
    gateway = start(config)
    session = gateway.session()
    assert [session.call("echo", n=n).outcome for n in (1, 2, 0, 3, 1, 3, 4)] == ["ran"] * 6 + ["limited"]
    wait_until(lambda: len(gateway.audit()) == 7, "a row for each call")
    assert changes(replay(config, status=0)) == {}
    (folder / "base.json").write_text(json.dumps(policy(echo=[three(3)])))
    stricter = write({"extends": "base.json"} | policy(echo=[three(2)]), "next.json")
    assert changes(replay(stricter, status=3)) == {("echo", "allowed", "limited", "few"): 2}
