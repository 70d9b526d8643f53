"""`distinct` and `per` in a running gateway, on both stores."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.redis import Redis


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    """The flags that choose it."""
    if request.param == "sqlite":
        yield []
        return
    redis = Redis(tmp_path)
    yield ["--state-dsn", redis.dsn]
    redis.stop()


def race(serve, store, limit):
    """Twenty calls for each of ten values, through two gateways at once. Counts those that ran."""
    sessions = [serve(f"tools: {{echo: {{limits: [{limit}]}}}}", *store).session() for _ in range(2)]
    together = threading.Barrier(200)

    def call(number):
        together.wait()
        return sessions[number // 10 % 2].call("echo", id=number % 10).outcome

    with ThreadPoolExecutor(200) as pool:
        outcomes = list(pool.map(call, range(200)))
    assert set(outcomes) == {"ran", "limited"}
    return Counter(number % 10 for number, outcome in enumerate(outcomes) if outcome == "ran")


def test_exactly_so_many_values_get_through(store, serve):
    assert list(race(serve, store, "{max: 3, window: 600, distinct: args.id}").values()) == [20, 20, 20]


def test_each_value_gets_exactly_its_share(store, serve):
    assert list(race(serve, store, "{max: 3, window: 600, per: args.id}").values()) == [3] * 10
