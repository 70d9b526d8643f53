"""A user's own plugin, played by tests/plugins/probe, which does what its configuration or a call tells it."""

import hashlib
import json
import os
import re
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import trustme

from harness import SAVES, rename_over, wait_until


@pytest.fixture
def serve_probes(start, folder, server, probe):
    """Starts a gateway whose chain is the probe, once for each entry given."""

    def serve_probes(*entries, env=None, **server_keys):
        chain = [{"use": str(probe), **entry} for entry in entries]
        config = {"servers": {"main": {**server.entry, "plugins": chain, **server_keys}}}
        (folder / "gateway.json").write_text(json.dumps(config))
        return start(folder / "gateway.json", env=env)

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


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "5")
        self.end_headers()
        self.wfile.write(b"hello")


def test_https_needs_the_permission_and_a_trusted_certificate_for_the_host(serve_probes, folder):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Greeter) as service:
        service.socket = context.wrap_socket(service.socket, server_side=True)
        threading.Thread(target=service.serve_forever, daemon=True).start()
        address, alias = (f"{host}:{service.server_port}" for host in ["127.0.0.1", "localhost"])

        def fetch(gateway, address):
            return gateway.session().call("echo", probe={"do": "fetch", "address": address, "tls": True})

        trusting = serve_probes({"permit": {"http": [address, alias]}}, env={"SSL_CERT_FILE": str(folder / "ca.pem")})
        assert report(fetch(trusting, address)) == {"status": 200, "body": "hello"}
        assert "TlsCertificateError" in fetch(trusting, alias).text
        trusting.stop()

        wary = serve_probes({"permit": {"http": [address]}})
        with wary.logs(f"an HTTP request to {address} failed: its certificate is not from a trusted authority"):
            assert "TlsCertificateError" in fetch(wary, address).text
        with wary.logs(f"permit: {{http: [{alias}]}}"):
            assert "HttpRequestDenied" in fetch(wary, alias).text
        service.shutdown()


def test_keys_and_counters_belong_to_one_plugin(serve_probes):
    def entry(name):
        scripts = {"put": [{"do": "swap", "value": name}, "allow"], "get": "get", "charge": charge}
        tools = {f"{verb}-{name}": script for verb, script in scripts.items()}
        return {"name": name, "permit": {"store": True}, "config": {"tools": tools}}

    charge = {"do": "charge", "scope": "global", "sliding": True, "window": 600}
    session = serve_probes(entry("a"), entry("b")).session()
    session.call("put-a")
    assert [report(session.call(f"get-{name}")) for name in "ab"] == ["a", None]
    session.call("put-b")
    assert [report(session.call(f"get-{name}")) for name in "ab"] == ["a", "b"]
    assert [session.call(f"charge-{name}").outcome == "limited" for name in "aabb"] == [False, True, False, True]


def test_stored_values_outlive_a_swap_and_a_restart(serve_probes, folder, probe):
    component = folder / "mine.wasm"
    component.write_bytes(probe.read_bytes())
    entry = {"use": str(component), "permit": {"store": True}}
    gateway = serve_probes(entry)
    assert report(gateway.session().call("echo", probe="increment")) == 1
    with gateway.reloads():
        rename_over(component, edition(probe, 2))
    assert report(gateway.session().call("echo", probe="increment")) == 2
    gateway.stop()
    assert report(serve_probes(entry).session().call("echo", probe="increment")) == 3


def test_a_plugins_stored_bytes_have_a_quota_across_calls(serve_probes):
    session = serve_probes({"permit": {"store": True}, "limits": {"time": "10s"}}).session()

    def store_a_megabyte(call):
        steps = [{"do": "swap", "key": f"{call}/{key}", "value": "x", "repeat": 62_500} for key in range(16)]
        return session.call("echo", probe=steps).outcome

    assert [store_a_megabyte(call) for call in range(18)] == ["ran"] * 16 + ["denied"] * 2


