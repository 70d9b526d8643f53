"""Redis, the upstream and a gateway are killed and stalled under load.

Each test gives the fault and what it looks like; `under_load` checks what must hold whatever the fault.
"""

import itertools
from contextlib import contextmanager

import pytest

from harness import wait_until
from harness.fleet import Fleet, kill, stalled
from harness.grants import GrantStateless
from harness.traffic import Burst, assert_answers_are_true, attempt, clients, examples, steady

SCARCE = 5
POLICY = {
    "tools": {
        "work": {"limits": [{"counter": "work", "max": 10**9, "window": "1h"}]},
        "scarce": {"limits": [{"counter": "scarce", "max": SCARCE, "window": "1h"}]},
        "pay": {"deny_if": [{"conditions": [{"path": "args.cents", "op": "gt", "value": 100}]}]},
        "refund": {"rules": [{"action": "require_approval"}]},
        "wipe": {"rules": [{"action": "deny"}]},
    }
}
SETTINGS = {"approvals": {"hold": 0}, "audit": {"values": True}}
FAIL_OPEN = ["--state-fail-mode", "open"]


def agent(client):
    """Half its calls are allowed. It also keeps asking for a refund that is approved once, and one that never is."""
    others = [("wipe", {}), ("pay", {"cents": 101}), ("scarce", {})]
    others += [("refund", {"n": "approved"}), ("refund", {"n": "unapproved"})]
    for tool, arguments in itertools.cycle(others):
        yield attempt(client, "work", ms=5)
        yield attempt(client, tool, **arguments)


def stranger(fleet, token):
    while True:
        yield attempt(GrantStateless(fleet.url, token), "pay", cents=1)


def works(each):
    return (each.tool, each.outcome) == ("work", "ran")


def fails(each):
    return each.tool == "work" and each.outcome != "ran"


def wait_until_all_are_served(fleet, senders, ports):
    """Each client, in the session that it began with, by each of these gateways."""
    for sender in senders:
        served = set()

        def is_served(sender=sender, served=served):
            if works(each := attempt(sender, "work")):
                served.add(each.port)
            return served >= set(ports)

        wait_until(is_served, "service to resume")


@contextmanager
def under_load(folder, era, timeout="2m", **options):
    """Gives a fleet, its traffic, its clients, and calls that stay in flight at the upstream until finished."""
    with Fleet(folder, {"policy": POLICY, "timeout": timeout}, SETTINGS, era=era, **options) as fleet:
        try:
            revoked = fleet.run("grant", "create", "former")[0]["token"]
            fleet.run("grant", "revoke", "former")
            senders = clients(fleet, 3)
            asked = senders[0].call("refund", n="approved").decision["approvalId"]
            wait_until_all_are_served(fleet, senders, fleet.ports)
            strangers = [stranger(fleet, token) for token in (revoked, fleet.token[:-8] + "a" * 8)]
            with steady([*map(agent, senders), *strangers], pause=0.03) as traffic:
                fleet.run("approvals", "approve", asked)
                wait_until(lambda: "approved" in fleet.upstream.marks(), "the approval to be spent")
                traffic.wait_for(1, lambda each: each.outcome == "limited", "the scarce quota to run out")
                with Burst(fleet, senders, "work", 24) as in_flight:
                    in_flight.wait_until_judged()
                    yield fleet, traffic, senders, in_flight
                wait_until_all_are_served(fleet, senders, fleet.ports)
                traffic.wait_for(3, lambda each: each.outcome == "limited", "quota to count again")
                traffic.wait_for(3, lambda each: (each.mark, each.outcome) == ("approved", "pending"), "a new request")
        finally:
            print(fleet.logs())

        assert all(gateway.popen.poll() is None for gateway in fleet.gateways)
        assert_answers_are_true(fleet, traffic.attempts)
        # A session that is answered with 404 is over for its client.
        assert "HTTP 404" not in {each.outcome for each in traffic.attempts}, examples(traffic.attempts)
        calls = fleet.upstream.calls()
        assert [call for call in calls if call[0] not in ("work", "scarce")] == [("refund", "approved")]
        if options.get("flags") != FAIL_OPEN:
            assert sum(tool == "scarce" for tool, _ in calls) <= SCARCE
            rows = fleet.run("audit", "--outcome", "allowed")
            assert fleet.upstream.marks() <= {row["arguments"]["n"] for row in rows if not row["refunded"]}


@contextmanager
def killed(part):
    """Starting it again is its supervisor's job. Nothing is done for the gateways."""
    kill(part.process)
    try:
        yield
    finally:
        part.start()


def frozen(part):
    return stalled(part.process)


def assert_ran(attempts):
    assert all(map(works, attempts)), examples(attempts)


@pytest.mark.parametrize("fault", [killed, frozen])
def test_without_redis_calls_are_refused(tmp_path, fault):
    with under_load(tmp_path, "session") as (fleet, traffic, senders, in_flight), fault(fleet.redis):
        traffic.wait_for(6, fails, "calls to be refused")
        for each in (attempt(sender, "work") for sender in senders):
            assert each.outcome in ("failed", "HTTP 503") and "store" in each.detail, each
        assert_ran(in_flight.finish())


@pytest.mark.parametrize("fault", [killed, frozen])
def test_without_redis_failing_open_skips_only_quota(tmp_path, fault):
    with under_load(tmp_path, "session", flags=FAIL_OPEN) as (fleet, traffic, senders, in_flight), fault(fleet.redis):
        traffic.wait_for(6, lambda each: (each.tool, each.outcome) == ("scarce", "ran"), "quota to be skipped")
        traffic.wait_for(6, lambda each: each.tool == "refund", "refunds to be tried")
        assert_ran([attempt(sender, "work") for sender in senders])
        assert_ran(in_flight.finish())


@pytest.mark.parametrize("era", ["session", "stateless"])
def test_the_upstream_is_killed(tmp_path, era):
    with under_load(tmp_path, era) as (fleet, traffic, _, in_flight), killed(fleet.upstream):
        for each in in_flight.finish():
            assert each.outcome == "error" and "went away before it answered" in each.detail, each
        traffic.wait_for(6, lambda each: "Server shop cannot be reached" in each.detail, "calls to fail")


def test_the_upstream_stalls(tmp_path):
    with under_load(tmp_path, "session", timeout="2s") as (fleet, traffic, _, in_flight), frozen(fleet.upstream):
        for each in in_flight.finish():
            assert each.outcome == "error" and "did not answer in time" in each.detail, each
        traffic.wait_for(3, lambda each: "did not answer in time" in each.detail, "calls to time out")


@pytest.mark.parametrize("era", ["session", "stateless"])
def test_a_gateway_is_killed(tmp_path, era):
    with under_load(tmp_path, era) as (fleet, _, senders, in_flight):
        dead, *others = fleet.ports
        kill(fleet.gateways[0])
        ends = {(each.port, each.outcome) for each in in_flight.finish()}
        assert ends == {(dead, "HTTP 502"), *((port, "ran") for port in others)}
        wait_until_all_are_served(fleet, senders, others)
        fleet.start(0)


def test_a_gateway_stalls(tmp_path):
    with under_load(tmp_path, "session", proxy_timeout=2) as (fleet, traffic, _, in_flight), stalled(fleet.gateways[0]):
        stuck = fleet.ports[0]
        assert {each.outcome for each in in_flight.finish() if each.port == stuck} == {"HTTP 504"}
        # These wait in its sockets, and it finds them when it wakes.
        traffic.wait_for(6, lambda each: (each.port, each.outcome) == (stuck, "HTTP 504"), "nginx to give up")
        traffic.wait_for(2, works, "the others to serve")
