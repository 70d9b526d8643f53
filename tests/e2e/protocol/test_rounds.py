"""Calls during which the server asks the client something, in all four pairs of eras."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import accept, elicitation, message, save_in_place, tool_call, wait_until

TWICE = "tools: {ask: {rules: [{rate_limit: {max: 2, window: 600, scope: server}}]}}"
SAMPLING = {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 1}}


def asking(*texts, **arguments):
    return tool_call("ask", questions=[elicitation(text) for text in texts], **arguments)


def answered(reply):
    return [answer["content"]["to"] for answer in json.loads(reply.text)]


@pytest.mark.usefixtures("each_server")
def test_elicitation_sampling_and_roots_pass(serve, connect):
    answers = {
        "elicitation/create": {"action": "decline"},
        "sampling/createMessage": {"role": "assistant", "model": "m", "content": {"type": "text", "text": "é"}},
        "roots/list": {"roots": [{"uri": "file:///work"}]},
    }
    call = tool_call("ask", questions=[elicitation("sure?"), SAMPLING, {"method": "roots/list"}])
    client = connect(serve().url, capabilities={"roots": {}, "sampling": {}, "elicitation": {}})
    reply = client.converse(call, lambda question: answers[question["method"]])
    assert json.loads(reply.text) == list(answers.values())


@pytest.mark.usefixtures("each_server_era")
def test_a_call_is_charged_and_audited_once_however_many_rounds_it_takes(serve, connect):
    gateway = serve(TWICE)
    client = connect(gateway.url)
    for _ in range(2):
        assert answered(client.converse(asking("a", "b", "c"), accept)) == ["a", "b", "c"]
    assert client.converse(asking("a"), accept).outcome == "limited"
    gateway.stop()
    assert [row["name"] for row in gateway.audit()] == ["ask"] * 3


@pytest.mark.usefixtures("each_server_era")
def test_each_of_a_clients_rounds_is_judged_by_the_policy_of_its_time(serve, server):
    gateway = serve()
    client, call = gateway.stateless(), asking("sure?")
    first = client.post(call)
    with gateway.reloads():
        save_in_place(gateway.config, "tools: {ask: {rules: [{action: deny}]}}")
    assert client.post(client.next_round(call, first, accept)).outcome == "denied"
    assert not any(b'"accept"' in each.body for each in server.received())


@pytest.mark.usefixtures("each_server_era")
def test_a_request_state_works_once_even_when_raced(serve, server):
    client, call = serve().stateless(), asking("sure?")
    second = client.next_round(call, client.post(call), accept)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(client.post, [second] * 8))
    assert [answered(reply) for reply in replies if "result" in reply.json] == [["sure?"]]
    assert [reply.error["code"] for reply in replies if "error" in reply.json] == [-32602] * 7
    assert sum(b'"accept"' in each.body for each in server.received()) == 1


@pytest.mark.usefixtures("each_server_era")
def test_a_request_state_is_bound_to_its_call(serve, server):
    client, call = serve().stateless(), asking("sure?", cents=1)
    second = client.next_round(call, client.post(call), accept)
    params = second["params"]
    for change in [
        {"name": "wipe"},
        {"arguments": params["arguments"] | {"cents": 1000}},
        {"requestState": params["requestState"][:-1]},
        {"requestState": "[]"},
        {"requestState": 7},
    ]:
        assert client.post(message("tools/call", params | change)).error["code"] == -32602, change
    assert client.post(message("prompts/get", params)).error["code"] == -32602
    assert server.calls() == ["ask"]
    assert answered(client.post(second)) == ["sure?"]


def test_answers_without_a_request_state_are_a_new_call(serve, server, connect):
    server.be("stateless-http")
    client = connect(serve(TWICE).url)
    params = asking("sure?")["params"] | {"inputResponses": {"question": {"action": "decline"}}}
    replies = [client.converse(message("tools/call", params), accept) for _ in range(3)]
    assert [reply.outcome for reply in replies] == ["ran", "ran", "limited"]


def test_the_server_gets_its_own_state_back_exactly(serve, server, connect):
    server.be("stateless-http")
    connect(serve().url).converse(asking("a", "b"), accept)
    states = [call.json["params"].get("requestState") for call in server.received("tools/call")]
    assert states == [None, None, json.dumps([accept(elicitation("a"))])]
    assert len({call.json["id"] for call in server.received("tools/call")}) == 3


def test_a_server_that_never_stops_asking_is_stopped(serve, server, connect):
    server.be("stateless-stdio")
    again = {"resultType": "input_required", "inputRequests": {"question": elicitation("again?")}}
    call = tool_call("reply", member=f'"result":{json.dumps(again)}')
    assert "rounds" in connect(serve().url).converse(call, accept).error["message"]
    assert len(server.calls()) == 64


@pytest.mark.parametrize(("kind", "era"), [("stateless-http", "session"), ("session-stdio", "stateless")])
def test_a_client_is_not_asked_what_it_cannot_answer(serve, server, kind, era):
    server.be(kind)
    client = getattr(serve(), era)(capabilities={})
    reply = client.converse(asking("sure?"), lambda question: pytest.fail(f"was asked {question}"))
    assert "elicitation" in json.dumps(reply.json) and "error" in json.dumps(reply.json)


@pytest.mark.usefixtures("each_server_era")
def test_result_hooks_see_the_last_round(start, gateway_file, server, connect, probe):
    hook = {"use": str(probe), "config": {"result": {"do": "substitute", "from": "1234", "to": "****"}}}
    client = connect(start(gateway_file(main=server.entry | {"plugins": [hook]})).url)
    assert answered(client.converse(asking("1234"), accept)) == ["****"]


@pytest.mark.parametrize("kind", ["session-stdio", "session-http", "stateless-stdio", "stateless-http"])
def test_a_question_reaches_only_the_session_whose_call_caused_it(serve, server, kind):
    server.be(kind)
    gateway = serve()
    ours, theirs = gateway.session(), gateway.session()
    with ours.stream(asking("ours") | {"id": 1}) as our, theirs.stream(asking("theirs") | {"id": 1}) as their:
        our_question, their_question = next(our), next(their)
        assert [it["params"]["message"] for it in (our_question, their_question)] == ["ours", "theirs"]
        theirs.answer(their_question, accept(their_question))
        assert "theirs" in next(their)["result"]["content"][0]["text"]
        theirs.answer(our_question, {"action": "accept", "content": {"to": "forged"}})
        ours.answer(our_question, accept(our_question))
        assert json.loads(next(our)["result"]["content"][0]["text"]) == [accept(our_question)]


@pytest.mark.parametrize("kind", ["session-http", "stateless-stdio"])
def test_stateless_clients_on_one_link_get_their_own_questions(serve, server, kind):
    server.be(kind)
    gateway = serve()

    def converse(name):
        return answered(gateway.stateless().converse(asking(name + "1", name + "2") | {"id": 1}, accept))

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(converse, "abcd")) == [[name + "1", name + "2"] for name in "abcd"]


def test_a_shared_process_may_ask_only_when_it_is_clear_whom(serve, server, connect, tmp_path):
    gateway = serve("default: allow", "--share")
    asker, bystander = connect(gateway.url), connect(gateway.url)
    assert answered(asker.converse(asking("alone"), accept)) == ["alone"]
    with ThreadPoolExecutor() as pool:
        held = pool.submit(bystander.call, "hold", until=str(tmp_path / "gate"))
        wait_until(lambda: "hold" in server.calls(), "the other client's call")
        try:
            reply = asker.converse(asking("whom?"), accept)
        finally:
            (tmp_path / "gate").touch()
        assert [list(answer) for answer in json.loads(reply.text)] == [["error"]]
        assert (held.result().notices, held.result().text) == ([], "ran hold")


def test_a_call_does_not_share_a_process_with_one_that_waits_for_an_answer(serve, server):
    client = serve().stateless()
    calls = [asking("for the first"), asking("for the second")]
    firsts = [client.post(call) for call in calls]
    lasts = [client.post(client.next_round(call, first, accept)) for call, first in zip(calls, firsts, strict=True)]
    assert [answered(reply) for reply in lasts] == [["for the first"], ["for the second"]]
    assert answered(client.converse(asking("alone again"), accept)) == ["alone again"]
    one, other, later = (each.pid for each in server.received("tools/call"))
    assert one == later != other
