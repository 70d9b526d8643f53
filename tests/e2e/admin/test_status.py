"""`wicket status`: gateways, plugins, reloads, quotas and denials."""

import time
from datetime import datetime

import pytest

from harness import rename_over, wait_until
from harness.audit import output, status

POLICY = """
tools:
  wipe: {rules: [{name: never, action: deny}]}
  echo: {rules: [{name: pace, rate_limit: {max: 2, window: 600, scope: grant}}]}
  reply: {rules: [{name: daily, rate_limit: 10/day}]}
"""


def test_with_no_gateway(tmp_path):
    assert "No gateway is running" in output(tmp_path / "state", "status")
    report = status(tmp_path / "state")
    assert (report["instances"], report["quotas"], report["denials"]) == ([], [], [])


def test_gateways_come_and_go(serve):
    stopped, killed, staying = gateways = [serve("default: allow", "--name", "main") for _ in range(3)]

    def pids():
        return [instance["pid"] for instance in status(staying.state)["instances"]]

    assert pids() == [gateway.popen.pid for gateway in gateways]
    instance = status(staying.state)["instances"][0]
    assert (instance["config"], instance["servers"]) == (str(stopped.config), ["main"])
    assert [(plugin["name"], plugin["server"]) for plugin in instance["plugins"]] == [("rules", "main")]

    stopped.stop()
    assert stopped.popen.pid not in pids()
    killed.popen.kill()
    wait_until(lambda: time.sleep(0.3) or pids() == [staying.popen.pid], "the dead gateway to drop out")


def test_the_last_reloads_error_shows_until_a_good_one(serve):
    gateway = serve()
    assert status(gateway.state)["instances"][0]["last_reload"] is None
    with gateway.logs("reload failed"):
        rename_over(gateway.config, "defualt: allow")
    assert "defualt" in status(gateway.state)["instances"][0]["last_reload"]["error"]
    assert "defualt" in output(gateway.state, "status")
    with gateway.reloads():
        rename_over(gateway.config, "default: deny")
    assert status(gateway.state)["instances"][0]["last_reload"]["error"] is None


@pytest.mark.usefixtures("clear_of_midnight")
def test_quota_use_and_the_rules_that_deny_most(serve, server):
    server.listen()
    gateway = serve(POLICY)
    session, before = gateway.session(), time.time()
    assert session.outcomes("echo", 3) == ["ran", "ran", "limited"]
    session.outcomes("wipe", 4)
    session.call("reply", member='"result": {"content": []}')
    server.stop()
    assert "did not run" in session.call("reply").error["message"]

    report = status(gateway.state)
    sliding, fixed = report["quotas"]
    assert (sliding["used"], sliding["max"], sliding["holder"]) == (2, 2, "local")
    assert before + 599 < datetime.fromisoformat(sliding["frees_at"]).timestamp() < time.time() + 600
    assert (fixed["used"], fixed["max"]) == (1, 10) and fixed["frees_at"].endswith("T00:00:00.000Z")
    assert [(rule["denied"], rule["limited"]) for rule in report["denials"]] == [(4, 0), (0, 1)]
    assert report["denials"][0]["rule"] == "never"
    text = output(gateway.state, "status")
    assert "2 of 2" in text and "never" in text

    with gateway.reloads():
        rename_over(gateway.config, POLICY.replace("max: 2", "max: 1"))
    assert session.call("echo").outcome == "limited"
    assert status(gateway.state)["quotas"][0]["max"] == 1
