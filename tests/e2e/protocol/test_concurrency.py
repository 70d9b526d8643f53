"""Requests that overlap: equal ids, cancellation, timeouts and slow readers."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import KINDS, Reply, Session, message, tool_call, wait_until
from harness.wire import exchange, messages

SHARED = ("default: allow", "--share")


def holding(gate, **members):
    """Reports progress, so that its stream opens, and then waits."""
    params = {"name": "hold", "arguments": {"until": str(gate)}, "_meta": {"progressToken": "same"}}
    return message("tools/call", params, **members)


def cancel(request_id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}


@pytest.mark.parametrize("era", ["session", "stateless"])
def test_equal_ids_and_progress_tokens_on_one_process_never_cross(serve, server, era):
    server.configure(era=era)
    gateway = serve(*SHARED)
    clients = [gateway.session(), gateway.session(), gateway.stateless(), gateway.stateless()]

    def converse(number):
        for turn in range(15):
            arguments = {"member": f'"result":{{"for":[{number},{turn}]}}'}
            params = {"name": "reply", "arguments": arguments, "_meta": {"progressToken": 1}}
            reply = clients[number].post(message("tools/call", params, id=1))
            assert (reply.json["id"], reply.result["for"]) == (1, [number, turn])
            assert reply.notices == [{"progressToken": 1, "progress": 1}]

    with ThreadPoolExecutor() as pool:
        list(pool.map(converse, range(len(clients))))


@pytest.mark.usefixtures("each_server_era")
def test_an_id_that_one_client_uses_twice_at_once_does_not_cross(serve, connect, tmp_path):
    client = connect(serve().url)
    with client.stream(holding(tmp_path / "gate", id=1)) as events:
        next(events)
        assert client.post(tool_call("echo") | {"id": 1}).text == "ran echo"
        (tmp_path / "gate").touch()
        assert next(events)["result"]["content"][0]["text"] == "ran hold"


@pytest.mark.usefixtures("each_server")
def test_a_cancellation_reaches_the_server_in_its_own_way(serve, server, connect, tmp_path):
    client = connect(serve().url)
    with client.stream(holding(tmp_path / "gate", id="slow")) as events:
        next(events)
        if connect is Session:
            client.post(cancel("slow"))
            assert list(events) == []
    [call] = server.received("tools/call")
    wait_until(lambda: call.json["id"] in server.cancelled(), "the cancellation")
    (tmp_path / "gate").touch()
    assert client.call("echo").text == "ran echo"


def test_a_session_cannot_cancel_anothers_call(serve, server, tmp_path):
    gateway = serve(*SHARED)
    owner, other = gateway.session(), gateway.session()
    with owner.stream(holding(tmp_path / "gate", id=1)) as events:
        next(events)
        for request_id in [1, server.received("tools/call")[0].json["id"]]:
            other.post(cancel(request_id))
        other.call("echo")
        assert server.cancelled() == []
        (tmp_path / "gate").touch()
        assert "result" in next(events)


def test_a_sessions_lost_connection_is_no_cancellation(serve, server, tmp_path):
    gateway = serve()
    session = gateway.session()
    with session.stream(holding(tmp_path / "gate")) as events:
        next(events)
    session.call("echo")
    (tmp_path / "gate").touch()
    wait_until(lambda: all(row["result"] for row in gateway.audit()), "the call to end")
    assert server.cancelled() == []


def test_timeouts_are_per_server_cancel_upstream_and_never_repeat(start, gateway_file, named, connect, tmp_path):
    hasty, patient = {kind: named(kind).be(kind) for kind in KINDS}, named("patient")
    entries = {name: each.entry | {"timeout": "2s"} for name, each in hasty.items()}
    client = connect(start(gateway_file(patient=patient.entry, **entries)).url)
    client.tools()
    with ThreadPoolExecutor(len(KINDS) + 1) as pool:
        calls = [
            pool.submit(client.call, f"{name}__hold", until=str(tmp_path / "gate")) for name in ["patient", *KINDS]
        ]
        try:
            for call, (name, server) in zip(calls[1:], hasty.items(), strict=True):
                assert name in call.result().error["message"]
                [held] = server.received("tools/call")
                assert wait_until(server.cancelled, f"the cancellation at {name}") == [held.json["id"]]
        finally:
            (tmp_path / "gate").touch()
        assert calls[0].result().text == "ran hold"
    for name, server in hasty.items():
        assert client.call(f"{name}__echo").text == "ran echo"
        assert server.calls() == ["hold", "echo"]


@pytest.mark.parametrize("kind", ["session-stdio", "session-sse", "stateless-http"])
def test_a_client_that_does_not_read_holds_up_no_other_stream(serve, server, kind):
    server.be(kind)
    gateway = serve(*(SHARED if kind.endswith("stdio") else ()))
    session = gateway.session()
    # Far more than the sockets between them hold.
    arguments = {"times": 100, "size": 200_000}
    flood = message("tools/call", {"name": "flood", "arguments": arguments, "_meta": {"progressToken": 1}})
    with session.stream(flood) as events:
        for client in (session, gateway.session(), gateway.stateless()):
            assert len(client.call("large", text="x", times=1 << 20).text) == 1 << 20
        *progress, answer = events
    steps = [event["params"]["progress"] for event in progress]
    assert steps and steps == sorted(set(steps))
    # Where other calls share the pipe from the server, it cannot be slowed, so progress may be dropped.
    assert len(steps) == arguments["times"] or kind != "stateless-http"
    assert "ran flood" in json.dumps(answer["result"])


def test_a_large_result_left_unread_holds_up_nobody_and_stays_whole(serve):
    gateway = serve(*SHARED)
    session = gateway.session()
    with exchange("POST", session.url, *session.dress(tool_call("large", text="x", times=12 << 20))) as unread:
        assert session.call("echo").text == gateway.session().call("echo").text == "ran echo"
        assert len(Reply(unread.status, unread.headers, list(messages(unread))).text) == 12 << 20
