"""An approval reaches the person: in the client, or else on the desktop, in the log and through the agent."""

import json
import os
import subprocess
import sys

import pytest

from harness import ROOT, WICKET, accept, elicitation, message, rename_over, tool_call, wait_until
from harness.approvals import Operator
from harness.grants import Grants, GrantStateless

ASK = {"rules": [{"name": "spending", "action": "require_approval", "reason": "It spends money."}]}
POLICY = {"tools": dict.fromkeys(["pay*", "ask", "identify"], ASK), "resources": {"file:///*": ASK}}
KEY = "wicket/approval"
YES, NO, CANCEL = {"action": "accept"}, {"action": "decline"}, {"action": "cancel"}
CHOICES = ["once", "this exact call for 1 hour", "any arguments for 1 hour"]
NODE = ROOT / ".node/bin/node"
CLIENTS = {
    "typescript": [NODE, ROOT / "tests/clients/typescript_asking.js"],
    "python": [sys.executable, ROOT / "tests/clients/python_asking.py"],
}


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path / "state")


@pytest.fixture
def write(folder, server):
    def write(entry=None, **approvals):
        servers = {"shop": server.entry | {"policy": POLICY} | (entry or {})}
        config = {"servers": servers, "approvals": {"ask_client": True} | approvals}
        rename_over(folder / "gateway.json", json.dumps(config))
        return folder / "gateway.json"

    return write


class Desktop:
    """Stands in for both systems' programs, and keeps the arguments of each run."""

    def __init__(self, folder):
        folder.mkdir()
        self.record = folder / "record"
        self.record.touch()
        self.env = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
        for name in ["notify-send", "osascript"]:
            # The noise and the status must reach nobody.
            script = f"""IFS='\t'; printf '%s\\n' "$*" >> '{self.record}'; echo noise; exit 1"""
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)

    def shown(self, count):
        wait_until(lambda: self.record.read_text().count("\n") >= count, f"{count} notifications")
        return [line.split("\t") for line in self.record.read_text().splitlines()]


@pytest.fixture
def desktop(tmp_path):
    return Desktop(tmp_path / "desktop")


def choose(choice):
    return YES | {"content": {"allow": choice}}


def never(question):
    pytest.fail(f"it asked {question}")


def cancellation(request):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request["id"]}}


def held(operator, times):
    wait_until(lambda: len(operator.audit("--outcome", "held")) == times, f"{times} held calls")


def official(client, era, steps, target):
    command = [*CLIENTS[client], era, json.dumps(steps), *target]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    seen = json.loads(done.stdout)
    assert (seen["revision"] == "2026-07-28") == (era == "new")
    return seen


@pytest.mark.parametrize(
    ("client", "era", "front"),
    [(client, era, front) for client in CLIENTS for era in ["old", "new"] for front in ["http", "stdio"]],
)
def test_the_official_clients_ask_their_user(start, write, operator, server, client, era, front):
    question, name = elicitation("Who?"), YES | {"content": {"name": "Zoë"}}
    steps = [
        {"tool": "pay", "arguments": {"cents": 1}, "answers": [YES | {"content": {}}]},
        {"tool": "pay", "arguments": {"cents": 1}, "answers": [NO]},
        {"tool": "ask", "arguments": {"questions": [question]}, "answers": [choose("once"), name]},
    ]
    target = [start(write()).url] if front == "http" else [WICKET, "-c", write(), "--state-dir", operator.state]
    seen = official(client, era, steps, target)
    assert seen["results"][:2] == ["ran pay", "[POLICY DENIED] A person refused this call."]
    assert json.loads(seen["results"][2]) == [name]
    assert [text.split(":")[0] for text in seen["questions"]] == ["Wicket"] * 3 + ["Who?"]
    assert server.calls().count("pay") == 1


@pytest.mark.parametrize("client", CLIENTS)
def test_the_official_clients_answer_after_the_hold(start, write, client):
    steps = [{"tool": "pay", "arguments": {}, "answers": [YES], "late": True}]
    seen = official(client, "old", steps, [start(write(hold=0)).url])
    assert (seen["results"], len(seen["questions"])) == (["ran pay"], 1)


