import json
import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("harness")

from harness import KINDS, TARGET, WICKET, Gateway, Piped, Recorder, Session, Stateless, rename_over, save_in_place  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """One compile cache for the whole run, and nothing written to the user's own folders or shown on their desktop."""
    assert WICKET.is_file(), f"{WICKET} is missing: run `make build`, or name a binary in WICKET"
    with pytest.MonkeyPatch.context() as patch:
        # Each of xdist's workers has a folder within the run's.
        run = tmp_path_factory.getbasetemp()
        patch.setenv("XDG_CACHE_HOME", str((run.parent if "PYTEST_XDIST_WORKER" in os.environ else run) / "cache"))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        silent = tmp_path_factory.mktemp("silent")
        for name in ["notify-send", "osascript"]:
            (silent / name).write_text("#!/bin/sh\n")
            (silent / name).chmod(0o755)
        patch.setenv("PATH", str(silent), prepend=os.pathsep)
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name.startswith("WICKET_"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def probe():
    """The component built from tests/plugins/probe."""
    path = TARGET / "plugins/wasm32-wasip2/plugin/wicket_probe.wasm"
    assert path.is_file(), f"{path} is missing: run `make test-plugins`"
    return path


@pytest.fixture
def clear_of_midnight():
    """For tests that count in a fixed window of a day, which would start afresh under them."""
    left = 86400 - time.time() % 86400
    if left < 60:
        time.sleep(left)


@pytest.fixture
def server(tmp_path):
    """The recording server, over stdio unless the test calls `listen`."""
    recorder = Recorder(tmp_path / "record.jsonl")
    yield recorder
    recorder.stop()


@pytest.fixture(params=["stdio", "http"])
def each_transport(request, server):
    """Runs the test once for each way to reach `server`."""
    if request.param == "http":
        server.listen()


@pytest.fixture(params=KINDS)
def each_server(request, server):
    """Runs the test once for each era and transport of `server`."""
    server.be(request.param)


@pytest.fixture(params=["session-stdio", "stateless-http"])
def each_server_era(request, server):
    """Runs the test once for each era of `server`."""
    server.be(request.param)


@pytest.fixture(params=[Session, Stateless])
def connect(request):
    """Runs the test once for each era of client. Takes a URL."""
    return request.param


@pytest.fixture
def named(tmp_path):
    """Makes further recording servers, each with a name and settings."""

    def named(name, **settings):
        recorder = Recorder(tmp_path / f"{name}.jsonl").configure(name=name, **settings)
        cleanup.callback(recorder.stop)
        return recorder

    with ExitStack() as cleanup:
        yield named


@pytest.fixture
def gateway_file(folder):
    """Writes a gateway file with the servers given. One without `policy` gets a policy that allows all."""
    (folder / "allow.yaml").write_text("default: allow")

    def gateway_file(**servers):
        entries = {name: {"policy": "allow.yaml"} | entry for name, entry in servers.items()}
        rename_over(folder / "gateway.json", json.dumps({"servers": entries}))
        return folder / "gateway.json"

    return gateway_file


@pytest.fixture
def folder(tmp_path):
    """Where the configuration lives, apart from the files that change with every call."""
    path = tmp_path / "config"
    path.mkdir()
    return path


def finish(gateway):
    # With the signal that `stop` sends this makes two, so no call that a test left behind is waited for.
    gateway.popen.send_signal(signal.SIGINT)
    gateway.stop()
    print(gateway.log)
    # A plugin's panic is quoted inside a log line; the gateway's own starts one.
    assert not re.search(r"^thread .* panicked", gateway.log, re.MULTILINE)


@pytest.fixture
def start(tmp_path, server):
    """Starts a gateway on a configuration file. All of one test's gateways share a state folder."""

    def start(config, *arguments, env=None):
        gateway = Gateway(config, tmp_path / "state", arguments, env)
        cleanup.callback(finish, gateway)
        gateway.wait_until_listening()
        return gateway

    with ExitStack() as cleanup:
        yield start


@pytest.fixture
def serve(start, folder, server):
    """Starts a gateway with a policy, given as text or bytes, in front of `server`."""

    def serve(policy="default: allow", *flags, env=None):
        path = folder / "policy.yaml"
        save_in_place(path, policy)
        return start(path, *flags, *server.flags, env=env)

    return serve


@pytest.fixture
def piped(tmp_path):
    """Starts the gateway as a stdio client would. All of one test's gateways share a state folder."""

    def piped(*arguments, env=None):
        client = Piped(["--state-dir", tmp_path / "state", *arguments], env)
        cleanup.callback(finish, client)
        return client

    with ExitStack() as cleanup:
        yield piped


@pytest.fixture
def wrap(piped, folder, server):
    """Like `serve`, over stdio."""

    def wrap(policy="default: allow", *flags, env=None):
        rename_over(folder / "policy.yaml", policy)
        return piped("-c", folder / "policy.yaml", *flags, *server.flags, env=env)

    return wrap


@pytest.fixture
def tmux(folder):
    """Runs tmux commands on a private server, which `folder/tmux.toml` names to mcp-tmux."""
    # A socket's path has a short limit, which pytest's folders can exceed.
    with tempfile.TemporaryDirectory(prefix="wicket-") as short:
        socket = f"{short}/tmux"
        (folder / "tmux.toml").write_text(f"[defaults]\nsocket_path = {json.dumps(socket)}\n")
        (folder / "tmux.conf").write_text("set -g default-shell /bin/sh\nset -g default-command cat\n")

        def tmux(*arguments):
            return subprocess.check_output(["tmux", "-S", socket, "-f", folder / "tmux.conf", *arguments], text=True)

        tmux("new-session", "-d", "-s", "work", "-n", "precious")
        yield tmux
        tmux("kill-server")
