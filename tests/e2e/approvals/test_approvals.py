"""Calls that wait for a person."""

import base64
import hmac
import json
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from harness import accept, elicitation, message, rename_over, stateless, tool_call, wait_until, wicket
from harness.approvals import Operator, Webhook
from harness.grants import Grants, bearer

ASK = {"name": "spending", "action": "require_approval", "reason": "It spends money."}
PAY = {"tools": {"pay": {"rules": [ASK]}}}
KEY = b"a key that only the two ends know"


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path / "state")


@pytest.fixture
def write(folder, server):
    def write(policy=PAY, plugins=(), **approvals):
        entry = server.entry | {"policy": policy, "plugins": plugins}
        rename_over(folder / "gateway.json", json.dumps({"servers": {"shop": entry}, "approvals": approvals}))
        return folder / "gateway.json"

    return write


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.fixture
def webhook():
    with Webhook() as receiver:
        receiver.config = {"url": receiver.url, "secret": "whsec_" + base64.b64encode(KEY).decode()}
        yield receiver
        receiver.shutdown()


def held(operator, times):
    wait_until(lambda: len(operator.audit("--outcome", "held")) == times, f"{times} held calls")


def test_a_call_approved_in_time_goes_on_after_progress(start, write, connect, operator, server):
    client = connect(start(write()).url)
    call = message("tools/call", {"name": "pay", "arguments": {"cents": 5}, "_meta": {"progressToken": "p"}})
    with client.stream(call) as events:
        progress = next(events)["params"]
        request = operator.next_request()
        assert progress["progressToken"] == "p" and request["id"] in progress["message"]
        assert (request["grant"], request["server"], request["tool"]) == ("local", "shop", "pay")
        assert request["arguments"] == {"cents": 5}
        assert request["asks"] == [{"plugin": "rules", "rule": "spending", "message": "It spends money."}]
        assert server.calls() == []
        operator.approve()
        assert not list(events)[-1]["result"].get("isError")
    assert server.calls() == ["pay"]
    rows = operator.audit("--approval", request["id"])
    assert [row["outcome"] for row in rows] == ["held", "approved", "allowed"]
    assert rows[2]["approver"].startswith("os:") and rows[2]["rule"] == "spending"


def test_a_retry_picks_the_approval_up_and_uses_it_once(start, write, connect, operator, server):
    client = connect(start(write(hold="50ms")).url)
    first = client.call("pay", cents=5, to="ann")
    approval = first.decision["approvalId"]
    assert first.result["isError"] and first.outcome == "pending" and approval in first.text
    assert client.call("pay", to="ann", cents=5).decision["approvalId"] == approval
    assert operator.approve() == approval
    assert client.call("pay", cents=5.0, to="ann").outcome == "pending"
    assert server.calls() == []
    assert client.call("pay", cents=5, to="ann").outcome == "ran"
    again = client.call("pay", cents=5, to="ann")
    assert again.outcome == "pending" and again.decision["approvalId"] != approval
    assert server.calls() == ["pay"]


def test_eight_waiting_retries_on_two_gateways_run_once(start, write, operator, server, pool):
    clients = [start(write()).stateless() for _ in range(2)]
    calls = [pool.submit(client.call, "pay") for client in clients * 4]
    held(operator, 8)
    operator.approve()
    assert sorted(call.result().outcome for call in calls) == ["denied"] * 7 + ["ran"]
    assert (server.calls(), operator.pending()) == (["pay"], [])


def test_eight_retries_after_the_approval_run_once(start, write, operator, server, pool):
    client = start(write(hold=0)).session()
    client.call("pay")
    operator.approve()
    assert [reply.outcome for reply in pool.map(client.call, ["pay"] * 8)].count("ran") == 1
    assert server.calls() == ["pay"]


@pytest.mark.parametrize("accepts", ["application/json", "application/json, text/event-stream"])
def test_nothing_runs_for_a_caller_that_has_gone(start, write, connect, operator, server, accepts):
    gateway = start(write(), "--log-level", "debug")
    client = connect(gateway.url)
    body, headers = client.dress(tool_call("pay"))
    with gateway.logs("no longer waits"), closing(HTTPConnection(urlsplit(gateway.url).netloc)) as connection:
        connection.request("POST", "/mcp", json.dumps(body), headers | {"Accept": accepts})
        operator.next_request()
    operator.approve()
    assert client.call("pay").outcome == "ran"
    assert server.calls() == ["pay"]


