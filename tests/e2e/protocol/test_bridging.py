"""What changes in a message when the client and the server are of different revisions."""

import json

import pytest

from harness import IO, STATELESS, Session, Stateless, tool_call

AUDIO = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
LINK = {"type": "resource_link", "uri": "file:///report", "name": "report"}


def answering(**member):
    return tool_call("reply", member=json.dumps(member)[1:-1])


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_stateless_server_is_told_about_the_session_with_each_request(serve, server, transport):
    server.be(f"stateless-{transport}")
    session = Session(serve().url, capabilities={"elicitation": {"form": {}}})
    assert session.server["serverInfo"]["name"] == "recorder"
    assert session.request("ping").result == {}
    reply = session.request("tools/call", {"name": "echo", "_meta": {"vendor/trace": "abc"}})
    assert reply.result == {"content": [{"type": "text", "text": "ran echo"}]}
    assert session.request("tools/list").result.keys() == {"tools"}
    assert server.received("tools/call")[0].json["params"]["_meta"] == {
        "vendor/trace": "abc",
        IO + "protocolVersion": STATELESS,
        IO + "clientCapabilities": {"elicitation": {"form": {}}},
        IO + "clientInfo": {"name": "tests", "version": "1"},
        # A session gets logs without asking.
        IO + "logLevel": "info",
    }
    assert server.received("ping") == server.received("notifications/initialized") == []


@pytest.mark.usefixtures("each_transport")
def test_a_stateless_client_gets_what_a_session_based_server_leaves_out(serve, server):
    client = serve().stateless()
    assert STATELESS in client.server["supportedVersions"]
    read = {"uri": "file:///public/readme"}
    for method in ["server/discover", "tools/list", "prompts/list", "resources/templates/list", "resources/read"]:
        result = client.request(method, read if method == "resources/read" else None).result
        assert (result["resultType"], result["ttlMs"], result["cacheScope"]) == ("complete", 0, "private"), method

    result = client.request("tools/call", {"name": "echo", "_meta": {"vendor/trace": "abc"}}).result
    assert (result["resultType"], result["_meta"][IO + "serverInfo"]["name"]) == ("complete", "recorder")
    assert server.received("tools/call")[0].json["params"]["_meta"] == {"vendor/trace": "abc"}
    assert client.request("resources/read", {"uri": "file:///missing"}).error["code"] == -32602


def test_a_session_based_server_has_one_session_for_each_set_of_capabilities(serve, server):
    gateway = serve()
    for capabilities in [{}, {"sampling": {}}, {}, {"sampling": {}}]:
        assert Stateless(gateway.url, capabilities).call("echo").text == "ran echo"
    assert [each.json["params"]["capabilities"] for each in server.received("initialize")] == [{}, {"sampling": {}}]


@pytest.mark.usefixtures("each_server_era")
def test_a_stateless_client_gets_a_denial_as_a_complete_result(serve):
    result = serve("default: deny").stateless().call("wipe").result
    assert (result["resultType"], result["isError"]) == ("complete", True)


def test_a_filtered_list_is_never_public(serve, server):
    server.be("stateless-http")
    assert serve("hide: [secret]").stateless().request("tools/list").result["cacheScope"] == "private"


def test_content_is_downgraded_as_far_as_the_client_needs(serve, server):
    server.be("stateless-http")
    gateway = serve()
    call = answering(result={"resultType": "complete", "content": [AUDIO, LINK]})
    for version, kept in [("2024-11-05", []), ("2025-03-26", [AUDIO]), ("2025-06-18", [AUDIO, LINK])]:
        content = gateway.session(version).post(call).result["content"]
        assert len(content) == 2
        assert [block for block in content if block["type"] != "text"] == kept
        assert LINK["uri"] in json.dumps(content)


def test_a_session_gets_only_objects_as_structured_content(serve, server):
    schemas = {"numbers": {"type": "array"}, "record": {"type": "object"}}
    tools = [{"name": name, "inputSchema": {"type": "object"}, "outputSchema": it} for name, it in schemas.items()]
    server.configure(tools=tools).be("stateless-http")
    gateway = serve()
    call = answering(result={"resultType": "complete", "content": [], "structuredContent": [1, 2]})
    for client, content, listed in [
        (gateway.stateless(), [1, 2], list(schemas.values())),
        (gateway.session(), {"result": [1, 2]}, [None, schemas["record"]]),
    ]:
        assert client.post(call).result["structuredContent"] == content
        assert [tool.get("outputSchema") for tool in client.request("tools/list").result["tools"][-2:]] == listed


def test_a_stateless_servers_404_does_not_end_a_session(serve, server):
    server.be("stateless-http")
    session = serve().session()
    reply = session.call("reply", member='"error":{"code":-32601,"message":"no"}', http_status=404)
    assert (reply.status, reply.error["code"]) == (200, -32601)
    assert session.call("echo").text == "ran echo"


def test_a_result_of_an_unknown_type_is_not_passed_to_a_session(serve, server):
    server.be("stateless-http")
    assert serve().session().post(answering(result={"resultType": "later", "content": []})).error


def test_a_demand_to_visit_a_url_becomes_a_round(serve):
    visit = {"mode": "url", "url": "https://example.com/login", "message": "Log in"}
    data = {"elicitations": [visit | {"elicitationId": "1"}]}
    call = answering(error={"code": -32042, "message": "Log in first", "data": data})
    gateway = serve()
    asked = gateway.stateless().post(call).result
    assert asked["resultType"] == "input_required"
    assert list(asked["inputRequests"].values()) == [{"method": "elicitation/create", "params": visit}]
    assert Stateless(gateway.url, {}).post(call).error["code"] != -32042
    assert gateway.session().post(call).error["code"] == -32042


@pytest.mark.usefixtures("each_transport")
def test_a_servers_ping_is_answered_for_a_stateless_client(serve):
    assert serve().stateless().call("ask", questions=[{"method": "ping"}]).text == "[{}]"
