"""What the policy lets through arrives unchanged, in both directions."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import TOOLS, message, tool_call, wait_until

pytestmark = pytest.mark.usefixtures("each_transport")

# Parsing and printing this again would change it in a dozen ways.
AWKWARD = (
    r'{"z":1.0, "a" : [1e2,-0,1E+400,0.10000000000000000001,123456789012345678901234567890],'
    r'"escaped":"\u00e9\/\ud83d\ude00\n","plain":"é😀","":null,"x-unknown":{}}'
)


def test_params_reach_the_server_byte_for_byte(serve, server):
    params = f'{{"x-first":true,"arguments":{AWKWARD},"name":"echo","_meta":{{"vendor/trace":1.50}}}}'
    reply = serve().session().post(f'{{"params":{params},"method":"tools/call","id":1,"jsonrpc":"2.0","x-extra":2.0}}')
    assert reply.text == "ran echo"
    [call] = server.received("tools/call")
    assert params.encode() in call.body
    assert b'"x-extra":2.0' in call.body


@pytest.mark.parametrize(
    "member",
    [f'"result":{{"x-first":{AWKWARD},"content":[]}}', f'"error":{{"data":{AWKWARD},"message":"no","code":7}}'],
    ids=["result", "error"],
)
def test_answers_reach_the_client_byte_for_byte(serve, member):
    assert member.encode() in serve().session().call("reply", member=member).raw[-1]


def test_ids_come_back_as_they_were_spelled(serve):
    session = serve().session()
    for spelling in ["0", "-7", "9007199254740993", '""', '"1"', r'"\u0061 é"']:
        reply = session.post(f'{{"jsonrpc":"2.0","id":{spelling},"method":"tools/call","params":{{"name":"echo"}}}}')
        assert reply.json["id"] == json.loads(spelling)
        assert f'"id":{spelling}'.encode() in reply.raw[-1]


def test_a_message_over_several_lines_stays_one_message(serve, server):
    call = tool_call("echo", note="two\nlines")
    assert serve().session().post(json.dumps(call, indent=2).replace("\n", "\r\n")).text == "ran echo"
    assert [each.json["params"] for each in server.received("tools/call")] == [call["params"]]


def test_a_list_has_every_page_and_every_field(serve):
    listing = serve().session().request("tools/list").result
    assert "nextCursor" not in listing
    assert [tool["x-vendor"] for tool in listing["tools"]] == [[name] for name in TOOLS]


def test_the_server_is_initialized_once(serve, server):
    session = serve().session()
    assert session.server["serverInfo"]["name"] == "recorder"
    assert session.call("echo").outcome == "ran"
    methods = [each.json["method"] for each in server.received() if each.body]
    assert methods[:2] == ["initialize", "notifications/initialized"]
    assert set(methods[2:]) == {"tools/list", "tools/call"}


def test_progress_comes_before_the_result(serve):
    reply = serve().session().request("tools/call", {"name": "progress", "_meta": {"progressToken": "mine"}})
    assert [json.loads(event)["params"] for event in reply.raw[:-1]] == [
        {"progressToken": "mine", "progress": 1},
        {"progressToken": "mine", "progress": 2},
    ]
    assert reply.text == "ran progress"


def test_the_server_can_ask_the_client(serve):
    session = serve().session(capabilities={"roots": {}})
    roots = {"roots": [{"uri": "file:///work"}]}
    with session.stream(tool_call("roots")) as events:
        question = next(events)
        assert question["method"] == "roots/list"
        assert session.post({"jsonrpc": "2.0", "id": question["id"], "result": roots}).status == 202
        assert json.loads(next(events)["result"]["content"][0]["text"]) == roots


def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(serve, server, tmp_path):
    session = serve().session()
    gate = tmp_path / "gate"
    with ThreadPoolExecutor() as pool:
        pool.submit(session.post, tool_call("hold", until=str(gate)) | {"id": "slow"})
        [held] = wait_until(lambda: server.received("tools/call"), "the slow call")
        assert session.call("echo").text == "ran echo"

        session.post({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow"}})
        [cancel] = wait_until(lambda: server.received("notifications/cancelled"), "the cancellation")
        assert cancel.json["params"]["requestId"] == held.json["id"]
        gate.touch()
    assert session.call("echo").text == "ran echo"


def test_sessions_using_the_same_ids_get_their_own_answers(serve):
    gateway = serve()

    def converse(name):
        session = gateway.session()
        for number in range(20):
            member = f'"result":{{"for":"{name}{number}"}}'
            call = message("tools/call", {"name": "reply", "arguments": {"member": member}}, id=number)
            assert session.post(call).result == {"for": f"{name}{number}"}

    with ThreadPoolExecutor() as pool:
        list(pool.map(converse, "abc"))