def test_nothing_runs_for_a_stdio_client_that_has_gone(piped, write, operator, server):
    client = piped("-c", write())
    client.send(stateless(tool_call("pay")))
    operator.next_request()
    client.popen.stdin.close()
    operator.approve()
    assert client.wait() == 0
    assert server.calls() == []


def test_a_refusal_carries_the_reason_and_stands(start, write, operator, server, pool):
    client = start(write()).session()
    call = pool.submit(client.call, "pay")
    approval = operator.next_request()["id"]
    operator.run("approvals", "deny", approval, "--reason", "Not before Monday")
    for reply in [call.result(), client.call("pay")]:
        assert reply.outcome == "denied" and "Not before Monday" in reply.text
    late = wicket("approvals", "approve", approval, "--state-dir", operator.state)
    assert late.returncode == 1 and "already been denied" in late.stderr
    assert server.calls() == []


def test_a_new_deny_rule_beats_the_approval(start, write, operator, server, pool):
    gateway = start(write())
    call = pool.submit(gateway.session().call, "pay")
    operator.next_request()
    with gateway.reloads():
        write({"tools": {"pay": {"rules": [ASK, {"name": "frozen", "action": "deny"}]}}})
    operator.approve()
    assert call.result().decision == {"outcome": "denied", "rule": "frozen"}
    assert server.calls() == []


def test_an_ask_that_was_not_shown_needs_a_new_approval(start, write, operator, server):
    gateway = start(write(hold=0))
    client = gateway.session()
    client.call("pay")
    first = operator.approve()
    with gateway.reloads():
        write({"tools": {"pay": {"rules": [ASK, ASK | {"name": "large"}]}}}, hold=0)
    reply = client.call("pay")
    assert reply.outcome == "pending" and reply.decision["approvalId"] != first
    operator.approve()
    assert client.call("pay").outcome == "ran"


def test_an_approval_belongs_to_its_grant_and_dies_with_it(start, write, operator, server, pool):
    ann, bob = (bearer(Grants(operator.state).create(name)) for name in ["ann", "bob"])
    gateway = start(write(hold=0))
    client = gateway.stateless()
    client.post(tool_call("pay"), ann)
    operator.approve()
    assert client.post(tool_call("pay"), bob).outcome == "pending"
    with gateway.reloads():
        write()
    call = pool.submit(client.post, tool_call("pay"), bob)
    held(operator, 3)
    approval = operator.next_request()["id"]
    operator.run("grant", "revoke", "bob")
    assert operator.pending() == []
    assert "has expired" in wicket("approvals", "approve", approval, "--state-dir", operator.state).stderr
    assert "error" in call.result().json or call.result().outcome == "denied"
    assert server.calls() == []
    assert client.post(tool_call("pay"), ann).outcome == "ran"


def test_an_approval_expires(start, write, operator, server):
    client = start(write(expires="1s")).session()
    reply = client.call("pay")
    assert reply.outcome == "denied" and "expired" in reply.text
    late = wicket("approvals", "approve", reply.decision["approvalId"], "--state-dir", operator.state)
    assert late.returncode == 1 and "expired" in late.stderr
    wait_until(lambda: operator.audit("--outcome", "expired"), "the expiry's row")


def test_pending_approvals_survive_a_crash(start, write, operator, server):
    gateway = start(write(hold=0))
    approval = gateway.session().call("pay").decision["approvalId"]
    gateway.popen.kill()
    assert operator.approve() == approval
    assert start(gateway.config).session().call("pay").outcome == "ran"
    assert {stat.S_IMODE(file.stat().st_mode) for file in operator.state.iterdir()} == {0o600}


def test_pending_approvals_are_capped(start, write, operator):
    client = start(write(hold=0, max_pending=2)).session()
    replies = [client.call("pay", cents=cents) for cents in [1, 2, 3, 1]]
    assert [reply.outcome for reply in replies] == ["pending", "pending", "denied", "pending"]
    assert replies[2].decision["rule"] == "too-many-approvals"
    operator.run("approvals", "deny", replies[0].decision["approvalId"])
    assert client.call("pay", cents=3).outcome == "pending"


def test_a_held_call_takes_no_quota_and_one_over_it_bothers_nobody(start, write, operator):
    policy = {"tools": {"pay": {"rules": [ASK, {"rate_limit": {"max": 1, "window": 600}}]}}}
    client = start(write(policy, hold=0)).session()
    assert client.outcomes("pay", 3) == ["pending"] * 3
    operator.approve()
    assert client.outcomes("pay", 2) == ["ran", "limited"]
    assert operator.pending() == []


