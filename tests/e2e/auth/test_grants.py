"""What a grant may do at a running gateway, and what is left of it after a change."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness import (
    IO,
    TOOLS,
    accept,
    elicitation,
    initialize,
    is_running,
    message,
    post,
    tool_call,
    wait_until,
)
from harness.grants import Grants, GrantSession, GrantStateless, bearer
from harness.wire import exchange, messages

TAKES_TASKS = {"extensions": {IO + "tasks": {}}}
PUBLIC = "file:///public/readme"


@pytest.fixture
def grants(tmp_path):
    return Grants(tmp_path / "state")


@pytest.fixture(params=[GrantSession, GrantStateless])
def connect(request):
    """Runs the test once for each era of client. Takes a URL and a token."""
    return request.param


def alter(grants, sql):
    with closing(sqlite3.connect(grants.state / "state.db")) as database, database:
        database.execute(sql)


def test_a_new_token_works_at_once_and_the_first_grant_shuts_out_the_anonymous(serve, server, grants):
    server.listen()
    gateway = serve()
    assert gateway.stateless().call("echo").outcome == "ran"
    grants.create("unused")
    wait_until(lambda: gateway.stateless().request("tools/list").status == 401, "the anonymous to be refused")
    tokens = []
    for name in "abcde":
        tokens.append(grants.create(name))
        assert GrantStateless(gateway.url, tokens[-1]).call("echo").outcome == "ran"
    for wrong in ["wkt_" + "0" * 64, tokens[0][:-1], tokens[0] + "0", "other"]:
        assert GrantStateless(gateway.url, wrong).call("echo").status == 401
    for name in ["unused", *"abcde"]:
        grants.revoke(name)
    assert gateway.stateless().call("echo").status == 401
    assert [row["grant_name"] for row in gateway.audit() if row["name"] == "echo"] == ["local", *"abcde"]
    assert not any("wkt_" in str(each.headers) for each in server.received())
    assert "wkt_" not in gateway.log


def test_revoking_ends_a_grants_streams_and_processes_and_nobody_elses(serve, server, grants, connect):
    url = serve().url
    gone, other = connect(url, grants.create("gone")), connect(url, grants.create("other"))
    pids = [json.loads(client.call("identify").text)["pid"] for client in (gone, other)]
    with gone.follow() as events:
        grants.revoke("gone")
        assert not any("method" in event for event in events)
    assert gone.call("echo").status == 401
    wait_until(lambda: not is_running(pids[0]), "the grant's process to end")
    assert json.loads(other.call("identify").text)["pid"] == pids[1]


def test_expiry_ends_streams_and_sessions(serve, grants):
    url = serve().url
    session = GrantSession(url, grants.create("ci"))
    session.token = grants.rotate("ci", "--expires", "4s")
    with session.stream() as events:
        assert list(events) == []
    assert session.call("echo").status == 401
    session.token = grants.rotate("ci", "--expires", "1h")
    assert session.call("echo").status == 404
    assert GrantSession(url, session.token).call("echo").outcome == "ran"


def test_a_session_goes_on_with_the_new_token_alone(serve, grants):
    session = GrantSession(serve().url, grants.create("ci"))
    pid = json.loads(session.call("identify").text)["pid"]
    with session.stream() as events:
        new = grants.rotate("ci")
        assert list(events) == []
    assert session.call("echo").status == 401
    session.token = new
    assert json.loads(session.call("identify").text)["pid"] == pid


def test_an_sse_stream_belongs_to_its_grant_and_ends_with_it(serve, grants):
    origin = serve().url.removesuffix("/mcp")
    owner, other = bearer(grants.create("owner", policy="hide: [wipe]")), bearer(grants.create("other"))
    with exchange("GET", f"{origin}/sse", None, owner) as stream:
        events = messages(stream)
        address = origin + next(events).decode()
        assert post(address, initialize("2024-11-05"), other).status == 404
        for request in [initialize("2024-11-05"), tool_call("wipe")]:
            assert post(address, request, owner).status == 202
            answer = json.loads(next(events))
        assert answer["result"]["isError"]
        grants.revoke("owner")
        assert list(events) == []


def test_a_grants_policy_comes_on_top_and_survives_a_reload(serve, server, grants, connect):
    gateway = serve("tools: {pay: {rules: [{action: deny}]}}")
    policy = "hide: [secret]\ntools: {pay: {rules: []}, wipe: {rules: [{action: deny}]}}"
    strict, free = (
        connect(gateway.url, grants.create("strict", policy=policy)),
        connect(gateway.url, grants.create("free")),
    )
    assert (strict.tools(), free.tools()) == ([tool for tool in TOOLS if tool != "secret"], TOOLS)
    tools = ["pay", "wipe", "secret", "echo"]
    assert [strict.call(tool).outcome for tool in tools] == ["denied", "denied", "denied", "ran"]
    assert [free.call(tool).outcome for tool in tools] == ["denied", "ran", "ran", "ran"]
    with gateway.reloads():
        gateway.config.write_text("default: allow")
    assert [strict.call(tool).outcome for tool in tools] == ["ran", "denied", "denied", "ran"]


def test_a_grants_policy_runs_after_the_servers_and_before_the_plugins(start, folder, server, grants):
    def denying(*tools):
        return {"tools": {tool: {"rules": [{"action": "deny"}]} for tool in tools}}

    last = {"use": "rules", "name": "last", "config": denying("echo", "pay", "wipe")}
    config = {"servers": {"main": server.entry | {"policy": denying("echo")}}, "plugins": [last]}
    (folder / "gateway.json").write_text(json.dumps(config))
    gateway = start(folder / "gateway.json")
    client = GrantStateless(gateway.url, grants.create("ci", policy=json.dumps(denying("echo", "pay"))))
    assert [client.call(tool).outcome for tool in ["echo", "pay", "wipe"]] == ["denied"] * 3
    assert [row["plugin"] for row in gateway.audit() if row["kind"] == "tool"] == ["rules", "grant:ci", "last"]


def test_a_policy_that_no_longer_loads_shuts_its_grant_out(serve, server, grants):
    token = grants.create("ci", policy="default: allow")
    alter(grants, """UPDATE grants SET policy = '{"tols": {}}'""")
    gateway = serve()
    assert GrantStateless(gateway.url, token).call("echo").status == 503
    gateway.wait_for("its policy cannot be loaded")
    assert server.calls() == []
    assert GrantStateless(gateway.url, grants.create("other")).call("echo").outcome == "ran"


def test_nobody_is_admitted_while_the_grants_cannot_be_read(serve, grants):
    gateway = serve()
    session = GrantSession(gateway.url, grants.create("ci"))
    with session.stream() as events:
        alter(grants, "ALTER TABLE grants RENAME TO away")
        wait_until(lambda: session.request("ping").status == 503, "a refusal")
        assert list(events) == []
    alter(grants, "ALTER TABLE away RENAME TO grants")
    assert GrantSession(gateway.url, session.token).call("echo").outcome == "ran"


def test_a_limited_grant_reaches_only_its_servers_under_the_usual_names(start, gateway_file, named, grants, connect):
    a, b = named("a"), named("b")
    config = {"a": a.entry, "b": b.entry | {"allow_methods": ["vendor/status", "notifications/vendor/x"]}}
    gateway = start(gateway_file(**config))
    client = connect(gateway.url, grants.create("ci", "--server", "a", "--server", "later"))
    assert client.server["capabilities"]["tools"]["listChanged"]
    assert "## b" not in client.server.get("instructions", "")
    assert client.tools() == [f"a__{tool}" for tool in TOOLS]
    assert client.call("a__echo").outcome == "ran"
    for name in ["b__echo", "echo"]:
        assert client.call(name).error["code"] == -32602
    assert client.request("prompts/get", {"name": "b__greet"}).error["code"] == -32602
    assert all(it["name"].startswith("a__") for it in client.request("prompts/list").result["prompts"])
    assert client.request("resources/read", {"uri": PUBLIC}).result["contents"]
    assert client.request("vendor/status").error["code"] == -32601
    if connect is GrantSession:
        assert client.post({"jsonrpc": "2.0", "method": "notifications/vendor/x"}).status == 202
        assert client.request("logging/setLevel", {"level": "debug"}).result == {}
    assert connect(gateway.url_of("a"), client.token).call("echo").outcome == "ran"
    assert post(gateway.url_of("b"), initialize(), bearer(client.token)).status == 403

    with client.follow(PUBLIC) as events:
        with gateway.reloads():
            gateway_file(**config, later=named("later").entry)
        assert next(events)["method"].endswith("/list_changed")
    assert {tool.split("__")[0] for tool in client.tools()} == {"a", "later"}
    assert b.received() == []


def test_what_a_grant_is_shown_is_never_cached_for_others(serve, server, grants):
    server.be("stateless-http")
    gateway = serve()
    cached = [("server/discover", None), ("resources/read", {"uri": PUBLIC}), ("prompts/list", None)]
    assert "public" in [gateway.stateless().request(*each).result["cacheScope"] for each in cached]
    client = GrantStateless(gateway.url, grants.create("ci"))
    assert {client.request(*each).result["cacheScope"] for each in cached} == {"private"}


def test_sessions_tasks_and_request_states_are_their_grants_alone(serve, server, grants):
    server.be("stateless-http")
    url, tokens = serve().url, [grants.create("owner"), grants.create("other")]
    session = GrantSession(url, tokens[0])
    for verb, body in [("POST", message("ping")), ("GET", None), ("DELETE", None)]:
        assert session.post(body, bearer(tokens[1]), verb).status == 404
    assert session.call("echo").outcome == "ran"

    owner, other = (GrantStateless(url, token, TAKES_TASKS) for token in tokens)
    task = {"taskId": owner.call("task").result["taskId"]}
    for method in ["tasks/get", "tasks/update", "tasks/cancel"]:
        assert other.request(method, task).error["code"] == -32602
    with other.listen(taskIds=[task["taskId"]]):
        assert not other.agreed.get("taskIds")
    assert owner.request("tasks/get", task).result["status"] == "completed"

    owner, other = (GrantStateless(url, token) for token in tokens)
    call = tool_call("ask", questions=[elicitation("sure?")])
    second = owner.next_round(call, owner.post(call), accept)
    assert other.post(second).error["code"] == -32602
    assert owner.post(second).outcome == "ran"


def test_each_grant_has_its_own_quota_and_rotation_does_not_refill_it(serve, grants):
    url = serve("tools: {echo: {rules: [{rate_limit: {max: 2, window: 600, scope: grant}}]}}").url
    once = "tools: {pay: {rules: [{rate_limit: {max: 1, window: 600, scope: global}}]}}"
    for name in ["one", "two"]:
        client = GrantStateless(url, grants.create(name, policy=once))
        assert client.outcomes("echo", 3) == ["ran", "ran", "limited"]
        assert client.outcomes("pay", 2) == ["ran", "limited"]
    client.token = grants.rotate("two")
    assert [client.call(tool).outcome for tool in ["echo", "pay"]] == ["limited"] * 2


def test_over_stdio_a_grant_outlasts_a_rotation_and_ends_when_revoked(wrap, server, grants, tmp_path):
    grants.create("ci", policy="hide: [wipe]")
    client = wrap("default: allow", "--grant", "ci").initialize()
    grants.rotate("ci")
    assert [client.call(tool).outcome for tool in ["echo", "wipe"]] == ["ran", "denied"]
    client.send(tool_call("hold", until=str(tmp_path / "never")))
    wait_until(lambda: "hold" in server.calls(), "the call to arrive")
    grants.revoke("ci")
    assert "error" in client.receive()
    assert client.wait() == 1
    assert "no longer active" in client.whole_log()


def test_over_stdio_a_grant_that_is_of_no_use_starts_no_server(wrap, server, grants):
    grants.create("elsewhere", "--server", "other")
    for flags, cause in [
        (["--grant", "nobody"], "no active grant"),
        (["--grant", "elsewhere"], "none of these servers"),
        (["--grant", "elsewhere", "--transport", "http"], "--grant is for stdio"),
    ]:
        client = wrap("default: allow", *flags)
        assert client.wait() != 0
        assert cause in client.whole_log()
    assert server.received() == []
