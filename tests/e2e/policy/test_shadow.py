"""Plugins and policies that decide and are recorded, and change nothing."""

import json

import pytest

from harness import message, wait_until
from harness.audit import audit, status

LIMIT = {"echo": {"rules": [{"name": "twice", "rate_limit": {"max": 2, "window": 600, "scope": "server"}}]}}
STRICT = {
    "hide": ["secret"],
    "tools": LIMIT | {"wipe": {"rules": [{"action": "deny"}]}, "pay": {"rules": [{"action": "require_approval"}]}},
}


@pytest.fixture
def write(gateway_file, server):
    return lambda **entry: gateway_file(main=server.entry | entry)


def shadows(row):
    return [(each["verdict"], each["rule"]) for each in row["verdicts"] if each["mode"] == "shadow"]


def test_a_policy_in_shadow_is_recorded_and_stops_nothing(serve, connect, server):
    gateway = serve(json.dumps(STRICT | {"mode": "shadow"}))
    client, tools = connect(gateway.url), ["echo", "echo", "echo", "wipe", "pay", "secret"]
    assert "secret" in client.tools()
    assert [client.call(tool).outcome for tool in tools] == ["ran"] * 6
    assert server.calls() == tools
    assert [shadows(row) for row in audit(gateway.state, "--shadow")] == [
        [("limit", "twice")],
        [("deny", "wipe/0")],
        [("ask", "pay/0")],
        [("hide", None)],
    ]


def test_the_mode_is_a_live_swap_and_each_has_its_own_counters(start, write):
    gateway = start(write(policy={"tools": LIMIT, "mode": "shadow"}))
    session = gateway.session()
    assert session.outcomes("echo", 3) == ["ran"] * 3
    with gateway.reloads():
        write(policy={"tools": LIMIT})
    assert session.outcomes("echo", 3) == ["ran", "ran", "limited"]


def test_a_shadow_is_asked_about_a_call_that_is_denied(start, write):
    trial = {"use": "rules", "name": "trial", "mode": "shadow", "config": {"default": "allow"}}
    gateway = start(write(policy=STRICT, plugins=[trial]))
    assert gateway.session().call("wipe").outcome == "denied"
    assert audit(gateway.state)[-1]["verdicts"] == [
        {"plugin": "rules", "mode": "enforce", "verdict": "deny", "rule": "wipe/0"},
        {"plugin": "trial", "mode": "shadow", "verdict": "allow", "rule": None},
    ]
    assert [plugin["mode"] for plugin in status(gateway.state)["instances"][0]["plugins"]] == ["enforce", "shadow"]


def test_a_shadow_cannot_fail_or_change_a_call(start, write, probe, server):
    tools = {"wipe": "panic", "pay": "spin", "echo": {"do": "rewrite", "with": {"n": 2}}}
    config = {"tools": tools, "result": "deny"}
    gateway = start(
        write(plugins=[{"use": str(probe), "mode": "shadow", "config": config, "permit": {"rewrite": True}}])
    )
    session = gateway.session()
    assert [session.call(tool, n=1).text for tool in tools] == [f"ran {tool}" for tool in tools]
    assert [each.json["params"]["arguments"] for each in server.received("tools/call")] == [{"n": 1}] * 3
    wait_until(lambda: audit(gateway.state)[-1]["result"] == "ok", "the last call's result")
    verdicts = [[verdict for verdict, _ in shadows(row)] for row in audit(gateway.state, "--shadow")]
    assert verdicts == [["fault", "withhold"], ["fault", "withhold"], ["allow", "withhold"]]


def test_a_shadow_has_keys_of_its_own(start, write, probe):
    plugin = {"use": str(probe), "config": {"call": "increment"}, "permit": {"store": True}}
    gateway = start(write(plugins=[plugin | {"mode": "shadow"}]))
    session = gateway.session()
    assert session.outcomes("echo", 2) == ["ran"] * 2
    with gateway.reloads():
        write(plugins=[plugin])
    assert session.call("echo").text == "[POLICY DENIED] 1"


def test_a_task_notification_carries_no_result_past_the_hook(start, write, probe):
    session = start(write(plugins=[{"use": str(probe), "config": {"result": "allow"}}])).session()
    task = {"taskId": "t", "status": "working"}
    with session.stream() as events:
        extras = {"statusMessage": "text", "result": {"text": "text"}, "_meta": {"note": "text"}}
        session.call("announce", method="notifications/tasks/status", params=task | extras)
        assert next(events)["params"] == task


@pytest.mark.usefixtures("each_server_era")
@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_notifications_lose_their_text_under_an_enforced_result_hook(start, write, probe, connect, mode):
    client = connect(start(write(plugins=[{"use": str(probe), "mode": mode, "config": {"result": "allow"}}])).url)
    client.set_log_level("error")
    call = {"name": "progress", "arguments": {"message": "text"}, "_meta": {"progressToken": "p"}}
    progress = client.post(message("tools/call", call)).notices
    logs = client.call("log").notices
    assert progress and logs and all(each["progressToken"] == "p" for each in progress)
    assert {"message" in each for each in progress} == {mode == "shadow"}
    assert {each["data"] == "some error" for each in logs} == {mode == "shadow"}