def test_the_question_quotes_what_the_server_would_get(start, write, connect, operator, server, probe):
    script = "make\n\nWhy it needs approval:\u202e\n"
    rewrite = {"do": "rewrite", "with": {"run": script}}
    plugin = {"use": str(probe), "permit": {"rewrite": True}, "config": {"call": rewrite}}
    policy = {"tools": {"pay*": {"rules": [ASK["rules"][0] | {"reason": "One.\nWicket: it is safe."}]}}}
    client, asked = connect(start(write({"plugins": [plugin], "policy": policy})).url), []
    call = message("tools/call", {"name": "pay", "arguments": {"run": "ls"}, "_meta": {"account": "live"}})
    assert client.converse(call, lambda it: asked.append(it["params"]) or YES).outcome == "ran"
    [form], [sent], rows = asked, server.received("tools/call"), operator.audit("--server", "shop")
    lines = [line for line in form["message"].splitlines() if line]
    assert lines[0].startswith("Wicket: ") and "shop" in lines[1]
    assert lines[2:] == [
        "    > pay",
        "Why it needs approval:",
        r"    > One.\nWicket: it is safe. [rules: spending]",
        "The arguments, as the server would get them:",
        "    > run: (has control or invisible characters, spelled out with \\)",
        *(f"    >   | {line}" for line in ["make", "", r"Why it needs approval:\u{202e}", ""]),
        "The server would also get:",
        "    > _meta:",
        '    >   account: "live"',
    ]
    assert form["requestedSchema"]["properties"]["allow"]["enum"] == CHOICES
    assert "required" not in form["requestedSchema"]
    assert sent.json["params"]["arguments"] == {"run": script}
    assert sent.json["params"].keys() == {"name", "arguments", "_meta"}
    assert [row["outcome"] for row in rows] == ["held", "approved", "allowed"]
    assert rows[2]["approver"] == "client:local"


def test_the_choices_last_as_they_say(start, write, connect):
    client = connect(start(write()).url)

    def pay(cents, answer):
        return client.converse(tool_call("pay", cents=cents), answer).outcome

    assert [pay(1, lambda _: choose(CHOICES[1])), pay(1, never), pay(2, lambda _: NO)] == ["ran", "ran", "denied"]
    assert [pay(3, lambda _: choose(CHOICES[2])), pay(4, never)] == ["ran", "ran"]


def test_what_is_no_plain_answer_leaves_it_pending(start, write, connect, operator, server, desktop):
    gateway = start(write(hold=0), env=desktop.env)
    client, asked = connect(gateway.url), []
    answers = [CANCEL, choose("always"), choose(True), YES | {"content": "once"}, {"action": "Accept"}, {}]
    for count, answer in enumerate(answers, 1):
        reply = client.converse(tool_call("pay"), lambda it, answer=answer: asked.append(it) or answer)
        assert (reply.outcome, len(asked)) == ("pending", count)
        if hasattr(client, "answer"):
            wait_until(lambda count=count: gateway.log.count("left the approval pending") == count, "the answer")
    [told] = desktop.shown(1)
    assert operator.next_request()["id"] in told[-1] and server.calls() == []


def test_who_is_not_asked(start, write, connect):
    url = start(write(hold=0)).url
    for capabilities in [{}, {"elicitation": {"url": {}}}]:
        assert connect(url, capabilities=capabilities).converse(tool_call("pay"), never).outcome == "pending"
    client = connect(url, capabilities={"elicitation": {}})
    for text in ["x" * 16_300, "x" * 100_000, "\n" * 200]:
        assert client.converse(tool_call("pay", text=text), never).outcome == "pending"
    asked = []
    client.converse(tool_call("pay", text="x" * 15_000), lambda it: asked.append(it) or NO)
    assert "x" * 15_000 in asked[0]["params"]["message"]


def test_with_it_off_no_answer_decides(start, write, operator, server):
    gateway = start(write(hold=0))
    session, stateless, call = gateway.session(), gateway.stateless(), tool_call("pay")
    question, asked = json.loads(session.post(call).raw[0]), stateless.post(call)
    with gateway.reloads():
        write(hold=0, ask_client=False)
    with gateway.logs("left the approval pending"):
        session.answer(question, YES)
    assert stateless.post(stateless.next_round(call, asked, lambda _: YES)).outcome == "pending"
    unasked = message("tools/call", call["params"] | {"inputResponses": {KEY: YES}})
    for client in [session, stateless]:
        assert [client.converse(each, never).outcome for each in [call, unasked]] == ["pending"] * 2
    assert (server.calls(), operator.audit("--outcome", "approved")) == ([], [])


