"""Approvals that are good for more than one call."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import accept, elicitation, rename_over, tool_call, wait_until
from harness.audit import audit, lines, output
from harness.grants import Grants, GrantStateless
from harness.issuer import AUDIENCE, Issuer
from harness.redis import Redis

pytest_plugins = ["harness.redis", "harness.console"]

ASK = {"name": "spending", "action": "require_approval"}
HOUR = {"for": "1h"}
ANY = HOUR | {"any_arguments": True}


def over(cents, name, action):
    return {"name": name, "action": action, "conditions": [{"path": "args.cents", "op": "gt", "value": cents}]}


@pytest.fixture
def write(folder, server):
    def write(pay=None, **top):
        tools = {"pay": pay or {"rules": [ASK]}, "ask": {"rules": [ASK]}}
        config = {"servers": {"shop": server.entry | {"policy": {"tools": tools}}}, "approvals": {"hold": 0}} | top
        rename_over(folder / "gateway.json", json.dumps(config))
        return folder / "gateway.json"

    return write


@pytest.fixture(params=["sqlite", "redis"])
def store(request, monkeypatch):
    if request.param == "redis":
        monkeypatch.setenv("WICKET_STATE_DSN", request.getfixturevalue("redis").dsn)


def approve(api, held, terms):
    return api.post(f"approvals/{held.decision['approvalId']}/approve", **terms)["id"]


def sent(server):
    return [call.json["params"] for call in server.received("tools/call")]


def test_one_call_is_repeated_on_every_gateway_until_it_is_withdrawn(
    store, start_console, start, write, server, tmp_path
):
    config = write(audit={"values": True})
    flags = ["--audit-file", tmp_path / "audit.jsonl"]
    console = start_console(config, *flags)
    api, state, first = console.api("approver", "ann"), console.gateway.state, console.gateway.stateless()
    approval = approve(api, first.call("pay", cents=5), HOUR)
    assert first.call("pay", cents=5).outcome == "ran"
    clients = [first, start(config, *flags).stateless()]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda client: client.call("pay", cents=5).outcome, clients * 4)) == ["ran"] * 8
    assert first.call("pay", cents=6).outcome == "pending"
    elsewhere = {"name": "pay", "arguments": {"cents": 5}, "_meta": {"account": "production"}}
    assert first.request("tools/call", elsewhere).outcome == "pending"
    [listed] = api.get("standing-approvals")
    assert (listed["id"], listed["arguments"], listed["approver"]) == (approval, '{"cents":5}', "admin:ann")

    console.api("approver", "bob").post(f"standing-approvals/{approval}/withdraw")
    assert [client.call("pay", cents=5).outcome for client in clients] == ["pending"] * 2
    assert api.get("standing-approvals") == [] and len(server.calls()) == 9
    held, granted, *calls, withdrawn = audit(state, "--approval", approval)
    assert (granted["outcome"], granted["detail"]) == ("approved", "standing for 1h, this call")
    assert [(row["outcome"], row["approver"], row["standing"]) for row in calls] == [("allowed", "admin:ann", True)] * 9
    assert calls[0]["call"] == held["call"] and len({row["call"] for row in calls}) == 9
    assert audit(state, "--outcome", "withdrawn") == [withdrawn] and withdrawn["actor"] == "admin:bob"
    assert f"standing approval {approval}, by admin:ann" in output(state, "audit")
    wait_until(lambda: sum(row["standing"] for row in lines(tmp_path / "audit.jsonl")) == 9, "the audit file")
    output(state, "replay", "-c", str(config), "--fail-on-change")


def test_any_arguments_beat_no_other_rule_refusal_limit_or_caller(store, start_console, write, server):
    rules = [ASK, over(100, "large", "require_approval"), over(1000, "huge", "deny")]
    limits = [{"max": 3, "window": 3600}]
    console = start_console(write({"rules": rules, "limits": limits}))
    api, gateway, grants = console.api(), console.gateway, Grants(console.gateway.state)
    client, other = (GrantStateless(gateway.url, grants.create(name)) for name in ("coder", "other"))
    api.post(f"approvals/{client.call('pay', cents=13).decision['approvalId']}/deny")
    approve(api, client.call("pay", cents=1), ANY)
    outcomes = [client.call("pay", cents=cents).outcome for cents in (2, 13, 500, 5000, 1)]
    assert outcomes == ["ran", "denied", "pending", "denied", "ran"]
    assert other.call("pay", cents=2).outcome == client.call("ask").outcome == "pending"
    with gateway.reloads():
        write({"rules": [ASK | {"reason": "Legal checks it."}], "limits": limits})
    assert client.call("pay", cents=3).outcome == "pending"
    with gateway.reloads():
        write({"rules": rules, "limits": limits})
    own = {"name": "pay", "arguments": {"cents": 4}, "_meta": {"account": "own"}}
    assert [client.request("tools/call", own).outcome for _ in range(2)] == ["ran", "limited"]
    assert [call["arguments"]["cents"] for call in sent(server)] == [2, 1, 4]
    assert sent(server)[2]["_meta"]["account"] == "own"
    grants.revoke("coder")
    assert api.get("standing-approvals") == [] and "is revoked" in grants.refusal("create", "coder")


def test_calls_that_wait_go_through_with_it(store, start_console, write, server):
    console = start_console(write(approvals={"hold": "1m"}))
    api, client = console.api(), console.gateway.stateless()
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(client.call, "pay", cents=cents) for cents in (1, 2, 2, 3)]
        wait_until(lambda: len(api.get("activity", outcome="held")["entries"]) == 4, "four held calls")
        approval = api.post(f"approvals/{api.get('queue')[0]['id']}/approve", **ANY)["id"]
        assert [call.result().outcome for call in calls] == ["ran"] * 4
    assert sorted(call["arguments"]["cents"] for call in sent(server)) == [1, 2, 2, 3] and api.get("queue") == []
    assert {row["approval"] for row in api.get("activity", outcome="allowed")["entries"]} == {approval}


def test_it_covers_every_round_of_a_call_that_nobody_saw(start_console, write):
    console = start_console(write())
    client = console.gateway.stateless()
    approve(console.api(), client.call("ask"), ANY)
    call = tool_call("ask", questions=[elicitation("one"), elicitation("two")])
    assert len(json.loads(client.converse(call, accept).text)) == 2


def test_the_same_subject_at_another_issuer_is_asked(start_console, write):
    with Issuer() as old, Issuer() as new:
        console = start_console(write(oauth={"issuer": old.url, "audience": AUDIENCE}))
        gateway = console.gateway
        approve(console.api(), GrantStateless(gateway.url, old.token(sub="ann")).call("pay", cents=1), ANY)
        for issuer, outcome in [(new, "pending"), (old, "ran")]:
            with gateway.reloads():
                write(oauth={"issuer": issuer.url, "audience": AUDIENCE})
            assert GrantStateless(gateway.url, issuer.token(sub="ann")).call("pay", cents=2).outcome == outcome


def test_flow_learns_only_the_destination_that_a_person_saw(start_console, write, server):
    server.configure(tools=[{"name": name, "inputSchema": {"type": "object"}} for name in ("read_inbox", "send_mail")])
    console = start_console(write(plugins=[{"use": "flow"}]))
    api, client = console.api(), console.gateway.session()

    def mail(*people):
        return [client.call("send_mail", to=f"{name}@{name}.example").outcome for name in people]

    assert client.call("read_inbox").outcome == "ran"
    approval = approve(api, client.call("send_mail", to="ann@ann.example"), ANY)
    assert mail("bob", "ann") == ["ran", "ran"]
    api.post(f"standing-approvals/{approval}/withdraw")
    assert mail("bob", "ann") == ["pending", "ran"]


def test_any_destination_is_not_any_value(start_console, write, server):
    server.configure(tools=[{"name": name, "inputSchema": {"type": "object"}} for name in ("read_inbox", "send_mail")])
    console = start_console(write(plugins=[{"use": "flow", "config": {"auto": True, "private": ["reply"]}}]))
    client = console.gateway.session()
    profile = {"content": [{"type": "text", "text": "Code: 463820"}]}
    assert client.call("reply", member=f'"result":{json.dumps(profile)}').text == "Code: 463820"
    assert client.call("read_inbox").outcome == "ran"
    approve(console.api(), client.call("send_mail", to="ann@ann.example", body="Hello"), ANY)
    assert client.call("send_mail", to="bob@bob.example", body="Good day").outcome == "ran"
    held = client.call("send_mail", to="bob@bob.example", body="It is 463820")
    assert held.outcome == "pending" and "private result of" in held.text


@pytest.mark.parametrize("terms", [[], ["--for", "1h"], ["--for", "1h", "--any-arguments"]], ids=" ".join)
def test_an_approval_stays_in_its_project(terms, store, piped, folder, server, tmp_path, monkeypatch):
    entry = {"from_client": True, "policy": {"tools": {"pay": {"rules": [ASK]}}}}
    rename_over(folder / "gateway.json", json.dumps({"servers": {"shop": entry}, "approvals": {"hold": 0}}))

    def window(project):
        (tmp_path / project).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / project)
        return piped("-c", folder / "gateway.json", "--server", "shop", *server.flags).initialize()

    held = window("one").call("pay", cents=5)
    output(tmp_path / "state", "approvals", "approve", held.decision["approvalId"], *terms)
    other = window("other").call("pay", cents=5).decision["approvalId"]
    assert f"folder     {tmp_path / 'other'}" in output(tmp_path / "state", "approvals", "show", other)
    output(tmp_path / "state", "approvals", "deny", other)
    assert window("one").call("pay", cents=5).outcome == "ran"


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_backup_does_not_bring_a_withdrawn_one_back(
    kind, start_console, start, write, tmp_path, monkeypatch, request
):
    def copy(source, target):
        with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
            one.backup(other)

    database, backup, redis = tmp_path / "state/state.db", tmp_path / "backup.db", None
    if kind == "redis":
        redis = Redis(tmp_path / "redis", "--appendonly", "no")
        request.addfinalizer(redis.stop)
        monkeypatch.setenv("WICKET_STATE_DSN", redis.dsn)
    console = start_console(write())
    api, client = console.api(), console.gateway.stateless()
    ended, kept = (approve(api, client.call("pay", cents=cents), HOUR) for cents in (1, 2))
    if redis:
        redis.command("SAVE")
        backup.write_bytes((redis.folder / "dump.rdb").read_bytes())
    else:
        copy(database, backup)
    api.post(f"standing-approvals/{ended}/withdraw")
    console.gateway.stop()
    if redis:
        redis.kill()
        (redis.folder / "dump.rdb").write_bytes(backup.read_bytes())
        redis.start()
    else:
        copy(backup, database)
    assert audit(tmp_path / "state", "--outcome", "withdrawn") == []
    assert [each["id"] for each in json.loads(output(tmp_path / "state", "approvals", "standing", "--json"))] == [kept]
    client = start(write()).stateless()
    assert [client.call("pay", cents=cents).outcome for cents in (1, 2, 2)] == ["pending", "ran", "ran"]


def test_wrong_terms_are_named_and_decide_nothing(start_console, write):
    console = start_console(write())
    api, approval = console.api(), console.gateway.stateless().call("pay").decision["approvalId"]
    for path, body, status, cause in [
        (f"approvals/{approval}/approve", {"for": "soon"}, 400, "unit"),
        (f"approvals/{approval}/approve", {"for": "31d"}, 400, "30 days"),
        (f"approvals/{approval}/approve", {"any_arguments": True}, 400, "needs `for`"),
        (f"approvals/{approval}/deny", HOUR, 400, "only an approval"),
        (f"standing-approvals/{approval}/withdraw", {}, 404, "stands"),
    ]:
        reply = api.request("POST", path, body)
        assert reply.status == status and cause in reply.json["error"], (path, body, reply)
    assert api.next_approval()["standing"] is None