def test_one_approval_covers_every_round(start, write, connect, operator):
    client = connect(start(write({"tools": {"ask": {"rules": [ASK]}}}, hold=0)).url)
    call = tool_call("ask", questions=[elicitation("one"), elicitation("two")])
    client.post(call)
    operator.approve()
    assert len(json.loads(client.converse(call, accept).text)) == 2


def test_the_person_sees_what_the_server_gets_and_the_call_keeps_its_id(start, write, operator, probe, server):
    rewrite = {"do": "rewrite", "with": {"cents": 1}}
    plugin = {"use": str(probe), "permit": {"rewrite": True}, "config": {"call": rewrite, "result": "echo"}}
    client = start(write(plugins=[plugin], hold=0)).session()
    client.call("pay", cents=900)
    assert operator.next_request()["arguments"] == {"cents": 1}
    operator.approve()
    withheld = client.call("pay", cents=900).text.removeprefix("[POLICY DENIED] ")
    seen, _ = json.JSONDecoder().raw_decode(withheld)
    assert seen["id"] == operator.audit("--outcome", "held")[0]["call"]
    assert server.received("tools/call")[0].json["params"]["arguments"] == {"cents": 1}


def test_the_list_shows_whole_arguments_with_hidden_characters_spelled_out(start, write, operator):
    text = "a\x1b[2J\u202eb\u200b\U000e0041\x9b" + "x" * 50_000 + "end"
    start(write(hold=0)).session().call("pay", memo=text)
    listed = operator.run("approvals", "list")
    assert r"a\u001b[2J\u{202e}b\u{200b}\u{e0041}\u{9b}" + "x" * 50_000 + "end" in listed
    assert operator.run("approvals", "list", "--json").isascii()
    assert operator.next_request()["arguments"] == {"memo": text}


def test_an_agent_cannot_decide_through_the_endpoint(start, write, operator, server):
    client = start(write(hold=0)).session()
    approval = client.call("pay").decision["approvalId"]
    assert client.request("approvals/approve", {"id": approval}).error["code"] == -32601
    claim = {"wicket/decision": {"outcome": "approved", "approvalId": approval}}
    assert client.request("tools/call", {"name": "pay", "_meta": claim}).outcome == "pending"
    assert server.calls() == []


def test_the_webhook_is_signed_and_its_text_is_inert(start, write, webhook):
    config = write(hold=0, webhook=webhook.config | {"arguments": True})
    approval = start(config).session().call("pay", memo="`<!channel> <http://x|y>").decision["approvalId"]
    [delivery] = wait_until(webhook.accepted, "the webhook")
    signed = f"{approval}.{delivery.headers['webhook-timestamp']}.".encode() + delivery.body
    assert delivery.headers["webhook-id"] == approval
    assert (
        delivery.headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
    )
    body = json.loads(delivery.body)
    assert (body["type"], body["data"]["id"]) == ("approval.requested", approval)
    assert "&lt;!channel&gt;" in body["text"] and "<" not in body["text"] and body["text"].count("`") % 2 == 0


def test_the_webhook_is_left_alone_for_as_long_as_it_asks_and_for_good_after_a_410(start, write, webhook):
    webhook.status, webhook.headers = 429, {"Retry-After": "3"}
    gateway = start(write(hold=0, webhook=webhook.config))
    gateway.session().call("pay")
    wait_until(lambda: webhook.deliveries, "the first try")
    webhook.status = 410
    gateway.wait_for("gets no more")
    first, second = (int(it.headers["webhook-timestamp"]) for it in webhook.deliveries)
    assert second - first >= 3


def test_the_webhook_is_retried_across_a_restart_and_keeps_secrets(start, write, webhook):
    webhook.status = 500
    gateway = start(write(hold=0, webhook=webhook.config))
    gateway.session().call("pay", card="4111-made-up")
    gateway.wait_for("attempt=2")
    gateway.stop()
    webhook.status = 200
    start(gateway.config)
    [delivery] = wait_until(webhook.accepted, "the webhook")
    assert b"4111" not in delivery.body and "hook-password" not in gateway.log


def test_a_failed_reload_shows_no_secret_of_the_webhook(start, write, webhook, operator):
    gateway = start(write(webhook=webhook.config))
    with gateway.logs("reload failed"):
        write(webhook=webhook.config | {"arguments": "maybe"})
    [row] = wait_until(lambda: operator.audit("--kind", "reload"), "the reload's row")
    assert "arguments" in row["detail"]
    for secret in ["hook-password", webhook.config["secret"]]:
        assert secret not in gateway.log + row["detail"]
