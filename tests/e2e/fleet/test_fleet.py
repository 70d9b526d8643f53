"""Three gateways behind nginx on one Redis keep the guarantees of one."""

from contextlib import ExitStack

import pytest

from harness import wait_until
from harness.fleet import GATEWAYS, Fleet, accepts, kill
from harness.traffic import Burst, assert_answers_are_true, attempt, clients, examples, steady, tally

ATTEMPTS, LIMIT = 5000, 1000


def limited(maximum, window):
    return {"policy": {"tools": {"work": {"limits": [{"max": maximum, "window": window}]}}}}


@pytest.fixture
def launch(tmp_path):
    def launch(*settings, **options):
        fleet = cleanup.enter_context(Fleet(tmp_path, *settings, **options))
        cleanup.callback(lambda: print(fleet.logs()))
        return fleet

    with ExitStack() as cleanup:
        yield launch


def used(fleet):
    [quota] = fleet.run("status")[0]["quotas"]
    return quota["used"]


@pytest.mark.parametrize("window", ["day", "1h"], ids=["fixed", "sliding"])
def test_of_5000_concurrent_attempts_exactly_1000_pass(launch, window, clear_of_midnight):
    fleet = launch(limited(LIMIT, window))
    with Burst(fleet, clients(fleet, 4), "work", ATTEMPTS) as burst:
        burst.wait_until_judged()
        attempts = burst.finish()
    assert tally(attempts) == {"ran": LIMIT, "limited": ATTEMPTS - LIMIT}, examples(attempts)
    assert len(fleet.upstream.calls()) == used(fleet) == LIMIT
    assert {each.port for each in attempts} == set(fleet.ports)
    assert_answers_are_true(fleet, attempts)
    assert {row["outcome"] for row in fleet.run("audit", "--tool", "work")} == {"allowed", "limited"}
    assert len(fleet.run("audit", "--tool", "work", "--outcome", "allowed")) == LIMIT


def test_with_a_gateway_killed_midway_never_more_than_1000_pass(launch):
    fleet = launch(limited(LIMIT, "1h"))
    senders = clients(fleet, 4)
    with Burst(fleet, senders, "work", ATTEMPTS) as burst:
        wait_until(burst.arrived, "the first calls to pass")
        kill(fleet.gateways[0])
        burst.wait_until_judged()
        attempts = burst.finish()
    lost = [each for each in attempts if each.outcome not in ("ran", "limited")]
    assert {(each.outcome, each.port) for each in lost} == {("HTTP 502", fleet.ports[0])}, examples(lost)

    # What the dead gateway took stays spent, for its successor too.
    fleet.start(0)
    later = [attempt(sender, "work") for sender in senders for _ in range(GATEWAYS)]
    assert {(each.outcome, each.port) for each in later} == {("limited", port) for port in fleet.ports}
    assert 0 < len(fleet.upstream.calls()) <= used(fleet) == LIMIT
    assert_answers_are_true(fleet, attempts + later)


@pytest.mark.parametrize("era", ["session", "stateless"])
def test_a_rolling_restart_under_load_fails_no_call(launch, era):
    fleet = launch(limited(10**9, "1h"), era=era)
    senders, held = clients(fleet, 4), []

    def caller(client):
        while True:
            yield from (attempt(client, "work", ms=ms) for ms in (0, 0, 0, 20))

    with steady(list(map(caller, senders)), pause=0.01) as traffic:
        for number, port in enumerate(fleet.ports):
            with Burst(fleet, senders, "work", 24) as burst:
                burst.wait_until_judged()
                fleet.gateways[number].popen.terminate()
                wait_until(lambda port=port: not accepts(port), "the port to close")
                traffic.wait_for(20, lambda _: True, "calls during the drain")
                in_flight = burst.finish()
            assert port in {each.port for each in in_flight}
            held += in_flight
            assert fleet.gateways[number].wait() == 0
            fleet.start(number)
            traffic.wait_for(20, lambda each, port=port: each.port == port, "the new gateway to serve")

    attempts = traffic.attempts + held
    assert tally(attempts) == {"ran": len(attempts)}, examples(attempts)
    assert_answers_are_true(fleet, attempts)
    assert used(fleet) == len(attempts)
    # A gateway that drains also records how its last calls ended.
    wait_until(
        lambda: [row["result"] for row in fleet.run("audit", "--tool", "work")] == ["ok"] * len(attempts),
        "each call's row to be settled",
    )
