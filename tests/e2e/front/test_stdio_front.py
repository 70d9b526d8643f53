"""`wicket -c FILE UPSTREAM`, in the place of the command that a client starts, with Intercept's flags."""

import json
import re
import signal
import socket
from contextlib import contextmanager

import pytest

from harness import (
    IO,
    START_PATIENCE,
    TOOLS,
    WICKET,
    Process,
    Session,
    accept,
    elicitation,
    is_running,
    message,
    stateless,
    tool_call,
    wait_until,
    wicket,
)

ONCE = "tools: {pay: {rules: [{rate_limit: {max: 1, window: 600, scope: server}}]}}"


@pytest.fixture
def policy(folder):
    (folder / "policy.yaml").write_text("hide: [secret]")
    return folder / "policy.yaml"


@contextmanager
def listening(*arguments):
    process = Process([WICKET, *arguments])
    try:
        yield re.search(r"http://\S+/mcp", process.wait_for("listening on", patience=START_PATIENCE))[0]
    finally:
        process.stop()


@pytest.mark.usefixtures("each_server")
@pytest.mark.parametrize("era", ["session", "stateless"])
def test_either_client_reaches_any_server(wrap, server, era):
    client = wrap("hide: [secret]", "--log-level", "debug")
    if era == "session":
        client.initialize()
    assert client.tools() == [name for name in TOOLS if name != "secret"]
    assert [client.call(tool).outcome for tool in ("echo", "secret")] == ["ran", "denied"]
    reply = client.post(message("tools/call", {"name": "progress", "_meta": {"progressToken": "mine"}}))
    assert reply.notices == [{"progressToken": "mine", "progress": step} for step in (1, 2)]
    assert server.calls() == ["echo", "progress"]
    assert client.hang_up() == 0


@pytest.mark.usefixtures("each_server_era")
def test_the_server_can_ask_a_session(wrap):
    client = wrap().initialize()
    client.send(tool_call("ask", questions=[elicitation("sure?")]))
    question = client.receive()
    client.send({"jsonrpc": "2.0", "id": question["id"], "result": accept(question)})
    assert json.loads(client.receive()["result"]["content"][0]["text"]) == [accept(question)]


@pytest.mark.usefixtures("each_server_era")
@pytest.mark.parametrize("era", ["session", "stateless"])
def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(wrap, server, tmp_path, era):
    client = wrap().initialize() if era == "session" else wrap()
    client.send(tool_call("hold", until=str(tmp_path / "gate")) | {"id": "slow"})
    [held] = wait_until(lambda: server.received("tools/call"), "the slow call")
    assert client.call("echo").text == "ran echo"
    client.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow"}})
    wait_until(lambda: held.json["id"] in server.cancelled(), "the cancellation")
    (tmp_path / "gate").touch()
    assert client.call("echo").notices == []


@pytest.mark.usefixtures("each_server_era")
def test_a_stateless_client_can_listen(wrap):
    client = wrap()
    client.send(message("subscriptions/listen", {"notifications": {"promptsListChanged": True}}, id="ear"))
    assert client.receive()["method"] == "notifications/subscriptions/acknowledged"
    client.send(tool_call("announce", method="notifications/prompts/list_changed"))
    [news] = [each for each in (client.receive(), client.receive()) if "method" in each]
    assert news["params"]["_meta"][IO + "subscriptionId"] == "ear"


def test_a_bad_line_gets_an_error_and_the_session_lives(wrap, server):
    client = wrap("default: allow", "--max-message-size", "64KiB").initialize()
    twice = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","name":"wipe"}}'
    for line in ["not JSON", twice, json.dumps(tool_call("wipe", padding="x" * 100_000))]:
        client.send("\n" + line)
        assert client.receive()["error"]["message"]
    assert client.call("echo").text == "ran echo"
    assert server.calls() == ["echo"]


def test_requests_sent_before_the_input_ends_are_answered(wrap):
    client = wrap().initialize()
    for number in range(5):
        client.send(tool_call("echo") | {"id": number})
    assert client.hang_up() == 0
    answers = [client.receive() for _ in range(5)]
    assert sorted(answer["id"] for answer in answers if "result" in answer) == list(range(5))


def test_the_child_inherits_the_environment(wrap):
    client = wrap(env={"API_KEY": "1234"}).initialize()
    assert json.loads(client.call("identify").text)["environment"]["API_KEY"] == "1234"


def test_a_crash_fails_the_call_and_its_status_is_passed_on(wrap):
    client = wrap().initialize()
    assert client.call("crash", status=7).error
    assert client.wait() == 7