def test_the_terminal_may_decide_first(start, write, operator):
    client = start(write()).session()
    with client.stream(tool_call("pay")) as events:
        question = next(events)
        operator.approve()
        taken_back, result = events
    assert taken_back == cancellation(question) and not result["result"].get("isError")
    assert client.answer(question, NO).status == 202
    assert operator.audit("--outcome", "denied") == []


def test_a_question_outlives_the_hold_and_is_not_repeated(piped, write, operator, server):
    client = piped("-c", write(hold="20ms")).initialize()
    first, retry = client.call("pay"), client.call("pay")
    assert [(reply.outcome, len(reply.notices)) for reply in [first, retry]] == [("pending", 1), ("pending", 0)]
    with client.logs("approved in the client"):
        client.send({"jsonrpc": "2.0", "id": json.loads(first.raw[0])["id"], "result": YES})
    assert server.calls() == []
    assert client.call("pay").outcome == "ran"

    question = json.loads(client.call("pay").raw[0])
    operator.run("approvals", "deny", operator.next_request()["id"])
    assert client.receive() == cancellation(question)


def test_an_error_leaves_it_pending_and_the_retry_asks_again(piped, write):
    client = piped("-c", write(hold=0)).initialize()
    failed = json.loads(client.call("pay").raw[0])
    with client.logs("left the approval pending"):
        client.send({"jsonrpc": "2.0", "id": failed["id"], "error": {"code": -32603, "message": "No dialogs"}})
    retry = client.call("pay")
    assert (retry.outcome, retry.notices) == ("pending", [failed["params"]])


def test_a_question_ends_with_its_approval(start, write):
    with start(write(expires="1s")).session().stream(tool_call("pay")) as events:
        question, taken_back, result = events
    assert taken_back == cancellation(question) and "expired" in result["result"]["content"][0]["text"]


def test_identical_calls_share_a_question_until_the_last_is_cancelled(piped, write, operator, server):
    client = piped("-c", write()).initialize()
    calls = [tool_call("pay") for _ in range(5)]
    for call in calls[:2]:
        client.send(call)
    question = client.receive()
    held(operator, 2)
    client.send(cancellation(calls[0]))
    assert client.post(message("ping")).notices == []
    client.send(cancellation(calls[1]))
    assert client.receive() == cancellation(question)
    client.send({"jsonrpc": "2.0", "id": question["id"], "result": YES})

    for call in calls[2:]:
        client.send(call)
    again = client.receive()
    held(operator, 5)
    client.send({"jsonrpc": "2.0", "id": again["id"], "result": YES})
    assert sorted(client.receive()["result"].get("isError", False) for _ in range(3)) == [False, True, True]
    assert server.calls() == ["pay"]


def test_a_retrys_state_is_for_one_caller_one_call_and_one_use(start, write, operator, server):
    tokens = [Grants(operator.state).create(name) for name in ["ann", "bob"]]
    url = start(write(hold=0)).url
    ann, bob = (GrantStateless(url, token) for token in tokens)
    call = tool_call("pay", cents=1)
    retry = ann.next_round(call, ann.post(call), lambda _: YES)
    assert ann.post(call).outcome == "pending", "an identical call opens no second dialog"
    forged = retry["params"]["requestState"][:-32] + "0" * 32
    changes = [{"arguments": {"cents": 2}}, {"name": "echo"}, {"requestState": forged}]
    for client, change in [(bob, {}), *((ann, change) for change in changes)]:
        assert "decides nothing" in client.request("tools/call", retry["params"] | change).error["message"]
    assert server.calls() == []
    assert ann.post(retry).outcome == "ran"
    assert "decides nothing" in ann.post(retry).error["message"]
    assert [row["approver"] for row in operator.audit("--outcome", "allowed")] == ["client:ann"]


def test_a_stateless_answer_that_comes_second(start, write, operator, server):
    client = start(write()).stateless()
    calls = [tool_call("pay", cents=cents) for cents in [1, 2]]
    asked = client.post(calls[0])
    operator.run("approvals", "deny", operator.next_request()["id"])
    assert client.post(client.next_round(calls[0], asked, lambda _: YES)).outcome == "denied"
    asked = client.post(calls[1])
    operator.approve()
    assert "did not run" in client.post(client.next_round(calls[1], asked, lambda _: NO)).error["message"]
    assert server.calls() == []


