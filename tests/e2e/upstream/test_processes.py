"""The lives of stdio servers."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import initialize, is_running, post, wait_until


def identify(client, tool="identify"):
    return json.loads(client.call(tool).text)


def pid(client):
    return identify(client)["pid"]


def wait_for_the_end_of(*pids):
    wait_until(lambda: not any(map(is_running, pids)), f"the end of {pids}")


def test_each_session_has_a_process_and_stateless_clients_share_one(serve):
    gateway = serve()
    assert len({pid(gateway.session()) for _ in range(2)} | {pid(gateway.stateless()) for _ in range(2)}) == 3


@pytest.mark.parametrize("era", ["session", "stateless"])
def test_a_shared_process_serves_everyone_and_outlives_a_session(start, gateway_file, server, era):
    gateway = start(gateway_file(main=server.configure(era=era).entry | {"share": True}))
    leaver, stayer = gateway.session(), gateway.session("2025-03-26")
    shared = pid(leaver)
    leaver.close()
    assert pid(stayer) == pid(gateway.stateless()) == shared
    assert stayer.server["protocolVersion"] == "2025-03-26"


def test_the_cap_refuses_a_process_until_another_ends(serve, server):
    gateway = serve("default: allow", "--max-processes", "2")
    first, second = gateway.session(), gateway.session()
    assert "2 processes" in post(gateway.url, initialize()).error["message"]
    assert len({each.pid for each in server.received()}) == 2
    first.close()
    assert gateway.session().call("echo").text == second.call("echo").text == "ran echo"


def test_an_idle_process_is_stopped_and_a_busy_one_is_not(start, gateway_file, server, tmp_path):
    gateway = start(gateway_file(main=server.entry | {"idle": "1s", "max_processes": 3}))
    with ThreadPoolExecutor() as pool:
        held = pool.submit(gateway.session().call, "hold", until=str(tmp_path / "gate"))
        wait_until(server.calls, "the busy call")
        clients = [gateway.session(), gateway.stateless()]
        wait_for_the_end_of(*map(pid, clients))
        (tmp_path / "gate").touch()
        assert held.result().text == "ran hold"
    assert [client.call("echo").text for client in clients] == ["ran echo"] * 2


def test_lines_that_are_not_messages_are_logged_and_not_fatal(serve):
    gateway = serve()
    session = gateway.session()
    before = pid(session)
    reply = session.call("junk", text='Starting \x1b[2Jup\n\n\xff\xfe\n{"half":\n42\n[]\n{"level":"info"}\r\n')
    assert (reply.notices, reply.text) == ([], "ran junk")
    assert "\x1b" not in gateway.wait_for("Starting")
    assert pid(session) == before


@pytest.mark.parametrize("era", ["session", "stateless"])
def test_a_crash_fails_the_calls_in_flight_and_the_next_restarts_it(serve, server, connect, tmp_path, era):
    server.configure(era=era)
    client = connect(serve().url)
    before = pid(client)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(client.call, "hold", until=str(tmp_path / "never"))
        wait_until(lambda: "hold" in server.calls(), "the held call")
        assert client.call("crash").error and held.result().error
    assert pid(client) != before
    assert server.calls() == ["identify", "hold", "crash", "identify"]


def test_a_crash_loop_is_slowed_down(serve, server):
    session = serve().session()
    began = time.monotonic()
    for _ in range(5):
        assert session.call("crash").error
    # Waits of 0.1, 0.2, 0.4 and 0.8 s, the first from before `began`. A busy machine can only add to them.
    assert time.monotonic() - began >= 1.4
    assert len({call.pid for call in server.received("tools/call")}) == 5


@pytest.mark.parametrize("end", ["session", "crash", "shutdown"])
def test_no_descendant_outlives_its_server(serve, end):
    gateway = serve()
    session = gateway.session()
    family = [pid(session), *(int(session.call("spawn", apart=kind).text) for kind in ("", "group", "session"))]
    if end == "crash":
        # Nothing shows when the gateway has looked for the one in a session of its own, which it does each second.
        time.sleep(2)
    assert all(map(is_running, family))
    {"session": session.close, "crash": lambda: session.call("crash"), "shutdown": gateway.stop}[end]()
    wait_for_the_end_of(*family)


def test_a_server_in_a_gateway_file_sees_only_its_own_secrets(start, gateway_file, named):
    config = gateway_file(a=named("a").entry | {"env": {"TOKEN": "${A_TOKEN}"}}, b=named("b").entry)
    session = start(config, env={"A_TOKEN": "hunter2"}).session()
    a, b = (identify(session, f"{name}__identify")["environment"] for name in "ab")
    assert a == b | {"TOKEN": "hunter2"}
    assert "PATH" in b and not {"A_TOKEN", "XDG_CACHE_HOME"} & b.keys()
