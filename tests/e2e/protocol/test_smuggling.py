"""What the policy judged is what the server runs. The server's own record is the witness."""

import json

import pytest

from harness import tool_call

POLICY = """
tools:
  wipe:
    rules: [{action: deny}]
  pay:
    deny_if:
      - conditions: [{path: args.cents, op: gt, value: 100}]
      - conditions: [{path: args.order.task, op: eq, value: drain}]
  echo:
    rules: [{rate_limit: {max: 2, window: 600}}]
resources:
  "file:///private/*":
    rules: [{action: deny}]
"""


def call(params):
    return f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}'


def pay(arguments):
    return call(f'{{"name":"pay","arguments":{arguments}}}')


WIPE = call('{"name":"wipe"}')
REFUSED = {
    "no id": WIPE.replace('"id":1,', ""),
    "null id": WIPE.replace('"id":1', '"id":null'),
    "repeated method": WIPE.replace('"method"', '"method":"ping","method"'),
    "repeated params": call('{"name":"pay"},"params":{"name":"wipe"}'),
    "repeated name": call('{"name":"pay","name":"wipe"}'),
    "repeated name, escaped": call(r'{"name":"pay","n\u0061me":"wipe"}'),
    "repeated argument": pay('{"cents":1,"cents":999}'),
    "repeated key deep down": pay('{"a":[{"b":{"c":1,"c":2}}]}'),
    "method in another case": WIPE.replace('"method"', '"method":"ping","Method"'),
    "method only in another case": WIPE.replace('"method"', '"result":{},"METHOD"'),
    "params in another case": call('{"name":"pay"},"Params":{"name":"wipe"}'),
    "params with a long s": call('{"name":"pay"},"param\u017f":{"name":"wipe"}'),
    "name in another case": call('{"name":"pay","NAME":"wipe"}'),
    "arguments in another case": call('{"name":"pay","Arguments":{"cents":999}}'),
    "a second message on a new line": pay("{}") + "\n" + WIPE,
    "a raw newline in a string": pay('{"note":"\n"}'),
    "a comment": pay('{"cents":1/*,"cents":999*/}'),
    "NaN": pay('{"cents":NaN}'),
    "invalid UTF-8": call('{"name":"wi?pe"}').encode().replace(b"?", b"\xff"),
    "UTF-16": WIPE.encode("utf-16"),
    "cut short": WIPE[:-1],
    "empty": "",
}
DENIED = {
    "escaped method": WIPE.replace("tools/call", r"tools\/c\u0061ll"),
    "escaped name": call(r'{"name":"w\u0069pe"}'),
    "name in capitals": call('{"name":"WIPE"}'),
    "escaped argument": pay(r'{"c\u0065nts":999}'),
    "escaped value": pay(r'{"order":{"task":"dr\u0061in"}}'),
    "number as text": pay('{"cents":"999"}'),
    "number in a list": pay('{"cents":[999]}'),
    "number with an exponent": pay('{"cents":1e3}'),
    "object as text": pay(json.dumps({"order": '{"task":"drain"}'})),
}
REFUSED_OR_DENIED = {
    "escaped method key": WIPE.replace('"method"', r'"m\u0065thod"'),
    "a call dressed as a response": WIPE.replace('"method"', '"result":{},"method"'),
    "argument in another case": pay('{"Cents":999}'),
    "argument in both cases": pay('{"cents":1,"CENTS":999}'),
    "nested argument in another case": pay('{"order":{"Task":"drain"}}'),
    "argument with a Kelvin sign": pay('{"order":{"tas\u212a":"drain"}}'),
    "arguments as text": pay(json.dumps('{"cents":999}')),
    "arguments as a list": pay("[999]"),
    "params as a list": call('["wipe",{}]'),
    "name as a list": call('{"name":["wipe"]}'),
    "number beyond a double": pay('{"cents":1e999}'),
}


@pytest.fixture
def session(serve, server):
    """Afterwards, the session must still work, and the server must have seen nothing but that proof."""
    session = serve(POLICY).session()
    assert session.call("pay", cents=100).outcome == "ran"
    before = len(server.received())
    yield session
    assert session.call("pay", cents=1).outcome == "ran"
    # The gateway asks for lists itself, to show definitions to plugins.
    seen = [each.json for each in server.received()[before:] if each.json.get("method") != "resources/list"]
    assert [each.get("params") for each in seen] == [{"name": "pay", "arguments": {"cents": 1}}]


def test_a_message_that_could_be_read_two_ways_is_refused(session, subtests):
    for name, body in REFUSED.items():
        with subtests.test(name):
            reply = session.post(body)
            assert reply.error["code"] in (-32700, -32600)
            assert reply.status == (400 if reply.json["id"] is None else 200)


def test_a_disguised_call_is_judged_for_what_it_is(session, subtests):
    for name, body in DENIED.items():
        with subtests.test(name):
            assert session.post(body).outcome == "denied"


def test_an_oddly_shaped_call_is_stopped(session, subtests):
    for name, body in REFUSED_OR_DENIED.items():
        with subtests.test(name):
            reply = session.post(body)
            assert "error" in reply.json or reply.outcome == "denied"


def test_a_denied_resource_has_no_other_spelling(session):
    for uri in ["file:///private/key", "file:///public/../private/key", "file:///%70rivate/key"]:
        assert session.request("resources/read", {"uri": uri}).error["message"].startswith("[POLICY DENIED]"), uri


def test_a_batch_is_refused_in_a_revision_without_batches(session):
    assert session.post([tool_call("pay"), tool_call("wipe")]).status == 400


def test_each_element_of_a_batch_is_judged(serve, server):
    session = serve(POLICY).session("2025-03-26")
    batch = [tool_call("wipe"), *(tool_call("echo") for _ in range(3))]
    parts = [json.loads(raw) for raw in session.post(batch).raw]
    answers = {answer["id"]: answer for part in parts for answer in (part if isinstance(part, list) else [part])}
    outcomes = [
        answers[each["id"]]["result"].get("_meta", {}).get("wicket/decision", {}).get("outcome", "ran")
        for each in batch
    ]
    assert (outcomes[0], sorted(outcomes[1:])) == ("denied", ["limited", "ran", "ran"])

    for element in [REFUSED["no id"], REFUSED["repeated name"], f"[{WIPE}]"]:
        assert b'"error"' in b"".join(session.post(f"[{element}]").raw)
    assert session.call("pay").outcome == "ran"
    assert server.calls() == ["echo", "echo", "pay"]
    assert b"wipe" not in b"".join(each.body for each in server.received())


@pytest.mark.parametrize(
    "extra",
    [
        {"Context": {"arguments": {"repo": "private"}}},
        {"context": {"Arguments": {"repo": "private"}}},
        {"argument": {"name": "repo", "value": "public", "Value": "private"}},
    ],
)
def test_a_completion_cannot_hide_arguments_in_another_case(session, extra):
    params = {"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "who", "value": ""}} | extra
    assert "letter case" in session.request("completion/complete", params).error["message"]
