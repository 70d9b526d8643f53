"""One client's requests, spread over several gateways on one Redis."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Stateless, accept, elicitation, message, rename_over, tool_call, wait_until, wicket
from harness.grants import GrantSession

pytest_plugins = ["harness.redis"]

ALLOW = {"default": "allow"}
README = "file:///public/readme"
NOTE = {"method": "notifications/message", "params": {"level": "error", "data": "from the server"}}


@pytest.fixture
def fleet(start, folder, server, redis):
    """Starts gateways in front of `server`, which is reached over HTTP unless `kind` says otherwise."""

    def fleet(size=2, kind="session-http", policy=ALLOW, flags=(), **settings):
        if not server.process:
            server.be(kind)
        config = folder / "gateway.json"
        if not config.exists():
            rename_over(config, json.dumps({"servers": {"shop": server.entry | {"policy": policy}}, **settings}))
        return [start(config, *redis.flags, *flags) for _ in range(size)]

    return fleet


@pytest.fixture
def command(redis):
    def command(*words):
        done = wicket(*words, *redis.flags)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return command


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as pool:
        yield pool


def at(gateway, client):
    """The same client, whose requests now reach `gateway`."""
    moved = copy.copy(client)
    moved.url = gateway.url
    return moved


def upstream_sessions(server):
    """The server's session of each call, in order."""
    return [each.headers["mcp-session-id"] for each in server.received("tools/call")]


def deleted(server):
    return {each.headers["mcp-session-id"] for each in server.received() if each.verb == "DELETE"}


def records(redis):
    return redis.command("KEYS", "*session:*")


def test_every_gateway_serves_a_session_through_one_session_at_the_server(fleet, server):
    gateways = fleet(3)
    client = gateways[0].session()
    assert [at(gateway, client).call("echo").text for gateway in gateways * 2] == ["ran echo"] * 6
    assert len(server.received("initialize")) == len(set(upstream_sessions(server))) == 1
    ids = [each.json["id"] for each in server.received() if "id" in each.json]
    assert len(ids) == len(set(ids)) and max(ids) < 10**14


def test_requests_that_reach_a_gateway_together_share_one_copy(fleet, server, pool):
    first, second = fleet()
    client = at(second, first.session())
    assert set(pool.map(lambda _: client.call("echo").text, range(8))) == {"ran echo"}
    assert len(server.received("ping")) == len(server.received("initialize")) == 1


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_session_outlives_the_gateway_that_opened_it(fleet, server, ending):
    first, second = fleet()
    client = first.session("2025-03-26")
    client.call("echo")
    getattr(first.popen, ending)()
    first.wait()
    # Only that revision has batches.
    [answer] = at(second, client).post([tool_call("echo")]).json
    assert answer["result"]["content"][0]["text"] == "ran echo"
    assert len(set(upstream_sessions(server))) == 1 and not deleted(server)


def test_a_session_to_a_stateless_server_moves_with_its_log_level(fleet):
    first, second, third = fleet(3, "stateless-http")
    client = first.session()
    at(second, client).set_log_level("debug")
    assert len(at(third, client).call("log").notices) == 2
    wait_until(lambda: len(client.call("log").notices) == 2, "the first gateway to learn the level")


def test_the_store_does_not_hold_the_sessions_secret(fleet, redis):
    secret = fleet(1)[0].session().headers["Mcp-Session-Id"]
    [record] = records(redis)
    assert secret not in record + "".join(redis.command("HGETALL", record))


def test_a_copy_is_served_without_its_record_being_read(fleet, redis):
    first, second = fleet()
    client = at(second, first.session())
    client.call("echo")
    [record] = records(redis)
    redis.command("HSET", record, "opening", "unreadable")
    assert client.call("echo").text == "ran echo"
    refused = at(fleet(1)[0], client).call("echo")
    assert refused.status == 503 and "cannot read its record" in refused.error["message"]


def test_only_its_owner_finds_a_session_and_only_at_its_endpoint(fleet, command):
    owner, other = (command("grant", "create", name).strip() for name in ("owner", "other"))
    first, second = fleet()
    client = at(second, GrantSession(first.url, owner))
    stranger, astray = copy.copy(client), copy.copy(client)
    stranger.token, astray.url = other, second.url_of("shop")
    for _ in ("before the gateway has a copy", "and after"):
        assert (stranger.call("echo").status, astray.call("echo").status) == (404, 404)
        assert client.call("echo").text == "ran echo"
    assert client.post(tool_call("echo"), {"Mcp-Session-Id": "0" * 32}).status == 404


def test_a_sessions_quota_is_one_counter(fleet):
    rule = {"name": "few", "rate_limit": {"max": 3, "window": 600, "scope": "session"}}
    gateways = fleet(policy={"tools": {"echo": {"rules": [rule]}}})
    client = gateways[0].session()
    assert [at(gateway, client).call("echo").outcome for gateway in gateways * 2] == ["ran"] * 3 + ["limited"]
    assert gateways[1].session().call("echo").outcome == "ran"


