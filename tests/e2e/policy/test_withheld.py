"""What the agent is told of a call that is stopped after its tool ran."""

import pytest

from harness import IO, accept, elicitation, save_in_place, tool_call

pytestmark = pytest.mark.usefixtures("each_server_era")


@pytest.fixture
def gateway(start, gateway_file, server, probe):
    """Its result hook does what the call's `probe_result` says."""
    hook = {"use": str(probe), "config": {"interests": ["results"]}}
    return start(gateway_file(main=server.entry | {"plugins": [hook]}))


def assert_says_that_it_ran(result):
    assert result["isError"] and result["_meta"]["wicket/decision"]["ran"] is True
    assert "The tool ran" in result["content"][0]["text"]


def test_a_result_that_a_hook_withholds_or_crashes_on_says_that_the_tool_ran(gateway, connect):
    client = connect(gateway.url)
    for step in ["deny", "panic"]:
        assert_says_that_it_ran(client.call("pay", probe_result=step).result)
        assert_says_that_it_ran(
            client.call("reply", member='"error":{"code":1,"message":""}', probe_result=step).result
        )
    denied = client.call("pay", probe="deny")
    assert "ran" not in denied.decision and "The tool" not in denied.text


@pytest.mark.parametrize("step", ["deny", "panic"])
def test_so_does_a_tasks(gateway, server, step):
    call = {"name": "task", "arguments": {"probe_result": step}}
    if server.settings["era"] == "session":
        client = gateway.session()
        task = client.request("tools/call", call | {"task": {}}).result["task"]
        assert_says_that_it_ran(client.request("tasks/result", {"taskId": task["taskId"]}).result)
    else:
        client = gateway.stateless({"extensions": {IO + "tasks": {}}})
        task = client.request("tools/call", call).result
        assert_says_that_it_ran(client.request("tasks/get", {"taskId": task["taskId"]}).result["result"])


def test_a_later_round_that_is_denied_says_that_the_tool_may_have_acted(serve):
    gateway = serve()
    client, call = gateway.stateless(), tool_call("ask", questions=[elicitation("sure?")])
    first = client.post(call)
    with gateway.reloads():
        save_in_place(gateway.config, "tools: {ask: {rules: [{action: deny}]}}")
    assert "may have acted" in client.post(client.next_round(call, first, accept)).text
