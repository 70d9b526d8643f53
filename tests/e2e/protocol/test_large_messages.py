"""A result of 12 MiB, over every transport."""

import json

import pytest

from harness import message

# With an escape and a character of several bytes, for chunks to cut through.
TEXT = "0123456789abc\né" + "x" * 1009
TIMES = 12 << 10


def is_whole(reply):
    """Apart from the assertion, which would print both sides."""
    return reply.text == TEXT * TIMES


@pytest.mark.usefixtures("each_server")
def test_it_arrives_whole_over_http(serve):
    gateway = serve()
    for client in (gateway.session(), gateway.stateless()):
        assert is_whole(client.call("large", text=TEXT, times=TIMES))


def test_it_arrives_whole_on_an_event_stream(serve, server):
    server.listen()
    member = '"result":' + json.dumps({"content": [{"type": "text", "text": TEXT * TIMES}]})
    params = {"name": "reply", "arguments": {"member": member}, "_meta": {"progressToken": 1}}
    reply = serve().session().post(message("tools/call", params))
    assert len(reply.notices) == 1 and is_whole(reply)


def test_it_arrives_whole_over_stdio(wrap):
    assert is_whole(wrap().initialize().call("large", text=TEXT, times=TIMES))


@pytest.mark.usefixtures("each_server")
def test_a_result_over_the_limit_is_an_error_and_the_next_call_works(serve):
    session = serve("default: allow", "--max-message-size", "1MiB").session()
    assert "large" in session.call("large", text=TEXT, times=2 << 10).error["message"]
    assert session.call("echo").text == "ran echo"