def test_delete_ends_a_session_everywhere(fleet, server, redis):
    first, second, third = fleet(3)
    client = first.session()
    client.call("echo")
    with client.stream() as events:
        assert at(second, client).close().status == 200
        assert list(events) == []
    assert [at(gateway, client).call("echo").status for gateway in (first, second, third)] == [404] * 3
    wait_until(lambda: deleted(server) == set(upstream_sessions(server)), "the server's session to end")
    assert not records(redis)


def test_delete_reaches_the_server_when_no_gateway_has_a_copy(fleet, server):
    first, second = fleet()
    client = first.session()
    client.call("echo")
    first.stop()
    assert at(second, client).close().status == 200
    wait_until(lambda: deleted(server) == set(upstream_sessions(server)), "the server's session to end")


def test_a_session_expires_only_when_it_is_idle_everywhere(fleet, server, redis):
    first, second = fleet(limits={"session_idle": "2s"})
    busy = first.session()
    with at(second, busy).stream():
        busy.call("echo")
        first.session().call("echo")
        kept, idle = upstream_sessions(server)
        assert wait_until(lambda: deleted(server), "the idle session to expire") == {idle}
        assert busy.call("echo").text == "ran echo"
    wait_until(lambda: kept in deleted(server), "the other to expire")
    assert not records(redis)
    wait_until(lambda: {at(gateway, busy).request("ping").status for gateway in (first, second)} == {404}, "its end")


def test_revoking_a_grant_ends_its_sessions_at_the_server(fleet, command, server, redis):
    token = command("grant", "create", "agent").strip()
    first, second = fleet()
    client = at(second, GrantSession(first.url, token))
    client.call("echo")
    command("grant", "revoke", "agent")
    wait_until(lambda: deleted(server) == set(upstream_sessions(server)), "the server's session to end")
    wait_until(lambda: not records(redis), "the record to go")


def test_gateways_agree_on_the_session_that_replaces_one_the_server_forgot(fleet, server, pool):
    gateways = fleet(3)
    client = gateways[0].session()
    clients = [at(gateway, client) for gateway in gateways]
    assert [each.call("echo").text for each in clients] == ["ran echo"] * 3
    server.restart()
    assert list(pool.map(lambda each: each.call("echo").text, clients)) == ["ran echo"] * 3
    assert [each.call("echo").text for each in clients] == ["ran echo"] * 3
    old, *_, new = upstream_sessions(server)
    assert old != new and upstream_sessions(server)[-3:] == [new] * 3 and new not in deleted(server)


@pytest.mark.parametrize("kind", ["session-http", "stateless-http"])
def test_an_answer_finds_the_gateway_that_asked(fleet, kind):
    first, second = fleet(kind=kind)
    here = first.session()
    there = at(second, here)
    with (
        here.stream(tool_call("ask", questions=[elicitation("one")])) as one,
        there.stream(tool_call("ask", questions=[elicitation("two")])) as two,
    ):
        for client, question in [(there, next(one)), (here, next(two))]:
            assert client.answer(question, accept(question)).status == 202
        got = [json.loads(next(events)["result"]["content"][0]["text"]) for events in (one, two)]
    assert [answer["content"]["to"] for [answer] in got] == ["one", "two"]


def test_an_answer_too_large_to_pass_on_is_refused_and_can_be_given_again(fleet):
    first, second = fleet()
    client = first.session()
    with client.stream(tool_call("ask", questions=[elicitation("one")])) as events:
        question = next(events)
        refused = at(second, client).answer(question, {"action": "accept", "content": {"to": "x" * (4 << 20)}})
        assert refused.status == 413 and "another gateway" in refused.error["message"]
        at(second, client).answer(question, accept(question))
        assert "one" in next(events)["result"]["content"][0]["text"]


def test_a_cancellation_finds_the_gateway_that_runs_the_call(fleet, server, pool, tmp_path):
    first, second = fleet()
    client = first.session()
    call = tool_call("hold", until=str(tmp_path / "never"))
    running = pool.submit(client.post, call)
    [sent] = wait_until(lambda: server.received("tools/call"), "the call")
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": call["id"]}}
    assert at(second, client).post(cancel).status == 202
    assert not running.result().raw
    assert wait_until(server.cancelled, "the cancellation") == [sent.json["id"]]


def test_the_standing_stream_gets_what_the_server_tells_another_gateway(fleet, server):
    first, second, third = fleet(3)
    client = first.session()
    # The recorder speaks on the newest of its streams, which is the third gateway's.
    for count, gateway in enumerate((first, second, third), 1):
        at(gateway, client).call("echo")
        wait_until(lambda count=count: sum(each.verb == "GET" for each in server.received()) == count, "its stream")
    client.call("announce", **NOTE)
    with client.stream() as earlier:
        assert next(earlier)["params"] == NOTE["params"]
        client.call("announce", **NOTE)
        assert next(earlier)["params"] == NOTE["params"]
        with at(second, client).stream() as later:
            assert list(earlier) == []
            client.call("announce", **NOTE)
            assert next(later)["params"] == NOTE["params"]