def test_fresh_isolation_carries_nothing_from_call_to_call(serve_probes):
    session = serve_probes({"isolation": "fresh"}).session()
    assert [report(session.call("echo", probe="count")) for _ in range(3)] == [1, 1, 1]


def test_a_pin_holds_across_reloads(serve_probes, folder, probe):
    component, second = folder / "mine.wasm", edition(probe, 2)
    component.write_bytes(probe.read_bytes())
    old, new = (hashlib.sha256(content).hexdigest() for content in [probe.read_bytes(), second])
    gateway = serve_probes({"use": str(component), "sha256": old})
    with gateway.logs("reload failed"), gateway.logs(f"sha256: {new}"):
        rename_over(component, second)
    assert "the probe" in gateway.session().call("echo", probe="deny").text
    with gateway.reloads():
        rename_over(gateway.config, gateway.config.read_text().replace(old, new))
    assert "edition 2" in gateway.session().call("echo", probe="deny").text


def test_other_calls_flow_while_every_instance_of_a_plugin_spins(start, gateway_file, server, named, probe):
    stuck = {**named("stuck").entry, "plugins": [{"use": str(probe), "limits": {"time": "1h"}}]}
    gateway = start(gateway_file(main=server.entry, stuck=stuck))
    with ThreadPoolExecutor(16) as callers:
        try:
            spinning = []
            for number in range(16):
                script = [{"do": "print", "text": f"spinner {number}.\n"}, "spin"]
                spinning.append(callers.submit(gateway.stateless().call, "stuck__echo", probe=script))
                gateway.wait_for(f"spinner {number}.")
            assert gateway.session().outcomes("main__echo", 20) == ["ran"] * 20
            assert not any(call.done() for call in spinning)
        finally:
            gateway.popen.kill()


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


def test_memory_and_open_files_are_level_after_500_swaps(serve_probes, folder, probe):
    """A reload waits for its files to rest, so each one here swaps 50 plugins that share a file."""
    component, editions = folder / "mine.wasm", [probe.read_bytes(), edition(probe, 2)]
    component.write_bytes(editions[0])
    # The allocator gives back at once what is freed, so that resident memory is memory in use.
    entries = ({"use": str(component), "name": f"p{number}"} for number in range(50))
    gateway = serve_probes(*entries, env={"MIMALLOC_PURGE_DELAY": "0"})
    session, process = gateway.session(), Path(f"/proc/{gateway.popen.pid}")

    def instances():
        """Each reserves 4 GiB of addresses."""
        spans = (line.split()[0].split("-") for line in (process / "maps").read_text().splitlines())
        return sum(int(end, 16) - int(start, 16) > 3 << 30 for start, end in spans)

    def open_files():
        """Without the database's, whose pool of readers grows by chance."""
        names = []
        for link in (process / "fd").iterdir():
            with suppress(FileNotFoundError):
                names.append(link.readlink().name)
        others = [name for name in names if not name.startswith("state.db")]
        # A file and a log for each of six connections, and the log's index.
        assert len(names) - len(others) <= 13
        return len(others)

    def level_after(reloads):
        levels = []
        for number in range(1, reloads + 1):
            with gateway.reloads():
                rename_over(component, editions[number % 2])
            assert session.call("echo").outcome == "ran"
            wait_until(lambda: instances() == 50, "the replaced instances to go")
            kib = int(re.findall(r"RssAnon:\s*(\d+)", (process / "status").read_text())[0])
            levels.append((open_files(), kib))
        # The least of the last few, since the watcher opens files.
        return map(min, zip(*levels[-3:], strict=True))

    (files, kib), (files_after, kib_after) = level_after(4), level_after(10)
    print(f"open files: {files} to {files_after}; resident KiB: {kib} to {kib_after}")
    assert kib_after < kib + 12 * 1024
    wait_until(lambda: open_files() <= files, "the files that are open to be as few as before")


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
