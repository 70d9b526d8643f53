"""A user's own plugin, played by tests/plugins/probe, which does what its configuration or a call tells it."""

import json
import os
import socket
from pathlib import Path

import pytest

from harness import SAVES, rename_over


@pytest.fixture
def serve_probes(start, folder, server, probe):
    """Starts a gateway whose chain is the probe, once for each entry given."""

    def serve_probes(*entries, **server_keys):
        chain = [{"use": str(probe), **entry} for entry in entries]
        config = {"servers": {"main": {**server.entry, "plugins": chain, **server_keys}}}
        (folder / "gateway.json").write_text(json.dumps(config))
        return start(folder / "gateway.json")

    return serve_probes


def report(reply):
    """The JSON in a denial that the probe made."""
    return json.JSONDecoder().raw_decode(reply.text.removeprefix("[POLICY DENIED] "))[0]


def test_a_plugin_given_by_flag_joins_the_policy(serve, server, probe):
    session = serve("tools: {wipe: {rules: [{action: deny}]}}", "--plugin", probe).session()
    assert session.call("echo").outcome == "ran"
    assert session.call("echo", probe="deny").text.startswith("[POLICY DENIED] denied by the probe")
    assert session.call("wipe", probe="allow").outcome == "denied"
    assert server.calls() == ["echo"]


def test_a_plugin_sees_the_call_and_its_own_configuration(serve_probes):
    seen = report(serve_probes({"config": {"call": "echo"}}).session().call("wipe", disk="é"))
    assert (seen["server"], seen["name"], seen["grant"]) == ("main", "wipe", "local")
    assert (json.loads(seen["arguments"]), seen["config"]) == ({"disk": "é"}, {"call": "echo"})
    assert json.loads(seen["definition"])["x-vendor"] == ["wipe"]


FAULTS = {
    "panic": "crashed",
    "exit": "exited",
    "recurse": "stack",
    "spin": "time limit",
    "sleep": "time limit",
    "doze": "time limit",
    "flood-charges": "limit",
}


def test_a_fault_stops_that_call_alone_and_names_the_plugin(serve_probes, server):
    session = serve_probes({"name": "wobbly"}).session()
    faults = [*FAULTS.items(), ({"do": "allocate", "mib": 129}, "memory"), ({"do": "charge", "window": 0}, "malformed")]
    for step, cause in faults:
        reply = session.call("wipe", probe=step)
        assert (reply.outcome, reply.result["isError"]) == ("failed", True), step
        assert "wobbly" in reply.text and cause in reply.text
        assert session.call("echo").outcome == "ran"
    assert server.calls() == ["echo"] * len(faults)


def test_a_plugins_limits_can_be_set(serve_probes):
    session = serve_probes({"limits": {"time": "10s", "memory": "16MiB"}}).session()
    assert session.call("echo", probe={"do": "sleep", "ms": 300}).outcome == "ran"
    assert session.call("echo", probe={"do": "allocate", "mib": 32}).outcome == "failed"


def test_a_plugin_has_no_files_environment_or_sockets(serve_probes):
    gateway = serve_probes({"limits": {"time": "10s"}})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        step = {"do": "reach", "path": str(gateway.config), "address": f"127.0.0.1:{listener.getsockname()[1]}"}
        reached = report(gateway.session().call("echo", probe=step))
        assert (reached["environment"], reached["file"], reached["tcp"]) == (0, False, False)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_later_denial_takes_no_quota(serve_probes):
    charging = {"name": "meter", "config": {"call": {"do": "charge", "sliding": True, "window": 600}}}
    session = serve_probes(charging, {"name": "guard"}).session()
    assert session.call("echo", probe="deny").outcome == "denied"
    assert session.call("echo", probe="panic").outcome == "failed"
    assert session.outcomes("echo", 2) == ["ran", "limited"]


def test_an_entry_that_a_plugin_hides_cannot_be_called(serve_probes, server):
    session = serve_probes({"config": {"hide": ["secret"]}}).session()
    assert session.call("secret").outcome == "denied"
    assert {"echo", "secret"} & set(session.tools()) == {"echo"}
    assert server.calls() == []


def test_the_policy_judges_rewritten_arguments(serve_probes, server, folder):
    (folder / "policy.yaml").write_text(
        "tools: {pay: {deny_if: [{conditions: [{path: args.cents, op: gt, value: 9}]}]}}"
    )
    session = serve_probes({"permit": {"rewrite": True}}, policy="policy.yaml").session()
    assert session.call("pay", cents=1, probe={"do": "rewrite", "with": {"cents": 99}}).outcome == "denied"
    assert session.call("pay", cents=99, probe={"do": "rewrite", "with": {"cents": 1}}).outcome == "ran"
    assert [call.json["params"]["arguments"] for call in server.received("tools/call")] == [{"cents": 1}]


def test_a_plugin_reviews_results(serve_probes):
    session = serve_probes({"config": {"interests": ["results"]}}).session()
    assert session.call("echo", probe_result={"do": "substitute", "from": "ran", "to": "hid"}).text == "hid echo"
    for step in ["deny", "panic", {"do": "replace", "text": "{not JSON"}]:
        reply = session.call("echo", probe_result=step)
        assert reply.result["isError"] is True and b"ran echo" not in reply.raw[-1], step
    assert session.call("echo").text == "ran echo"


def edition(probe, number):
    """The probe as another component, which tells its number when it denies."""
    old, new = b"denied by the probe", f"denied by edition {number}".encode()
    assert len(old) == len(new) and old in probe.read_bytes()
    return probe.read_bytes().replace(old, new)


@pytest.mark.parametrize("save", SAVES)
def test_a_saved_component_takes_effect_and_keeps_its_counters(serve, tmp_path, probe, save):
    (tmp_path / "plugins").mkdir()
    component = tmp_path / "plugins/mine.wasm"
    save(component, probe.read_bytes())
    gateway = serve("default: allow", "--plugin", component)
    session = gateway.session()
    charge = {"do": "charge", "sliding": True, "window": 600}
    assert session.call("echo", probe=charge).outcome == "ran"

    for content, words in [(edition(probe, 2), "edition 2"), (probe.read_bytes(), "the probe")]:
        with gateway.reloads():
            save(component, content)
        assert words in session.call("echo", probe="deny").text
        assert session.call("echo", probe=charge).outcome == "limited"


def test_a_bad_component_keeps_the_last_good_one(serve, folder, probe):
    component, good = folder / "mine.wasm", probe.read_bytes()
    component.write_bytes(good)
    gateway = serve("default: allow", "--plugin", component)
    session = gateway.session()
    bad = {"empty": b"", "truncated": good[: len(good) // 2], "not WebAssembly": b"hello", "core": b"\0asm\1\0\0\0"}
    for cause, content in bad.items():
        with gateway.logs("reload failed"), gateway.logs(cause):
            rename_over(component, content)
        assert session.call("echo", probe="deny").outcome == "denied"
        assert session.call("echo").outcome == "ran"


def test_compiled_code_is_cached_in_a_private_folder(serve, probe):
    def load_and_list():
        serve("default: allow", "--plugin", probe).stop()
        return {path: path.stat().st_ino for path in Path(os.environ["XDG_CACHE_HOME"]).rglob("*.compiled")}

    cached = load_and_list()
    assert len(cached) >= 2, "the rules plugin and the probe"
    assert {path.parent.stat().st_mode & 0o077 for path in cached} == {0}
    assert load_and_list() == cached
