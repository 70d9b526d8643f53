"""HTTP+SSE towards the client."""

import json

from harness import initialize, is_running, post, tool_call, wait_until
from harness.wire import exchange, messages


def test_a_client_of_2024_11_05_is_served_and_its_session_ends_with_its_stream(serve, server):
    origin = serve("hide: [wipe]").url.removesuffix("/mcp")
    with exchange("GET", f"{origin}/sse", None, {}) as stream:
        events = messages(stream)
        address = origin + next(events).decode()

        def result(request):
            assert post(address, request).status == 202
            return json.loads(next(events))["result"]

        assert result(initialize("2024-11-05"))["protocolVersion"] == "2024-11-05"
        assert result(tool_call("echo"))["content"][0]["text"] == "ran echo"
        assert result(tool_call("wipe"))["isError"]
        assert post(address + "0", tool_call("echo")).status == 404
    [call] = server.received("tools/call")
    wait_until(lambda: not is_running(call.pid), "the session's process to end")
    assert post(address, tool_call("echo")).status == 404
