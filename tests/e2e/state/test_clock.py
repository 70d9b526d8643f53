"""A clock that is wrong for a while ends nothing: no audit row, quota, plugin key or grant."""

import json
import time

import pytest

from harness import rename_over, wait_until
from harness.audit import audit
from harness.clock import DAY, Clock
from harness.gateway import wicket
from harness.grants import GrantStateless
from harness.redis import Redis

pytestmark = pytest.mark.usefixtures("clear_of_midnight")

POLICY = {
    "tools": {
        "pay": {"limits": [{"max": 1, "window": "day"}]},
        "wipe": {"limits": [{"max": 1, "window": "24h"}]},
        "log": {"rules": [{"action": "require_approval", "approval_timeout": 1}]},
    }
}
FLOW = {"use": "flow", "config": {"private": ["secret"], "outbound": ["echo"], "action": "deny", "for": "1h"}}


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


class Scene:
    """A caller whose grant is good for 30 days, and who has used up two quotas and been marked by `flow`."""

    def __init__(self, start, folder, server, flags, env):
        self.start, self.flags, self.env, self.config = start, flags, env, folder / "gateway.json"
        servers = {"shop": server.be("stateless-http").entry | {"policy": POLICY}}
        rename_over(self.config, json.dumps({"servers": servers, "plugins": [FLOW], "approvals": {"hold": 0}}))
        self.state = folder.parent / "state"
        self.token = self.grant("ann", "30d")
        self.restart()
        assert [self.client.call(tool).outcome for tool in ["pay", "wipe", "secret"]] == ["ran"] * 3

    def grant(self, name, lifetime):
        made = wicket("grant", "create", name, "--expires", lifetime, "--state-dir", self.state, *self.flags)
        return made.stdout.strip()

    def restart(self):
        self.gateway = self.start(self.config, *self.flags, env=self.env)
        self.client = GrantStateless(self.gateway.url, self.token)

    def rows(self, *filters):
        return audit(self.state, *filters, *self.flags)

    def see_a_sweep(self, client):
        """The row of an approval's expiry is written by the sweep that removes what is old."""
        approval = client.call("log", at=time.time()).decision["approvalId"]
        wait_until(lambda: self.rows("--approval", approval, "--outcome", "expired"), "a sweep")

    def assert_nothing_has_ended(self):
        assert [self.client.call(tool).outcome for tool in ["pay", "wipe", "echo"]] == ["limited", "limited", "denied"]
        assert [row["tool"] for row in self.rows("--outcome", "allowed")] == ["pay", "wipe", "secret"]


@pytest.fixture(params=["sqlite", "redis"])
def scene(request, start, folder, server, clock, tmp_path):
    """On Redis, the clock is Redis's too."""
    if request.param == "sqlite":
        yield Scene(start, folder, server, [], clock.env)
        return
    with clock.governs():
        redis = Redis(tmp_path / "redis")
    yield Scene(start, folder, server, redis.flags, clock.env)
    redis.stop()


@pytest.mark.parametrize("step", [40 * DAY, -40 * DAY])
def test_a_running_gateway_goes_on_by_its_own_time(scene, clock, step):
    with scene.gateway.logs("Redis's clock has stepped" if scene.flags else "the machine's clock has stepped"):
        clock.shift(step)
    scene.assert_nothing_has_ended()
    # A command that is run meanwhile has only Redis's word for the time.
    scene.see_a_sweep(scene.client)
    clock.shift(0)
    wait_until(lambda: scene.client.call("pay").outcome == "limited", "the step back to be noticed")
    scene.assert_nothing_has_ended()


def test_a_gateway_that_starts_under_a_wrong_clock_removes_nothing(scene, clock):
    later = scene.grant("bob", "90d")
    scene.gateway.stop()
    clock.shift(40 * DAY)
    scene.restart()
    assert scene.client.call("pay").status == 401
    scene.see_a_sweep(GrantStateless(scene.gateway.url, later))
    clock.shift(0)
    if scene.flags:
        # With both clocks wrong at its start, a gateway has no reason to believe the step back at once.
        scene.gateway.stop()
        scene.restart()
    wait_until(lambda: scene.client.call("echo").status == 200, "the grant to be good again")
    scene.assert_nothing_has_ended()
