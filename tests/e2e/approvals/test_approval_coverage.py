"""An approval is for what the person was shown: these extras, this rule and this person."""

import json
import uuid

import pytest

from harness import IO, accept, elicitation, message, rename_over
from harness.approvals import Operator
from harness.audit import output
from harness.grants import GrantStateless
from harness.issuer import AUDIENCE, Issuer

pytest_plugins = ["harness.redis"]

ASK = {"action": "require_approval"}
OVER_ONE = {"conditions": [{"path": "args.cents", "op": "gt", "value": 1}]}


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path / "state")


@pytest.fixture
def write(folder, server):
    def write(rules=(ASK,), tools=None, **top):
        policy = {"tools": {"pay": {"rules": rules}, "ask": {"rules": [ASK]}} | (tools or {})}
        config = {"servers": {"shop": server.entry | {"policy": policy}}, "approvals": {"hold": 0}} | top
        rename_over(folder / "gateway.json", json.dumps(config))
        return folder / "gateway.json"

    return write


def pay(client, meta=None, **params):
    return client.request("tools/call", {"name": "pay", "arguments": {"cents": 5}, "_meta": meta or {}} | params)


def extras(received):
    params = received.json["params"]
    return {key: value for key, value in params.get("_meta", {}).items() if not key.startswith(IO)}


def test_other_extras_are_another_call(start, write, connect, operator, server):
    client = connect(start(write()).url)
    pay(client, {"account": "test"}, region="north")
    assert operator.next_request()["extras"] == {"region": "north", "_meta": {"account": "test"}}
    assert '"account": "test"' in operator.run("approvals", "list")
    operator.approve()
    for meta, region in [({"account": "production"}, "north"), ({"account": "test"}, "south"), ({}, "north")]:
        assert pay(client, meta, region=region).outcome == "pending"
    assert server.calls() == []
    assert pay(client, {"account": "test"}, region="north").outcome == "ran"
    [call] = server.received("tools/call")
    assert (extras(call), call.json["params"]["region"]) == ({"account": "test"}, "north")


@pytest.mark.parametrize(
    ("key", "shown", "other"),
    [
        ("accountId", "test", "live"),
        ("aws/region", "us-1", "eu-2"),
        ("dryRun", 1, 0),
        ("tenant_uuid", "a1", "b2"),
        ("account", {"id": "111"}, {"id": "222"}),
        ("request", {"account": "test"}, {"account": "live"}),
    ],
)
def test_a_value_that_only_looks_like_an_id_is_not_replaced(start, write, operator, key, shown, other):
    client = start(write()).session()
    pay(client, {key: shown})
    operator.approve()
    assert [pay(client, {key: value}).outcome for value in [other, shown]] == ["pending", "ran"]


def test_a_retry_with_fresh_ids_runs_with_those_that_were_shown(start, write, operator, server):
    def meta(attempt):
        ids = {"client/toolUseId": "abc" * attempt, "turn": {"at": attempt, "of": str(uuid.uuid4())}}
        return ids | {"ticket": f"t-{attempt}", "userMessageId": f"m{attempt}", "progressToken": f"p{attempt}"}

    client, first = start(write()).session(), meta(1)
    pay(client, first)
    assert operator.next_request()["extras"]["_meta"] | {"progressToken": "p1"} == first
    operator.approve()
    assert pay(client, meta(2) | {"added": 7}).outcome == "ran"
    assert [extras(call) for call in server.received("tools/call")] == [first | {"progressToken": "p2"}]


def test_later_rounds_keep_the_extras_that_were_shown(start, write, operator, server):
    server.be("stateless-http")
    client = start(write()).stateless()
    call = message("tools/call", {"name": "ask", "arguments": {"questions": [elicitation("one")]}})
    client.meta["account"] = "test"
    client.post(call)
    operator.approve()
    answer = client.next_round(call, client.post(call), accept)
    client.meta["account"] = "production"
    assert len(json.loads(client.post(answer).text)) == 1
    assert [extras(call) for call in server.received("tools/call")] == [{"account": "test"}] * 2


def test_extras_too_large_to_keep_are_refused(start, write, operator):
    reply = pay(start(write()).session(), {"note": "x" * 20_000})
    assert reply.outcome == "denied" and "16 KiB" in reply.text
    assert operator.pending() == []


@pytest.mark.parametrize("store", ["sqlite", "redis"])
@pytest.mark.parametrize("name", [{}, {"name": "check"}])
def test_an_approval_outlasts_other_edits_but_not_one_of_its_rule(start, write, request, operator, store, name):
    flags = request.getfixturevalue("redis").flags if store == "redis" else []
    gateway = start(write([ASK | name]), *flags)
    client = gateway.session()
    output(operator.state, "approvals", "approve", pay(client).decision["approvalId"], *flags)
    for successor in [OVER_ONE, {"reason": "Legal checks for sanctions."}]:
        with gateway.reloads():
            write([ASK | name | successor])
        assert pay(client).outcome == "pending"
    with gateway.reloads():
        write([ASK | name], {"wipe": {"rules": [{"action": "deny"}]}})
    assert pay(client).outcome == "ran"


def test_the_same_subject_at_another_issuer_gets_no_approval(start, write, operator, server):
    with Issuer() as old, Issuer() as new:
        gateway = start(write(oauth={"issuer": old.url, "audience": AUDIENCE}))
        pay(GrantStateless(gateway.url, old.token(sub="ann")))
        operator.approve()
        for issuer, outcome in [(new, "pending"), (old, "ran")]:
            with gateway.reloads():
                write(oauth={"issuer": issuer.url, "audience": AUDIENCE})
            assert pay(GrantStateless(gateway.url, issuer.token(sub="ann"))).outcome == outcome
    assert server.calls() == ["pay"]
