"""Methods other than `tools/call`: those that the plugins judge, and those that the gateway does not know."""

import pytest

from harness import Stateless, wait_until

GUARDED = """
prompts: {greet: {rules: [{action: deny}]}}
resources: {"file:///private/*": {rules: [{action: deny}]}}
"""


@pytest.mark.usefixtures("each_server_era")
def test_a_denied_resource_or_prompt_can_be_neither_fetched_nor_completed(serve, server, connect):
    client = connect(serve(GUARDED).url)
    argument = {"name": "name", "value": "k"}
    for method, params in [
        ("resources/read", {"uri": "file:///private/key"}),
        ("prompts/get", {"name": "greet"}),
        ("completion/complete", {"ref": {"type": "ref/prompt", "name": "greet"}, "argument": argument}),
        (
            "completion/complete",
            {"ref": {"type": "ref/resource", "uri": "file:///private/{name}"}, "argument": argument},
        ),
    ]:
        assert client.request(method, params).error["message"].startswith("[POLICY DENIED]"), params
        assert server.received(method) == []


@pytest.mark.usefixtures("each_server_era")
def test_an_unknown_method_passes_only_if_allowed(serve, server, connect):
    client = connect(serve("default: allow", "--allow-method", "vendor/status").url)
    assert client.request("vendor/status", {"deep": True}).result["from"] == "recorder"
    assert server.received("vendor/status")[0].json["params"]["deep"] is True
    for method in ["vendor/reset", "Vendor/Status"]:
        assert client.request(method).error["code"] == -32601
        assert server.received(method) == []


def test_an_unknown_notification_passes_only_if_allowed(serve, server):
    session = serve("default: allow", "--allow-method", "notifications/vendor/yes").session()
    for method in ["notifications/vendor/no", "notifications/vendor/yes"]:
        assert session.post({"jsonrpc": "2.0", "method": method}).status == 202
    session.call("echo")
    assert [len(server.received(f"notifications/vendor/{end}")) for end in ("no", "yes")] == [0, 1]


def test_an_allowed_method_goes_to_the_server_that_allows_it(start, gateway_file, named):
    a = named("a").entry | {"allow_methods": ["vendor/reset"]}
    b = named("b").entry | {"allow_methods": ["vendor/reset", "vendor/status"]}
    gateway = start(gateway_file(a=a, b=b))
    together, alone = gateway.stateless(), Stateless(gateway.url_of("a"))
    assert together.request("vendor/status").result["from"] == "b"
    assert "/servers/" in together.request("vendor/reset").error["message"]
    assert alone.request("vendor/reset").result["from"] == "a"
    assert alone.request("vendor/status").error["code"] == -32601


@pytest.mark.usefixtures("each_transport")
def test_a_change_of_roots_reaches_the_server(serve, server):
    assert serve().session().post({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"}).status == 202
    wait_until(lambda: server.received("notifications/roots/list_changed"), "the notification")