def test_a_change_of_tools_heard_by_one_gateway_is_known_to_all(fleet, server):
    first, second = fleet()
    client = first.session()
    at(second, client).call("echo")
    client.call("echo")
    client.call("grow", name="fresh")
    lists = len(server.received("tools/list"))
    wait_until(
        lambda: at(second, client).call("echo") and len(server.received("tools/list")) > lists, "a new list there"
    )


def test_unsubscribing_works_at_another_gateway(fleet, server):
    first, second = fleet()
    client = first.session()
    assert client.request("resources/subscribe", {"uri": README}).result == {}
    assert at(second, client).request("resources/unsubscribe", {"uri": README}).result == {}
    wait_until(lambda: server.received("resources/unsubscribe"), "the server to hear")


@pytest.mark.parametrize("outage", ["kill", "stall"])
def test_an_outage_of_redis_ends_no_session(fleet, server, redis, outage):
    first, second = fleet()
    client = first.session()
    getattr(redis, outage)()
    assert at(second, client).call("echo").status == 503
    redis.start() if outage == "kill" else redis.resume()
    for gateway in (second, first):
        assert wait_until(lambda to=gateway: {at(to, client).request("ping").status} - {503}, "an answer") == {200}
    assert len(server.received("initialize")) == 1 and not deleted(server)


def test_delete_is_refused_while_the_others_cannot_be_told(fleet, server, redis):
    client = fleet(1)[0].session()
    redis.kill()
    assert client.close().status == 503
    redis.start()
    assert wait_until(lambda: {client.close().status} - {503}, "an answer") == {200}


def test_a_session_opened_in_an_outage_is_shared_afterwards(fleet, server, redis):
    first, second = fleet(flags=["--allow-anonymous"])
    redis.kill()
    client = first.session()
    redis.start()
    wait_until(lambda: records(redis), "the record")
    assert wait_until(lambda: {at(second, client).request("ping").status} - {503}, "an answer") == {200}
    assert len(server.received("initialize")) == 1


def test_a_grants_session_survives_an_outage_in_which_the_gateway_drops_its_copy(fleet, command, server, redis):
    token = command("grant", "create", "agent").strip()
    [gateway] = fleet(1)
    client = GrantSession(gateway.url, token)
    client.call("echo")
    with client.stream() as events:
        redis.kill()
        assert list(events) == []
    redis.start()
    wait_until(lambda: client.request("ping").status != 503, "the store")
    wait_until(lambda: client.call("echo").outcome == "ran", "a call to run")
    assert len(set(upstream_sessions(server))) == 1 and not deleted(server)


@pytest.mark.parametrize("kind", ["session-stdio", "session-sse"])
def test_a_session_that_cannot_move_says_so_until_its_gateway_is_gone(fleet, server, kind):
    first, second = fleet(kind=kind)
    client = first.session()
    refused = at(second, client).call("echo")
    assert refused.status == 421 and "load balancer" in refused.error["message"]
    assert server.calls() == []
    assert client.call("echo").text == "ran echo"
    first.popen.kill()
    wait_until(lambda: at(second, client).call("echo").status == 404, "the session to end")
    assert server.calls() == ["echo"]


def test_a_parked_call_is_refused_elsewhere_and_goes_on_at_its_gateway(fleet, server):
    first, second = fleet(kind="stateless-http")
    client, call = Stateless(first.url), tool_call("ask", questions=[elicitation("one")])
    following = client.next_round(call, client.post(call), accept)
    assert "another gateway" in at(second, client).post(following).error["message"]
    assert server.calls() == ["ask"]
    assert "one" in client.post(following).text


def test_a_task_is_known_only_to_its_gateway(fleet):
    first, second = fleet()
    client = first.session()
    task = {"taskId": client.request("tools/call", {"name": "task", "task": {}}).result["task"]["taskId"]}
    assert "another gateway" in at(second, client).request("tasks/get", task).error["message"]
    assert client.request("tasks/get", task).result["taskId"] == task["taskId"]


ASK = {"tools": {"pay": {"rules": [{"name": "spending", "action": "require_approval"}]}}}


def approve(command):
    [approval] = wait_until(lambda: json.loads(command("approvals", "list", "--json")), "a pending approval")
    command("approvals", "approve", approval["id"])


def test_an_approval_given_elsewhere_wakes_the_call(fleet, command, connect, pool):
    first, second = fleet(policy=ASK)
    held = pool.submit(at(second, connect(first.url)).call, "pay", cents=5)
    approve(command)
    assert held.result().text == "ran pay"


def test_a_retry_at_another_gateway_spends_the_approval_once(fleet, command, connect, server, pool):
    gateways = fleet(3, policy=ASK, approvals={"hold": "0s"})
    client = connect(gateways[0].url)
    assert client.post(message("tools/call", {"name": "pay", "arguments": {"cents": 5}})).outcome != "ran"
    approve(command)
    outcomes = pool.map(lambda gateway: at(gateway, client).call("pay", cents=5).outcome, gateways[1:])
    assert list(outcomes).count("ran") == 1 and server.calls() == ["pay"]
