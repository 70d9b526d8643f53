"""Hidden tools stay hidden however a server frames its list. See tests/servers/recording/framing.py."""

import pytest

from harness import TOOLS

READABLE = ["comments", "notification first", "multi-line data", "CRLF in pieces", "CR", "byte order mark"]
READABLE += ["odd media type", "answered twice", "escaped name", "gzip", "gzip events", "deflate"]
UNREADABLE = ["unknown encoding", "false gzip", "cut short", "event cut short", "UTF-16", "trailing text"]


@pytest.fixture
def replies(serve, server, framing):
    """A list for a client of each era, from a server of the same."""
    server.configure(era="both", framing=framing).listen()
    gateway = serve("hide: [secret]")
    return [client.request("tools/list") for client in (gateway.session(), gateway.stateless())]


@pytest.mark.parametrize("framing", READABLE)
def test_a_list_is_filtered(replies):
    for reply in replies:
        assert [tool["name"] for tool in reply.result["tools"]] == [name for name in TOOLS if name != "secret"]
        assert b"secret" not in b"".join(reply.raw)


@pytest.mark.parametrize("framing", UNREADABLE)
def test_a_list_that_cannot_be_read_is_not_passed_on(replies):
    for reply in replies:
        assert reply.error["message"]
        assert b"secret" not in b"".join(reply.raw)