@pytest.mark.parametrize(("end", "status"), [("exit 0", 0), ("exit 3", 3), ("kill -9 $$", 137)])
def test_the_child_starts_at_once_with_the_gateways_standard_error(piped, policy, end, status):
    client = piped("-c", policy, "--", "sh", "-c", f"echo 'no licence key' >&2; {end}")
    assert client.wait_for("no licence key", patience=START_PATIENCE) == "no licence key\n"
    assert client.wait() == status


def test_the_childs_status_is_passed_on_after_the_input_ends(policy):
    done = wicket("-c", policy, "--", "sh", "-c", "cat; exit 5")
    assert (done.returncode, done.stdout) == (5, "")


def test_a_command_that_does_not_exist_is_named(policy, tmp_path):
    done = wicket("-c", policy, "--", tmp_path / "absent")
    assert (done.returncode != 0, done.stdout) == (True, "") and "absent" in done.stderr


@pytest.mark.parametrize("end", ["input", signal.SIGTERM, signal.SIGINT])
def test_no_descendant_outlives_the_gateway(wrap, end):
    client = wrap().initialize()
    family = [json.loads(client.call("identify").text)["pid"], int(client.call("spawn", apart="").text)]
    if end == "input":
        client.hang_up()
    else:
        client.popen.send_signal(end)
        client.wait()
    wait_until(lambda: not any(map(is_running, family)), "the end of the server and its child")


def test_a_gateway_file_is_served_too(piped, gateway_file, named):
    client = piped("-c", gateway_file(a=named("a").entry, b=named("b").be("stateless-http").entry)).initialize()
    assert client.call("a__crash").error
    assert [client.call(f"{name}__echo").text for name in "ab"] == ["ran echo"] * 2


def test_headers_reach_the_server(wrap, server):
    server.listen()
    wrap("default: allow", "--transport", "stdio", "--header", "X-One: 1", "--header", "X-Two: a: b").initialize()
    headers = server.received("initialize")[0].headers
    assert (headers["x-one"], headers["x-two"]) == ("1", "a: b")


def test_counters_are_shared_within_a_state_prefix_only(wrap):
    clients = [wrap(ONCE, "--state-prefix", prefix).initialize() for prefix in ("work", "work", "home")]
    assert [client.call("pay").outcome for client in clients] == ["ran", "limited", "ran"]


def test_the_log_level_quiets_standard_error(wrap):
    for level, is_logged in [("info", True), ("error", False)]:
        client = wrap("default: allow", "--log-level", level).initialize()
        client.call("junk", text="a stray line\n")
        client.hang_up()
        assert ("a stray line" in client.whole_log()) == is_logged


@pytest.mark.parametrize(
    ("transport", "kind"), [("http", "session-stdio"), ("http", "session-http"), ("sse", "session-sse")]
)
def test_another_transport_listens_on_a_free_port(policy, server, transport, kind):
    server.be(kind)
    with listening("-c", policy, "--transport", transport, *server.flags) as url:
        session = Session(url)
        assert [session.call(tool).outcome for tool in ("echo", "secret")] == ["ran", "denied"]
    assert (server.received()[0].verb == "GET") == (transport == "sse")


def test_the_address_can_be_chosen(policy, server):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    with listening("-c", policy, "--transport", "http", "--bind", "127.0.0.1", "--port", port, *server.flags) as url:
        assert url == f"http://127.0.0.1:{port}/mcp"
        assert Session(url).call("echo").text == "ran echo"


def test_flags_that_do_not_fit_are_explained(policy, server):
    for flags, hint in [(["--port", "0"], "--transport http"), (["--transport", "sse"], "--upstream")]:
        done = wicket("-c", policy, *flags, *server.flags)
        assert done.returncode != 0 and hint in done.stderr


def test_a_request_that_outlasts_the_input_gets_an_error(wrap, tmp_path):
    client = wrap().initialize()
    client.send(tool_call("hold", until=str(tmp_path / "never")) | {"id": "left"})
    client.hang_up()
    answer = client.receive()
    assert (answer["id"], answer["error"]["code"]) == ("left", -32603)


def test_a_server_that_takes_no_notifications_holds_up_nothing(piped, gateway_file, named):
    frozen = named("frozen").be("session-http")
    client = piped("-c", gateway_file(frozen=frozen.entry, lively=named("lively").entry)).initialize()
    frozen.process.popen.send_signal(signal.SIGSTOP)
    try:
        for _ in range(3):
            client.send({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"})
        assert client.call("lively__echo").text == "ran echo"
    finally:
        frozen.process.popen.send_signal(signal.SIGCONT)


def test_the_wrapped_command_runs_once_whatever_the_capabilities(wrap, server):
    client = wrap()
    client.has_session = True  # So that the requests go as they are written.
    for capabilities in [{}, {"sampling": {}}]:
        assert client.post(stateless(tool_call("echo"), capabilities)).text == "ran echo"
    assert len({each.pid for each in server.received()}) == 1