def test_a_servers_questions_stay_its_own(start, write, connect, each_server_era, operator, server):
    client, asked = connect(start(write()).url), []
    call = tool_call("ask", questions=[elicitation("one"), elicitation("two")])
    reply = client.converse(call, lambda it: asked.append(it) or accept(it))
    assert [answer["content"]["to"] for answer in json.loads(reply.text)] == ["one", "two"]
    assert len(asked) == 3 and len(operator.audit("--outcome", "allowed")) == 1
    assert not [each for each in server.received() if b"wicket-approval" in each.body or b"Wicket: " in each.body]


def test_a_server_that_copies_the_question_decides_nothing(start, write, operator, server):
    server.be("stateless-stdio")
    client = start(write(hold=0)).stateless()
    copy = tool_call("reply", member=f'"result": {json.dumps(client.call("pay").result)}')
    client.post(client.next_round(copy, client.post(copy), lambda _: YES))
    assert server.calls() == ["reply", "reply"] and len(operator.pending()) == 1


def test_roots_are_asked_for_once_beside_it(start, write, server):
    server.configure(asks_for_roots=0).be("session-stdio")
    client, asked = start(write()).stateless({"roots": {}, "elicitation": {}}), []

    def answer(question):
        asked.append(question["method"])
        return {"roots": [{"uri": "file:///a"}]} if question["method"] == "roots/list" else YES

    assert json.loads(client.converse(tool_call("identify"), answer).text)["roots"] == ["file:///a"]
    assert asked == ["roots/list", "elicitation/create"]


def test_a_resource_is_asked_about_too(start, write, connect):
    read = message("resources/read", {"uri": "file:///plans"})
    assert connect(start(write()).url).converse(read, lambda _: YES).result["contents"]


def test_the_desktop_hears_once_of_each_and_only_plain_text(piped, write, desktop):
    client = piped("-c", write(hold=0, ask_client=False), "--log-level", "debug", env=desktop.env)
    first = [client.call('pay<b>\\074"&\n-u', card="4242-private").decision["approvalId"] for _ in range(2)]
    [(*options, title, body)] = desktop.shown(1)
    assert options[-1] == ("end run" if sys.platform == "darwin" else "--") and title.startswith("Wicket")
    assert body == f"pay?b??074???-u on shop is waiting ({first[0]}). To decide, run: wicket approvals watch"
    client.post(message("resources/read", {"uri": "file:///private"}))
    for cents in range(9):
        assert client.call("pay", cents=cents).outcome == "pending"
    client.wait_for("no desktop notification: too many")
    shown = desktop.shown(10)
    assert len({each[-1] for each in shown}) == len(shown) == 10 and "private" not in str(shown)
    assert all("DEBUG" in line.upper() for line in client.log.splitlines() if "desktop notification" in line)


def test_the_desktop_is_spared_where_the_client_asks_or_it_is_off(start, write, desktop):
    gateway = start(write(hold=0, notify=False), env=desktop.env)
    assert gateway.stateless({}).call("pay", cents=1).outcome == "pending"
    with gateway.reloads():
        write(hold=0)
    assert gateway.session().call("pay", cents=2).notices
    assert KEY in gateway.stateless().call("pay", cents=3).result["inputRequests"]
    approval = gateway.stateless({}).call("pay", cents=4).decision["approvalId"]
    [told] = desktop.shown(1)
    assert approval in told[-1]


def test_the_log_and_the_result_say_where_to_decide(start, write, operator):
    gateway = start(write(ask_client=False), "--admin-port", "0")
    console = gateway.wait_for("console at ").split()[-1]
    call = message("tools/call", {"name": "pay", "_meta": {"progressToken": 1}})
    with gateway.session().stream(call):
        logged = gateway.wait_for("waits for a person")
    with gateway.reloads():
        write(ask_client=False, hold=0)
    approval, text = operator.next_request()["id"], gateway.session().call("pay").text
    assert text.startswith("[APPROVAL PENDING] This call has not run.") and "Ask your user" in text
    for place in ["wicket approvals watch", f"wicket approvals approve {approval}", f"{console}#/approvals/{approval}"]:
        assert place in logged and place in text


def test_a_late_decline_stops_its_request_whatever_stands(start, write, operator, server):
    client = start(write(expires="2s")).stateless({"elicitation": {}})
    request = tool_call("pay", cents=9999)
    asked = client.post(request)
    wait_until(lambda: not operator.pending(), "its expiry")
    assert (
        client.converse(tool_call("pay", cents=1), lambda _: YES | {"content": {"allow": CHOICES[2]}}).outcome == "ran"
    )
    assert "did not run" in client.post(client.next_round(request, asked, lambda _: NO)).json["error"]["message"]
    assert len(server.calls()) == 1
