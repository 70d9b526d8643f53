"""The official clients, in each era, against servers that speak only one era."""

import itertools
import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from harness import ROOT, WICKET, Process

NODE = ROOT / ".node/bin/node"
CLIENTS = {
    "typescript": [NODE, ROOT / "tests/clients/typescript_sdk.js"],
    "python": [sys.executable, ROOT / "tests/clients/python_sdk.py"],
}
REVISIONS = {"old": "2025-11-25", "new": "2026-07-28"}
TRANSPORTS = ["stdio", "http"]
POLICY = """
hide: [hidden]
tools:
  forbidden:
    rules: [{action: deny, reason: Not today}]
"""


@pytest.fixture
def journal(tmp_path):
    """Where the server notes each call and cancellation."""
    return tmp_path / "journal"


@pytest.fixture
def policy(folder):
    path = folder / "policy.yaml"
    path.write_text(POLICY)
    return path


@pytest.fixture
def upstream(journal):
    """Gives the flags that name a server of one era: `-- COMMAND...` or `--upstream URL`."""
    assert NODE.is_file(), "run `scripts/setup node`"

    def upstream(era, transport):
        command = [NODE, ROOT / f"tests/servers/matrix/{era}.js", journal, transport]
        if transport == "stdio":
            return ["--", *command]
        process = Process(command)
        cleanup.callback(process.stop)
        return ["--upstream", process.wait_for("listening on").split()[-1]]

    with ExitStack() as cleanup:
        yield upstream


def run_client(client, era, *target):
    return subprocess.run([*CLIENTS[client], era, *target], stdin=subprocess.DEVNULL, capture_output=True, text=True)


def check_tour(client, era, target, journal):
    tour = run_client(client, era, *target)
    assert tour.returncode == 0, tour.stdout + tour.stderr
    assert json.loads(tour.stdout) == {
        "revision": REVISIONS[era],
        "tools": ["echo", "count", "release", "hang", "await_cancellation", "greet", "forbidden"],
        "denial": {"error": True, "text": "[POLICY DENIED] Not today"},
        "echo": {"error": False, "text": "naïve\n✓"},
        "progress": [[1, 3], [2, 3], [3, 3]],
        "count": {"error": False, "text": "counted"},
        "cancellation": {"error": False, "text": "seen"},
        "questions": ["Who is there?"],
        "greet": {"error": False, "text": "accept: hello, Zoë"},
    }
    lines = journal.read_text().split()
    assert "forbidden" not in lines
    assert [lines.count(line) for line in ("echo", "count", "hang", "cancelled")] == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("client", "era", "server_era", "transport"), list(itertools.product(CLIENTS, REVISIONS, REVISIONS, TRANSPORTS))
)
def test_http_front(start, policy, upstream, journal, client, era, server_era, transport):
    gateway = start(policy, *upstream(server_era, transport))
    check_tour(client, era, [gateway.url], journal)


@pytest.mark.parametrize(
    ("client", "era", "server_era", "transport"),
    [
        ("typescript", "old", "old", "stdio"),
        ("typescript", "old", "new", "http"),
        ("typescript", "new", "old", "stdio"),
        ("python", "old", "new", "stdio"),
        ("python", "new", "old", "http"),
        ("python", "new", "new", "stdio"),
    ],
)
def test_stdio_front(policy, upstream, journal, tmp_path, client, era, server_era, transport):
    command = [WICKET, "-c", policy, "--state-dir", tmp_path / "state", *upstream(server_era, transport)]
    check_tour(client, era, command, journal)


# Unless these two hold, the cells with unlike eras could pass with no bridging.


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_the_new_server_refuses_an_old_client(upstream, transport):
    tour = run_client("typescript", "old", *upstream("new", transport)[1:])
    assert tour.returncode != 0
    assert "Unsupported protocol version" in tour.stderr


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_the_old_server_makes_a_new_client_fall_back(upstream, transport):
    tour = run_client("typescript", "new", *upstream("old", transport)[1:])
    assert tour.returncode == 0, tour.stderr
    assert json.loads(tour.stdout)["revision"] == REVISIONS["old"]
