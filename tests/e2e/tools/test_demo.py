"""`wicket demo`."""

import os
import re
import signal
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import START_PATIENCE, WICKET, Process, Session, descendants, is_running, wait_until, wicket
from harness.console import Api
from harness.grants import bearer


@pytest.fixture
def demo(tmp_path):
    """The demo after its tour, with no other program on the PATH and a proxy and a Redis that lead nowhere."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        env = {"PATH": "", "http_proxy": proxy, "WICKET_STATE_DSN": proxy.replace("http", "redis")}
        demo = Process([WICKET, "demo", "--port", "0"], env | {"TMPDIR": str(tmp_path)})
        try:
            demo.wait_for("Ctrl-C", patience=START_PATIENCE)
            yield demo
        finally:
            demo.stop()


def url_of(demo):
    return re.search(r"http://\S+/mcp", demo.log)[0]


def test_the_demo_shows_each_outcome_then_serves(demo):
    assert re.findall(r"← (\w+)", demo.log) == ["allowed", "denied", "allowed", "allowed", "limited", "allowed"]
    assert "Refunded 129.00 on order 1042." in demo.log

    session = Session(url_of(demo))
    assert session.call("issue_refund", order=1041, cents=90000).outcome == "denied"
    policy = Path(re.search(r"^ +(/.*policy\.yaml)$", demo.log, re.MULTILINE)[1])
    with demo.logs("reload failed"):
        policy.write_text("default: alow")
    with demo.logs("configuration reloaded"):
        policy.write_text("default: allow")
    assert session.call("close_account", order=1041).text.startswith("Closed")


@pytest.mark.parametrize("holds", [1, 2], ids=["at once", "after a whole hold"])
def test_the_demo_leaves_an_approval_that_its_link_can_decide(demo, holds):
    line = 0
    for _ in range(holds):
        held = demo.wait_for("call held", since=line, patience=90)
        line = demo.log.splitlines(keepends=True).index(held) + 1
    origin, token = re.search(r"(http://\S+)/#token=(\S+)", demo.log).groups()
    api = Api(origin, bearer(token))
    waiting = api.next_approval()
    assert (waiting["tool"], waiting["arguments"]) == ("close_account", {"order": 1043})
    api.post(f"approvals/{waiting['id']}/approve")
    demo.wait_for("Closed the account that placed order 1043.")
    assert "sse" not in demo.log.split(), "none of the agent's streams broke"


STOPS = {
    "Ctrl-C": lambda pid: os.killpg(pid, signal.SIGINT),
    "SIGTERM": lambda pid: os.kill(pid, signal.SIGTERM),
    "closed terminal": lambda pid: os.killpg(pid, signal.SIGHUP),
}


@pytest.mark.parametrize("stop", STOPS.values(), ids=STOPS)
def test_the_demo_leaves_nothing_behind(demo, tmp_path, stop):
    session = Session(url_of(demo))
    assert "willow bat" in session.call("find_order", order=1042).text
    family = descendants(demo.popen.pid)
    assert len(family) >= 2, "the gateway and the session's server"

    stop(demo.popen.pid)
    assert demo.wait() == 0, demo.log
    wait_until(lambda: not any(map(is_running, family)), "the demo's children to end")
    assert list(tmp_path.iterdir()) == []


def test_the_demo_says_so_when_its_port_is_taken(demo):
    second = wicket("demo", "--port", str(urlsplit(url_of(demo)).port))
    assert second.returncode != 0
    assert "in use" in second.stderr
