"""`Mcp-Param-*` headers, which mirror arguments. The recording server refuses a call whose headers are wrong."""

import base64
import json

import pytest

from harness import tool_call
from harness.approvals import Operator


def schema(**headers):
    types = {"region": "string", "shard": "integer", "dry": "boolean"}
    properties = {key: {"type": types[key], "x-mcp-header": header} for key, header in headers.items()}
    return {"type": "object", "properties": properties}


def wrapped(text):
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="


def mirrored(server):
    """The last call's."""
    headers = server.received("tools/call")[-1].headers
    return {name.removeprefix("mcp-param-"): it for name, it in headers.items() if name.startswith("mcp-param-")}


@pytest.fixture(autouse=True)
def query(server):
    tool = {"name": "query", "inputSchema": schema(region="Region", shard="Shard", dry="Dry")}
    server.configure(tools=[tool]).be("stateless-http")


def test_headers_that_agree_with_the_arguments_pass_and_so_do_unknown_ones(serve, server):
    headers = {"Mcp-Param-Region": "eu", "Mcp-Param-Shard": "7", "Mcp-Param-Dry": "true", "Mcp-Param-Other": "kept"}
    assert serve().stateless().post(tool_call("query", region="eu", shard=7, dry=True), headers).text == "ran query"
    assert mirrored(server) == {"region": "eu", "shard": "7", "dry": "true", "other": "kept"}


def test_an_approved_call_has_only_the_headers_of_its_arguments(start, gateway_file, server, tmp_path):
    policy = {"tools": {"query": {"rules": [{"action": "require_approval"}]}}}
    config = gateway_file(main=server.entry | {"policy": policy})
    config.write_text(json.dumps(json.loads(config.read_text()) | {"approvals": {"hold": 0}}))
    client, headers = start(config).stateless(), {"Mcp-Param-Region": "eu"}
    client.post(tool_call("query", region="eu"), headers)
    assert server.calls() == []
    Operator(tmp_path / "state").approve()
    assert client.post(tool_call("query", region="eu"), headers | {"Mcp-Param-Other": "unseen"}).text == "ran query"
    assert mirrored(server) == {"region": "eu"}


def test_headers_that_disagree_are_refused_and_cost_nothing(serve, server):
    client = serve("tools: {query: {rules: [{rate_limit: {max: 1, window: 600, scope: server}}]}}").stateless()
    for arguments, headers in [
        ({"region": "eu"}, {}),
        ({"region": "eu"}, {"Mcp-Param-Region": "us"}),
        ({"region": "eu"}, {"Mcp-Param-Region": "EU"}),
        ({"region": "eu"}, {"Mcp-Param-Region": wrapped("us")}),
        ({"region": "eu"}, {"Mcp-Param-Region": "=?base64?!?="}),
        ({"region": "eu"}, {"Mcp-Param-Region": "eu", "mcp-param-region": "us"}),
        ({}, {"Mcp-Param-Region": "us"}),
        ({"shard": 7}, {"Mcp-Param-Shard": "8"}),
        ({"dry": True}, {"Mcp-Param-Dry": "false"}),
    ]:
        reply = client.post(tool_call("query", **arguments), headers)
        assert (reply.status, reply.json.get("error", {}).get("code")) == (400, -32020), (arguments, headers)
    assert server.calls() == []
    assert client.post(tool_call("query", region="eu"), {"Mcp-Param-Region": wrapped("eu")}).text == "ran query"


def test_a_wrong_header_does_not_give_a_hidden_tool_away(serve):
    assert serve("hide: [query]").stateless().call("query", region="eu").outcome == "denied"


def test_headers_are_made_for_a_client_that_knows_none(serve, server):
    session = serve().session()
    assert session.call("query", region="eu", shard=-7, dry=False).text == "ran query"
    assert mirrored(server) == {"region": "eu", "shard": "-7", "dry": "false"}
    for awkward in ["zürich", " eu", "eu\r\nX-Injected: 1", wrapped("eu")]:
        assert session.call("query", region=awkward, shard=None).text == "ran query"
        assert mirrored(server) == {"region": wrapped(awkward)}


def test_headers_follow_a_rewrite_and_a_renaming(start, gateway_file, server, named, probe):
    rewriter = {"use": str(probe), "permit": {"rewrite": True}}
    client = start(gateway_file(db=server.entry | {"plugins": [rewriter]}, other=named("other").entry)).stateless()
    call = tool_call("db__query", region="secret", shard=7, probe={"do": "rewrite", "with": {"region": "hidden"}})
    assert client.post(call, {"Mcp-Param-Region": "secret", "Mcp-Param-Shard": "7"}).text == "ran query"
    assert mirrored(server) == {"region": "hidden"}
    assert server.received("tools/call")[0].headers["mcp-name"] == "query"


def test_a_call_refused_for_a_changed_schema_is_sent_again_with_the_new_headers(serve, server):
    session = serve().session()
    assert session.call("grow", name="query", inputSchema=schema(region="Place"), quietly=True).outcome == "ran"
    assert session.call("query", region="eu").text == "ran query"
    assert mirrored(server) == {"place": "eu"}


def test_a_tool_with_an_invalid_annotation_is_not_listed(serve):
    client = serve().stateless()
    for name, headers in {"spaced": {"region": "a b"}, "twice": {"region": "A", "dry": "a"}, "good": {}}.items():
        client.call("grow", name=name, inputSchema=schema(**headers))
    assert {"spaced", "twice", "good"} & set(client.tools()) == {"good"}
