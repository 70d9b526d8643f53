"""Finding out, without being told, what a server and a client speak."""

import pytest

from harness import IO, STATELESS, Session, initialize, message, post, tool_call

SESSION_REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]


@pytest.mark.usefixtures("each_server")
def test_any_client_reaches_any_server_through_the_policy(serve, server, connect):
    client = connect(serve("hide: [secret]").url)
    assert client.server["instructions"] == "How to use recorder"
    assert {"tools", "resources", "prompts", "completions"} <= client.server["capabilities"].keys()
    assert {"echo", "secret", "finish"} & set(client.tools()) == {"echo", "finish"}
    assert client.call("echo").text == "ran echo"
    denied = client.call("secret")
    assert (denied.outcome, denied.result["isError"]) == ("denied", True)
    assert server.calls() == ["echo"]

    assert client.request("resources/read", {"uri": "file:///public/readme"}).result["contents"]
    assert client.request("prompts/get", {"name": "greet"}).result["messages"]
    completing = {"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "who", "value": ""}}
    assert client.request("completion/complete", completing).result["completion"] == {"values": ["recorder"]}

    reply = client.request("tools/call", {"name": "progress", "_meta": {"progressToken": 7}})
    assert reply.notices == [{"progressToken": 7, "progress": step} for step in (1, 2)]


@pytest.mark.usefixtures("each_transport")
def test_a_session_can_be_of_any_revision(serve):
    gateway = serve()
    for version in SESSION_REVISIONS:
        session = gateway.session(version)
        assert (session.server["protocolVersion"], session.call("echo").text) == (version, "ran echo")


@pytest.mark.parametrize("version", SESSION_REVISIONS[:-1])
def test_a_server_can_be_of_any_revision(serve, server, connect, version):
    server.configure(version=version).listen()
    assert connect(serve().url).call("echo").text == "ran echo"
    assert server.received("tools/call")[0].headers["mcp-protocol-version"] == version


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_server_of_both_eras_is_spoken_to_in_the_clients_own(serve, server, transport):
    server.be(f"both-{transport}")
    gateway = serve()
    for client in [gateway.session(), gateway.stateless(), gateway.session()]:
        assert client.call("echo").text == "ran echo"
    assert [STATELESS.encode() in call.body for call in server.received("tools/call")] == [False, True, False]


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_server_that_ignores_discovery_gets_a_session(serve, server, transport):
    server.configure(ignores=["server/discover"]).be(f"both-{transport}")
    client = serve().stateless()
    assert client.outcomes("echo", 2) == ["ran", "ran"]
    assert [len(server.received(method)) for method in ("server/discover", "initialize")] == [1, 1]


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_server_without_sessions_may_be_slow_to_say_what_it_speaks(serve, server, transport):
    server.configure(discovery_delay=2.2).be(f"stateless-{transport}")
    assert serve().session().call("echo").text == "ran echo"


def test_a_server_that_discovery_kills_is_started_again_and_not_probed_twice(serve, server):
    server.configure(dies_on=["server/discover"])
    client = serve().stateless()
    assert client.call("echo").text == "ran echo"
    assert client.call("crash").error
    assert client.call("echo").text == "ran echo"
    assert len(server.received("server/discover")) == 1


@pytest.mark.parametrize("era", ["session", "stateless", "both"])
def test_a_server_that_starts_slower_than_the_probe_waits_is_not_mistaken(serve, server, era):
    server.configure(era=era, start_delay=2.2)
    assert serve().stateless().call("echo").text == "ran echo"
    [call] = server.received("tools/call")
    assert (STATELESS.encode() in call.body) == (era != "session")


@pytest.mark.parametrize("kind", ["session-http", "session-sse", "stateless-http"])
def test_a_call_is_never_the_probe(serve, server, connect, kind):
    server.be(kind)
    assert connect(serve().url).call("pay").text == "ran pay"
    assert server.received()[0].json["method"] == ("initialize" if connect is Session else "server/discover")
    assert server.calls() == ["pay"]


@pytest.mark.parametrize("status", [401, 403, 429])
def test_a_refusal_that_says_nothing_of_the_era_ends_the_search(serve, server, status):
    server.configure(refuses_with=status).listen()
    gateway = serve()
    for reply in [post(gateway.url, initialize()), gateway.stateless().request("server/discover")]:
        assert str(status) in reply.error["message"]
    assert [each.json.get("method") for each in server.received()] == ["initialize", "server/discover"]


def test_a_transport_that_is_named_is_the_only_one_tried(start, gateway_file, named):
    old, misnamed = named("old").be("session-sse"), named("misnamed").be("session-sse")
    gateway = start(gateway_file(old=old.entry | {"transport": "sse"}, misnamed=misnamed.entry | {"transport": "http"}))
    client = gateway.session()
    assert client.call("old__echo").text == "ran echo"
    assert client.call("misnamed__echo").error
    assert old.received()[0].verb == "GET"
    assert {each.verb for each in misnamed.received()} == {"POST"}


def test_a_bad_stateless_request_gets_the_error_that_the_specification_names(serve, server):
    gateway = serve()
    client = gateway.stateless()
    for header in ["Mcp-Method", "Mcp-Name", "MCP-Protocol-Version"]:
        for value in [None, "2025-11-25"]:
            reply = client.post(tool_call("wipe"), {header: value})
            assert (reply.status, reply.error["code"]) == (400, -32020), (header, value)

    reply = client.request("tools/call", {"name": "wipe", "_meta": {IO + "protocolVersion": "2099-01-01"}})
    assert (reply.status, reply.error["code"], reply.error["data"]["requested"]) == (400, -32022, "2099-01-01")
    assert STATELESS in reply.error["data"]["supported"]

    body, headers = client.dress(tool_call("wipe"))
    del body["params"]["_meta"][IO + "clientCapabilities"]
    reply = post(gateway.url, body, headers)
    assert (reply.status, reply.error["code"]) == (400, -32602)

    for method in ["ping", "logging/setLevel", "resources/subscribe"]:
        reply = client.post(message(method))
        assert (reply.status, reply.error["code"]) == (404, -32601), method
    assert server.calls() == []
